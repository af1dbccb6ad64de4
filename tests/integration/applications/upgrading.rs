//! A store whose applications are named, added, renamed, moved and taken out.

use std::time::Duration;

use countersign_gateway::card::CardStatus;
use countersign_gateway::{Code, Error, StateError};
use countersign_review::OpenOperator;
use countersign_store::{Connection, KeySource, Refresh};
use rstest::rstest;
use serde_json::json;

use super::mock::Mock;
use super::{CONFIG, Pair, Site, close, connect, proposals, reads, tables, task_tools};
use crate::cli::{countersign, finish};
use crate::postgres::Postgres;
use crate::rig::{Folder, User};
use crate::state::execute;
use crate::storage::releases::{Released, releases};
use crate::upstream::Reply;

const PUBLIC: &str = "public_url = 'https://gateway.example'\n";

/// Git as a single `[application]`.
fn alone(git: &Mock) -> String {
    tables(git)
        .replace("applications.git", "application")
        .replace("switches.", "[switches]\n")
        .replace("application = 'git'\n", "")
}

/// A gateway of git alone, with `more` tables. Ann's id is 1 and Bob's 2, as in git.
async fn single(site: Site, more: &str) -> Pair {
    site.folder.write(CONFIG, format!("{PUBLIC}{}{more}", alone(&site.git)));
    let gateway = site.open().await.unwrap();
    let ann = User::add(&gateway, "ann", &site.git.credential_of("ann")).await;
    let bob = User::add(&gateway, "bob", &site.git.credential_of("bob")).await;
    Pair { site, gateway, ann, bob }
}

async fn add_wiki(pair: &mut Pair, more: &str) {
    pair.folder.write(CONFIG, format!("{PUBLIC}{}{}{more}", tables(&pair.wiki), tables(&pair.git)));
    pair.restart().await;
}

fn rename(folder: &Folder, from: &str, to: &str) {
    folder.replace(CONFIG, &format!("applications.{from}]"), &format!("applications.{to}]"));
    folder.replace(CONFIG, &format!("application = '{from}'"), &format!("application = '{to}'"));
}

async fn on_sqlite() -> Site {
    let mut site = Site::new().await;
    site.folder.set_postgres(None);
    site
}

async fn refusal(site: &Site) -> StateError {
    match site.open().await {
        Err(Error::State(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_single_applications_store_opens_whole_when_a_second_is_added() {
    let budget = |process| {
        format!(
            "[budgets]\nb = {{ counts = 'records', process = '{process}', limit = 2, window = '30d' }}"
        )
    };
    let mut pair = single(Site::new().await, &budget("close_tasks")).await;
    let plain = |id| json!({"process": "close_tasks", "ids": [id]});
    let done = pair.ann.confirm(&pair.ann.propose(plain("1")).await).await;
    let pending = pair.ann.propose(plain("2")).await;
    let operator = pair.builder().unwrap().operator().await.unwrap();
    operator.set_switch(&task_tools(), Some(false)).await.unwrap();

    add_wiki(&mut pair, &(budget("git__close_tasks") + "\n[people.cy]")).await;

    assert_eq!(reads(&pair.ann).await, [Some(Code::UnknownTool), Some(Code::NotConnected)]);
    assert!(pair.wiki.upstream.take().is_empty());
    connect(&pair.gateway, "ann", &pair.wiki).await;
    assert_eq!(reads(&pair.ann).await[1], None);
    assert_eq!(pair.ann.propose(close("git", "2")).await.id, pending.id);
    assert_eq!(pair.ann.confirm(&pending).await.application.unwrap(), "git");
    assert_eq!(pair.ann.outcomes(&pending).await, ["2 accepted verified"]);
    assert_eq!(proposals(&pair.ann).await, [Some(Code::BudgetSpent), None]);
    assert_eq!(pair.ann.person.verify(&done.id).await.unwrap().application.unwrap(), "git");
    assert_eq!((pair.git.take_writes().len(), pair.wiki.take_writes().len()), (2, 0));
    User::add(&pair.gateway, "cy", "").await;
    let anns = pair.git.credential_of("ann");
    pair.gateway.connect_person("cy", "git", anns.into()).await.unwrap_err();

    let in_wiki = pair.ann.propose(close("wiki", "1")).await;
    pair.folder.write(CONFIG, alone(&pair.git));
    pair.restart().await;
    pair.git.upstream.take();

    let ann = &pair.ann.person;
    assert_eq!(ann.precheck(&in_wiki.id).await.unwrap().unchecked, 1);
    ann.confirm(&in_wiki.id, &in_wiki.digest.to_string()).await.unwrap_err();
    assert!(pair.git.upstream.take().is_empty());
    assert_eq!(ann.verify(&done.id).await.unwrap().application, None);
}

#[tokio::test]
async fn trying_a_configuration_leaves_the_store_as_it_was() {
    let mut pair = Pair::start().await;
    let (former, moved) =
        (pair.wiki.upstream.url.clone(), Mock::start("wiki", &["bob", "ann"]).await);
    pair.operator_of("wiki").await.set_switch(&task_tools(), Some(false)).await.unwrap();
    pair.folder.write(CONFIG, tables(&pair.git) + &tables(&moved));
    rename(&pair.folder, "wiki", "docs");
    let entries = pair.entries().len();

    pair.operator_of("docs").await.close().await;
    pair.builder().unwrap().not_for_serving().open().await.unwrap().shutdown().await;

    assert_eq!(pair.entries().len(), entries);
    let moving = async |from| pair.builder()?.of_application("docs")?.move_store(from).await;
    let never_there = moving("https://elsewhere.test").await.unwrap_err();
    assert!(matches!(never_there, Error::State(StateError::NotThere { .. })), "{never_there}");
    moving(&former).await.unwrap();
    pair.restart().await;
    assert_eq!(pair.ann.call("docs__list_tasks", json!({})).await.code(), Some(Code::UnknownTool));
}

#[tokio::test]
async fn two_applications_that_moved_at_once_are_told_one_by_one() {
    let mut pair = Pair::start().await;
    let formers = [&pair.git, &pair.wiki].map(|it| (it.name, it.upstream.url.clone()));
    let git = Mock::start("git", &["ann", "bob"]).await;
    let wiki = Mock::start("wiki", &["bob", "ann"]).await;
    pair.folder.write(CONFIG, tables(&git) + &tables(&wiki));

    for (name, former) in formers {
        assert!(matches!(refusal(&pair).await, StateError::OtherApplication { .. }));
        pair.builder().unwrap().of_application(name).unwrap().move_store(&former).await.unwrap();
    }

    pair.restart().await;
    assert_eq!(reads(&pair.ann).await, [None; 2]);
}

#[tokio::test]
async fn a_refresh_token_is_still_renewed_at_its_own_application() {
    let site = Site::new().await;
    let url = site.git.upstream.url.clone();
    let keys = format!(
        "authorize_url = '{url}/a'\ntoken_url = '{url}/token'\nclient_id = 'ours'\nscopes = ['all']"
    );
    let grant = json!({"access_token": site.git.credential_of("ann"), "token_type": "Bearer"});
    site.git.upstream.on("POST /token", Reply::json(grant));
    let mut pair = single(site, &format!("[connect]\n{keys}")).await;
    let store = pair.builder().unwrap().open_store().await.unwrap().store;
    let ann = store.people().holder_named("ann", "test").await.unwrap().unwrap();
    let refresh =
        Some(Refresh { token: "renews-git".into(), from: format!("{url}/token").parse().unwrap() });
    let connection = Connection {
        credential: "runs-out".into(),
        lifetime: Some(Duration::from_secs(60)),
        refresh,
    };
    assert!(store.people().connect(&ann, Some("1"), &connection).await.unwrap());

    add_wiki(&mut pair, &format!("[applications.git.connect]\n{keys}")).await;
    connect(&pair.gateway, "ann", &pair.wiki).await;
    pair.clock.advance(61);

    assert_eq!(reads(&pair.ann).await, [None; 2]);
    assert!(pair.git.upstream.take().iter().any(|it| it.body.contains("renews-git")));
    assert_eq!(pair.wiki.take_writes(), [""; 0]);
}

#[tokio::test]
async fn every_releases_store_takes_a_second_application() {
    for release in releases() {
        let (released, wiki) = (Released::open(&release).await, Site::new().await);
        let folder = &released.folder;
        let text = std::fs::read_to_string(folder.path().join(CONFIG)).unwrap();
        let text = (text.replace("[application]", "[applications.parts]"))
            .replace("[switches]", "[applications.parts.switches]")
            .replace("[[policy]]", "[[policy]]\napplication = 'parts'")
            .replace("\"restock\"", "'parts__restock'");
        let elsewhere = format!("'{}/wiki/", wiki.folder.path().display());
        folder.write(CONFIG, text + &tables(&wiki.wiki).replace("'wiki/", &elsewhere));

        let gateway = released.builder().open().await.unwrap();

        let (assistant, person) = (released.text("assistant_token"), released.text("person_token"));
        let ann = User::with_tokens(&gateway, assistant, person).await;
        released.clock.advance(31);
        let pending = ann.person.cards().await.unwrap().remove(0);
        let next = ann.propose(json!({"run": released.text("halted")})).await;
        for card in [pending, next] {
            let done = ann.confirm(&card).await;
            assert_eq!(
                (done.status, done.application.as_deref()),
                (CardStatus::Finished, Some("parts"))
            );
        }
        let parts = released.builder().of_application("parts").unwrap().operator().await.unwrap();
        assert!(parts.switches(None).await.unwrap().iter().any(|switch| switch.set));
        assert_eq!(parts.verify(None, &|_, _| ()).await.unwrap().broken, None);
        assert_eq!(reads(&ann).await[1], Some(Code::NotConnected));
    }
}

#[tokio::test]
async fn a_renamed_application_keeps_what_is_stored_and_its_old_name_gets_none_of_it() {
    let mut pair = Pair::start().await;
    let card = pair.ann.propose(close("wiki", "1")).await;

    rename(&pair.folder, "wiki", "docs");
    pair.restart().await;
    let other = Mock::start("wiki", &["ann"]).await;
    pair.folder.append(CONFIG, &tables(&other));
    pair.restart().await;

    assert_eq!(pair.ann.confirm(&card).await.application.unwrap(), "docs");
    assert_eq!(pair.wiki.take_writes(), ["PATCH /api/tasks/1"]);
    assert_eq!(reads(&pair.ann).await, [None, Some(Code::NotConnected)]);
    assert!(other.upstream.take().is_empty());
}

#[tokio::test]
async fn credentials_follow_an_applications_new_address_only_when_told_to() {
    let mut pair = Pair::start().await;
    let (former, moved) =
        (pair.wiki.upstream.url.clone(), Mock::start("wiki", &["bob", "ann"]).await);

    pair.folder.replace(CONFIG, &former, &pair.git.upstream.url);
    assert!(refusal(&pair).await.to_string().contains("which is the address of `git`"));
    pair.folder.write(CONFIG, tables(&pair.git) + &tables(&moved));
    let moving = async |name| pair.builder()?.of_application(name)?.move_store(&former).await;
    moving("git").await.unwrap_err();
    moving("wiki").await.unwrap();

    pair.restart().await;
    assert_eq!(reads(&pair.ann).await, [None; 2]);
    assert!(pair.wiki.upstream.take().is_empty());
}

#[tokio::test]
async fn an_application_that_is_taken_out_keeps_its_history_and_confirms_nothing() {
    let mut pair = Pair::start().await;
    let done = pair.ann.confirm(&pair.ann.propose(close("wiki", "1")).await).await;
    let pending = pair.ann.propose(close("wiki", "2")).await;
    pair.wiki.upstream.take();

    pair.folder.write(CONFIG, tables(&pair.git));
    pair.restart().await;

    let ann = &pair.ann.person;
    let error = ann.confirm(&pending.id, &pending.digest.to_string()).await.unwrap_err();
    assert!(error.to_string().contains("no longer served"), "{error}");
    assert!(ann.undo(&done.id).await.is_err() && ann.verify(&done.id).await.is_err());
    let past = ann.actions(None).await.unwrap().actions.into_iter().find(|it| it.id == done.id);
    assert_eq!(past.unwrap().application.unwrap(), "wiki");
    assert_eq!(ann.reject(&pending.id).await.unwrap().status, CardStatus::Rejected);
    assert!(pair.git.upstream.take().is_empty() && pair.wiki.upstream.take().is_empty());

    pair.gateway.disconnect_person("ann", "wiki").await.unwrap();
    pair.folder.append(CONFIG, &tables(&pair.wiki));
    pair.restart().await;
    assert_eq!(reads(&pair.ann).await, [None, Some(Code::NotConnected)]);
    assert_eq!(reads(&pair.bob).await, [None; 2]);
}

#[tokio::test]
async fn the_default_state_folder_is_found_again_and_never_taken_from_another_file() {
    let site = on_sqlite().await;
    let person = async |words: &[&str], token: &str| {
        let words = [&["person"], words].concat();
        let ended = finish(countersign(&site.folder, &words).spawn().unwrap(), token).await;
        assert_eq!(ended.code, 0, "{ended:?}");
        ended.stdout
    };
    site.folder.write(CONFIG, alone(&site.git));
    person(&["add", "ann"], &site.git.credential_of("ann")).await;
    site.folder.write("other.toml", tables(&site.wiki) + &tables(&site.git));
    let other = ["person", "list", "--config", "other.toml"];
    let refused = finish(countersign(&site.folder, &other).spawn().unwrap(), "").await;
    refused.assert_failed(2, "another configuration");

    for config in [tables(&site.wiki) + &tables(&site.git), tables(&site.wiki)] {
        site.folder.write(CONFIG, config);
        person(&["connect", "ann", "wiki"], &site.wiki.credential_of("ann")).await;
    }
    assert!(person(&other[1..], "").await.contains("ann"));
}

#[rstest]
#[case::key_rotation(false)]
#[case::copy(true)]
#[tokio::test]
async fn credentials_and_switches_outlast_a_new_key_and_a_copy(#[case] is_copied: bool) {
    let mut pair = on_sqlite().await.start().await;
    let (wiki, card) = (pair.operator_of("wiki").await, pair.ann.propose(close("wiki", "1")).await);
    wiki.set_switch(&task_tools(), Some(false)).await.unwrap();

    if is_copied {
        pair.site.folder.set_postgres(Some(Postgres::new_schema()));
        pair.builder().unwrap().copy_store().await.unwrap();
    } else {
        wiki.rotate_key(KeySource::Folder).await.unwrap();
    }
    pair.restart().await;

    assert_eq!(reads(&pair.bob).await, [None, Some(Code::UnknownTool)]);
    assert_eq!(pair.ann.confirm(&card).await.status, CardStatus::Finished);
}

#[rstest]
#[tokio::test]
async fn a_backup_from_before_an_application_had_its_name_restores_no_access(
    #[values("git", "code")] name_by_then: &str,
) {
    let mut pair = single(on_sqlite().await, "").await;
    let (backup, state) = (pair.folder.path().join("backup.db"), pair.folder.state());
    execute(&pair.folder, &format!("VACUUM INTO '{}'", backup.display())).await;
    add_wiki(&mut pair, "").await;
    let git = pair.operator_of("git").await;
    git.set_switch(&task_tools(), Some(false)).await.unwrap();
    git.close().await;
    pair.gateway.disconnect_person("bob", "git").await.unwrap();
    rename(&pair.folder, "git", name_by_then);
    pair.gateway.shutdown().await;

    std::fs::write(state.join("countersign.db"), std::fs::read(backup).unwrap()).unwrap();
    for log in ["countersign.db-wal", "countersign.db-shm"] {
        // A store that was closed cleanly has neither.
        let _ = std::fs::remove_file(state.join(log));
    }
    pair.restart().await;

    let tool = format!("{name_by_then}__list_tasks");
    assert_eq!(pair.ann.call(&tool, json!({})).await.code(), Some(Code::UnknownTool));
    assert_eq!(pair.bob.call(&tool, json!({})).await.code(), Some(Code::NotConnected));
    // His link is gone too, so he can choose another account.
    let in_git = pair.bob.person.in_each_application().remove(1);
    in_git.connect_with(pair.git.credential_of("cy").into()).await.unwrap();
}
