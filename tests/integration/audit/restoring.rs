//! A store that has gone back in time runs nothing twice, and fails its check until it is accepted.

use std::process::Command;

use countersign_core::switch::{Switch, SwitchKind};
use countersign_gateway::card::CardStatus;
use countersign_gateway::{Card, Code, Error, Gateway, StateError};
use countersign_review::{Break, verify_export};
use rstest::rstest;
use secrecy::ExposeSecret;
use serde_json::json;

use super::exporting::exported;
use super::{run, verify};
use crate::pages::{Browser, assert_reads};
use crate::postgres::{Engine, Postgres, texts};
use crate::rest::{application, files};
use crate::rig::{Folder, Rig, User, eventually};
use crate::server::{Served, send};
use crate::state::execute;

/// Each after those that it refers to.
const TABLES: &str = "store applications people connections tokens cutoffs names cards card_records verifications runs switches \
                      audit audit_evidence policy_loads spending reservations passkeys \
                      passkey_people passkey_codes used_challenges signatures";

/// Keeps the store's rows as they are now, for [`restore`].
pub async fn back_up(folder: &Folder) {
    let each = TABLES.split(' ').map(|it| format!("CREATE TABLE kept_{it} AS SELECT * FROM {it};"));
    execute(folder, &String::from_iter(each)).await;
}

/// Puts those rows back, beneath any gateway that is running, as a failover to a standby does.
pub async fn restore(folder: &Folder) {
    let deletes = TABLES.rsplit(' ').map(|it| format!("DELETE FROM {it};"));
    let inserts = TABLES.split(' ').map(|it| format!("INSERT INTO {it} SELECT * FROM kept_{it};"));
    execute(folder, &format!("BEGIN; {} COMMIT", String::from_iter(deletes.chain(inserts)))).await;
}

/// A card that makes a new ticket each time that it runs.
async fn propose(user: &User) -> Card {
    user.propose(json!({"process": "open_ticket", "inputs": {"title": "Refund"}})).await
}

fn shell(folder: &Folder, script: &str) {
    let status = Command::new("sh").args(["-ec", script]).current_dir(folder.path()).status();
    assert!(status.unwrap().success(), "{script}");
}

/// A further gateway, with the state folder `name`.
async fn gateway_in(rig: &Rig, name: &str) -> Gateway {
    let builder = rig.folder.builder().unwrap().state(rig.folder.path().join(name));
    builder.application(rig.desk.clone()).clock(rig.clock.clone()).open().await.unwrap()
}

#[rstest]
#[tokio::test]
async fn a_card_that_ran_after_the_backup_does_not_run_again_after_the_restore(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
    #[values(0, 20)] reads_meanwhile: usize,
) {
    let served = Served::with(Folder::standard().on(engine)).await;
    let card = propose(&served.ann).await;
    back_up(&served.folder).await;
    served.ann.confirm(&card).await;
    let last = verify(&served, None).await.head.seq;

    restore(&served.folder).await;
    // Enough of them take the log past the number that it had reached.
    for _ in 0..reads_meanwhile {
        served.bob.tool_names().await;
    }
    let again = served.ann.confirm(&card).await;

    assert_eq!((again.status, served.desk.written().len()), (CardStatus::Expired, 1));
    assert_eq!(served.ann.outcomes(&card).await, ["new unknown not_attempted"]);
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let page = browser.open(&format!("/cards/{}", card.id)).await;
    assert_reads(&page, &["Expired", "look in the application first"]);
    assert!(!page.text.contains("Nothing was sent"));

    let (broken, operator) = (verify(&served, None).await.broken, served.operator().await);
    assert!(matches!(broken, Some(Break::RolledBack { last: it, .. }) if it == last), "{broken:?}");
    let export = exported(&served, None).await.concat();
    assert_eq!(verify_export(export.as_bytes(), None).unwrap().broken, broken);
    assert!(operator.prune(jiff::Timestamp::MAX, false, &|_, _| ()).await.is_err());

    operator.accept_rollback(&|_, _| ()).await.unwrap();
    assert_eq!(verify(&served, None).await.broken, None);
    served.ann.confirm(&propose(&served.ann).await).await;
    assert_eq!(served.desk.written().len(), 2);

    restore(&served.folder).await;
    assert_eq!(served.ann.confirm(&card).await.status, CardStatus::Expired);
    assert!(verify(&served, None).await.broken.is_some_and(Break::is_rollback));
}

#[tokio::test]
async fn a_browser_that_signed_out_after_the_backup_stays_signed_out() {
    let served = Served::start().await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    back_up(&served.folder).await;
    send(browser.form("/sign-out", &[])).await;

    restore(&served.folder).await;
    served.bob.tool_names().await;

    assert_eq!(browser.open("/cards").await.header("location"), "/sign-in");
}

#[tokio::test]
async fn access_that_was_taken_away_after_the_backup_stays_away_after_the_restore() {
    let rig = Rig::start().await;
    let token = async |label| rig.gateway.issue_token("ann", label, "interactive").await.unwrap();
    let (revoked, kept) = (token("revoked").await, token("kept").await);
    back_up(&rig.folder).await;
    rig.gateway.revoke_token("ann", "revoked").await.unwrap();
    rig.operator().await.remove_person("bob").await.unwrap();
    let switch = Switch { kind: SwitchKind::Tools, name: "ticket".into(), tenant: None };
    rig.operator().await.set_switch(&switch, Some(false)).await.unwrap();

    restore(&rig.folder).await;
    let gateway = rig.replica().await.unwrap();

    for token in [revoked.expose_secret(), rig.bob.assistant_token.as_str()] {
        assert!(gateway.assistant(token).await.is_err());
    }
    let assistant = gateway.assistant(kept.expose_secret()).await.unwrap();
    assert_eq!(assistant.call("list_tickets", json!({})).await.code(), Some(Code::UnknownTool));
    assert!(!rig.desk.was_touched());

    rig.operator().await.rotate_person("ann").await.unwrap();
    restore(&rig.folder).await;
    assert!(rig.replica().await.unwrap().assistant(kept.expose_secret()).await.is_err());
}

#[rstest]
#[case::the_database("rm -f state/*.db*; cp backup/*.db* state")]
#[case::the_database_and_key_alone(
    "rm -r state; mkdir -m 700 state; cp backup/*.db* backup/key state"
)]
#[case::the_whole_folder("rm -r state; cp -Rp backup state")]
#[case::the_whole_folder_in_place("rm -f state/*.db-*; cp -Rp backup/. state")]
#[tokio::test]
async fn a_restore_of_sqlites_files_is_noticed(#[case] restore: &str) {
    let mut rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;
    let card = propose(&rig.ann).await;
    rig.gateway.shutdown().await;
    shell(&rig.folder, "cp -Rp state backup");
    rig.restart().await;
    rig.ann.confirm(&card).await;
    rig.gateway.shutdown().await;

    shell(&rig.folder, restore);
    rig.restart().await;

    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Expired);
    assert_eq!(rig.desk.written().len(), 1);
    assert!(verify(&rig, None).await.broken.is_some_and(Break::is_rollback));
}

#[tokio::test]
async fn a_state_folder_that_is_renamed_keeps_its_cards_and_one_that_is_copied_does_not() {
    let rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;
    let card = propose(&rig.ann).await;
    rig.gateway.shutdown().await;

    shell(&rig.folder, "mv state renamed; chmod -R go-rwx renamed; cp -Rp renamed copied");

    for (name, status) in [("renamed", CardStatus::Finished), ("copied", CardStatus::Expired)] {
        let ann = rig.ann.on(&gateway_in(&rig, name).await).await;
        assert_eq!(ann.confirm(&card).await.status, status);
    }
    assert_eq!(rig.desk.written().len(), 1);
}

#[tokio::test]
async fn a_replica_with_a_new_state_folder_notices_a_restored_dump() {
    let rig = Rig::with(Folder::standard().on(Engine::Postgres)).await;
    let card = propose(&rig.ann).await;
    back_up(&rig.folder).await;
    shell(&rig.folder, "mkdir -m 700 a b; cp state/key a; cp state/key b");
    let replica = gateway_in(&rig, "a").await;
    assert_eq!(rig.ann.on(&replica).await.confirm(&card).await.status, CardStatus::Finished);
    tokio::join!(replica.shutdown(), rig.gateway.shutdown());

    restore(&rig.folder).await;
    let made_anew =
        "ALTER TABLE store RENAME TO former; CREATE TABLE store AS SELECT * FROM former";
    execute(&rig.folder, made_anew).await;

    let ann = rig.ann.on(&gateway_in(&rig, "b").await).await;
    assert_eq!(ann.confirm(&card).await.status, CardStatus::Expired);
    assert_eq!(rig.desk.written().len(), 1);

    // A replica that starts later, with a mark from before the restore, does not report it again.
    rig.operator().await.accept_rollback(&|_, _| ()).await.unwrap();
    let next = propose(&ann).await;
    let late = rig.ann.on(&gateway_in(&rig, "a").await).await;
    assert_eq!(late.confirm(&next).await.status, CardStatus::Finished);
    assert_eq!(verify(&rig, None).await.broken, None);
}

#[tokio::test]
async fn a_replica_that_only_stood_by_knows_what_the_others_did() {
    let rig = Rig::with(Folder::standard().on(Engine::Postgres)).await;
    let card = propose(&rig.ann).await;
    shell(&rig.folder, "mkdir -m 700 idle; cp state/key idle");
    let idle = gateway_in(&rig, "idle").await;
    back_up(&rig.folder).await;
    rig.ann.confirm(&card).await;
    rig.gateway.shutdown().await;
    let head = texts(&rig.folder.database_url(), "SELECT audit_hash FROM store").remove(0);
    let mark = || std::fs::read_to_string(rig.folder.path().join("idle/postgres.mark")).unwrap();
    eventually(async || mark().contains(&head).then_some(())).await;

    restore(&rig.folder).await;

    assert_eq!(rig.ann.on(&idle).await.confirm(&card).await.status, CardStatus::Expired);
    assert_eq!(rig.desk.written().len(), 1);
}

#[rstest]
#[tokio::test]
async fn an_emptied_database_fails_its_check_until_the_operator_accepts_it(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let upstream = application().await;
    let folder = files(&upstream.url).on(engine);
    assert_eq!(run(&folder, "person add ann").await.code, 0);
    run(&folder, "audit accept-rollback").await.assert_failed(2, "no rollback to accept");
    match engine {
        Engine::Sqlite => shell(&folder, ": > state/countersign.db"),
        Engine::Postgres => {
            let schema = texts(&folder.database_url(), "SELECT current_schema()::text").remove(0);
            execute(&folder, &format!("DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}"))
                .await;
        }
    }

    assert_eq!(run(&folder, "person add ann").await.code, 0);

    let checked = run(&folder, "audit verify").await;
    assert!(checked.code == 1 && checked.stdout.contains("rolled back"), "{checked:?}");
    assert_eq!(run(&folder, "audit accept-rollback").await.code, 0);
    assert_eq!(run(&folder, "audit verify").await.code, 0);
    assert!(run(&folder, "audit list").await.stdout.contains("accept_rollback"));
}

#[tokio::test]
async fn a_state_folder_takes_no_other_store_for_a_rollback_of_its_own() {
    let mut rig = Rig::with(Folder::standard().on(Engine::Postgres)).await;
    let (card, own) = (propose(&rig.ann).await, rig.folder.database_url());

    rig.folder.set_postgres(Some(Postgres::new_schema()));
    let refused = rig.replica().await.unwrap_err();
    assert!(matches!(refused, Error::State(StateError::OtherStore { .. })), "{refused}");

    // Its own store is still known under another URL.
    rig.folder.set_postgres(Some(format!("{own}&user=countersign")));
    rig.restart().await;
    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Finished);
    assert_eq!((rig.desk.written().len(), verify(&rig, None).await.broken), (1, None));

    rig.gateway.shutdown().await;
    rig.folder.set_postgres(Some(Postgres::new_schema()));
    shell(&rig.folder, "rm state/postgres.store");
    assert!(verify(&rig, None).await.broken.is_some_and(Break::is_rollback));
}

#[tokio::test]
async fn a_log_that_was_cut_without_its_evidence_goes_on() {
    let mut rig = Rig::start().await;
    let card = propose(&rig.ann).await;
    let kept = verify(&rig, None).await.head;
    for _ in 0..8 {
        rig.ann.data("list_tickets", json!({})).await;
    }
    rig.gateway.shutdown().await;
    let cut = format!(
        "DELETE FROM audit WHERE seq > {0}; UPDATE store SET audit_seq = {0}, audit_hash = '{1}'",
        kept.seq, kept.hash
    );
    execute(&rig.folder, &cut).await;

    rig.restart().await;

    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Expired);
    rig.ann.data("list_tickets", json!({})).await;
    rig.operator().await.accept_rollback(&|_, _| ()).await.unwrap();
    assert_eq!((rig.desk.written().len(), verify(&rig, None).await.broken), (0, None));
}

#[tokio::test]
async fn a_configuration_that_lost_its_database_does_not_start_an_empty_store() {
    let mut rig = Rig::with(Folder::standard().on(Engine::Postgres)).await;
    rig.folder.set_postgres(None);
    let refused = rig.replica().await.unwrap_err().to_string();
    assert!(refused.contains("store is in PostgreSQL"), "{refused}");
}

#[tokio::test]
async fn a_file_of_no_bytes_with_no_mark_is_no_store() {
    let folder = files("http://127.0.0.1:9").on(Engine::Sqlite);
    shell(&folder, "mkdir -m 700 state; : > state/countersign.db");
    run(&folder, "audit verify").await.assert_failed(2, "there is no store in");
}

#[tokio::test]
async fn nothing_is_sent_while_the_mark_cannot_be_written() {
    let rig = Rig::start().await;
    let card = propose(&rig.ann).await;
    shell(&rig.folder, "rm state/*.lock; mkdir state/sqlite.lock state/postgres.lock");

    let error = rig.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap_err();

    assert!(error.to_string().contains(".mark cannot be written"), "{error}");
    rig.gateway.shutdown().await;
    assert!(rig.desk.written().is_empty());
}
