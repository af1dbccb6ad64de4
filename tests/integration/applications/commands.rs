//! The operator's commands: people, switches, checks and the store.

use rstest::rstest;
use serde_json::{Value, json};

use super::{Pair, Site};
use crate::cli::{Ended, countersign, finish};
use crate::upstream::Reply;

impl Site {
    /// Runs the binary with `words`, and no state.
    pub(super) async fn offline(&self, words: &str) -> Ended {
        self.feed(words, "").await
    }

    /// Runs the binary with `words`, on the gateway's store.
    pub(super) async fn command(&self, words: &str) -> Ended {
        self.offline(&format!("{words} --state state")).await
    }

    /// The exit code and the report of a [`Site::command`] with `--json`.
    pub(super) async fn json(&self, words: &str) -> (i32, Value) {
        let ended = self.command(&format!("{words} --json")).await;
        (ended.code, serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{ended:?}")))
    }

    async fn feed(&self, words: &str, stdin: &str) -> Ended {
        let words = Vec::from_iter(words.split_whitespace());
        finish(countersign(&self.folder, &words).spawn().unwrap(), stdin).await
    }
}

#[tokio::test]
async fn a_person_is_added_with_no_token_and_then_connected_to_each_application() {
    let site = Site::new().await;
    let added = site.command("person add ann").await;
    let next = "countersign person connect ann wiki --state state";
    assert!(added.stdout.contains(next), "{added:?}");

    let connect = "person connect ann wiki --json --state state";
    assert_eq!(site.feed(connect, &site.git.credential_of("ann")).await.code, 1);
    let connected = site.feed(connect, &site.wiki.credential_of("ann")).await;
    let report: Value = serde_json::from_str(&connected.stdout).expect(&connected.stderr);
    assert_eq!(report, json!({"connected": "ann", "application": "wiki", "id": "2"}));
    assert!(site.git.upstream.take().is_empty());
    let listed = site.command("person list").await.stdout;
    assert!(listed.contains("git (not connected), wiki (id 2, connected)"), "{listed}");

    assert_eq!(site.command("person disconnect ann wiki").await.code, 0);
    let unlinked = json!({"application": "wiki", "id": null, "standing": "not_connected"});
    assert_eq!(site.json("person list").await.1["people"][0]["applications"][1], unlinked);
    site.command("person connect ann mail").await.assert_failed(2, "there are: git, wiki");
}

#[tokio::test]
async fn a_shared_account_is_connected_for_everyone() {
    let site = Site::with_shared_wiki().await;
    let added = site.command("person add ann").await.stdout;
    assert!(added.contains("connect ann git") && !added.contains("connect ann wiki"), "{added}");
    site.command("person connect ann wiki").await.assert_failed(2, "shared account");
    let listed = site.command("person list").await.stdout;
    assert!(listed.contains("git (not connected), wiki (connected)"), "{listed}");
}

#[rstest]
#[case("switch process wiki__close_tasks off")]
#[case("switch process close_tasks off --application wiki")]
#[tokio::test]
async fn a_switch_is_set_in_one_application_and_shown_for_all(#[case] words: &str) {
    let site = Site::new().await;
    assert_eq!(site.command(words).await.code, 0);
    assert_eq!(site.command("stop-writes").await.code, 0);
    let (_, shown) = site.json("switch").await;
    let off = shown["switches"].as_array().unwrap().iter().filter(|it| it["on"] == false);
    let off = Vec::from_iter(off.map(|it| (it["application"].as_str(), it["kind"] == "process")));
    assert_eq!(off, [(None, false), (Some("wiki"), true)]);
    let of_git = site.command("switch --application git").await.stdout;
    assert!(of_git.starts_with("git ") && !of_git.contains("wiki"), "{of_git}");
}

#[rstest]
#[case("switch tools task off", "with one of git, wiki")]
#[case("switch tools git__task off --application wiki", "not of the application `wiki`")]
#[case("move --from http://localhost", "with one of git, wiki")]
#[case("check --person ann --given id=1", "APPLICATION__id")]
#[case("check --application mail", "there are: git, wiki")]
#[tokio::test]
async fn a_command_about_one_application_does_not_guess(#[case] words: &str, #[case] said: &str) {
    Site::new().await.command(words).await.assert_failed(2, said);
}

#[tokio::test]
async fn an_application_that_is_down_hides_no_finding_of_another() {
    let pair = Pair::start().await;
    let (code, found) = pair.json("check --person ann --given wiki__read_task.id=2").await;
    let tried = |found: &Value, name: &str| found["applications"][name]["tried"].clone();
    let both = json!(["list_tasks", "read_task"]);
    assert_eq!((code, tried(&found, "git"), tried(&found, "wiki")), (0, both.clone(), both));

    pair.git.state().fault = Some(Reply::empty(503));
    pair.folder.replace("wiki/standard.toml", "rename_task", "rename_tusk");
    let (code, found) = pair.json("check --person ann").await;
    assert_eq!(code, 3, "{found}");
    assert!(found["applications"]["git"]["error"].is_string(), "{found}");
    assert_eq!(found["applications"]["wiki"]["findings"][0]["kind"], "unknown_name");

    let text = pair.command("check").await;
    let (git, wiki) = text.stdout.split_once("Application wiki:").unwrap();
    assert!(
        text.code == 1 && git.contains("0 findings") && wiki.contains("rename_tusk"),
        "{text:?}"
    );
    assert_eq!(pair.command("check --application git").await.code, 0);
}

#[rstest]
#[case("[profiles.scheduled]\ntools = ['list_tasks']", "after its name")]
#[case("[profiles.scheduled]\ntools = ['wiki__read_page']", "no tool `read_page`")]
#[case("[budgets.b]\ncounts = 'records'\nlimit = 1\nwindow = '1d'\nprocess = 'wiki__pay'", "`pay`")]
#[case("[[policy]]\nbuiltin = 'nothing'", "no such policy")]
#[tokio::test]
async fn check_refuses_what_would_stop_a_start(#[case] tables: &str, #[case] said: &str) {
    let site = Site::new().await.and(tables);
    assert!(site.open().await.is_err());
    let checked = site.command("check").await;
    assert!(checked.code == 2 && checked.stderr.contains(said), "{checked:?}");
}

#[tokio::test]
async fn no_store_is_bound_to_one_applications_placeholder() {
    let site = Site::new().await;
    let address = site.wiki.upstream.url.to_string();
    site.folder.replace("countersign.toml", &address, "https://wiki.invalid");
    site.command("person add ann").await.assert_failed(2, "wiki's address");
    let (code, found) = site.json("check --person ann --application git").await;
    assert_eq!((code, &found["untried"][0]["subject"]), (1, &json!("every read")));
    assert!(!site.folder.path().join("state").exists());
}

#[tokio::test]
async fn a_store_in_use_is_managed_without_an_application_at_a_placeholder() {
    let pair = Pair::start().await;
    pair.gateway.reload().await.unwrap();
    let mail = "[applications.mail]\nconnector = 'git/connector.toml'\nurl = 'http://mail.invalid'";
    pair.folder.append("countersign.toml", mail);
    for words in ["switch", "audit list", "stop-writes", "explain mail__close_tasks"] {
        let ended = pair.command(words).await;
        assert!(ended.code < 2, "{ended:?}");
    }
    assert!(pair.command("status").await.stdout.contains("git__standard"));
    for words in ["switch tools mail__task on", "move --from http://localhost --application mail"] {
        pair.command(words).await.assert_failed(2, "mail's address");
    }
    assert!(pair.entries().iter().all(|it| it["application"] != "mail"));
}

#[tokio::test]
async fn status_has_the_policies_of_all_applications_or_of_one() {
    let pair = Pair::start().await;
    pair.gateway.reload().await.unwrap();
    let names = async |words| {
        let (_, status) = pair.json(words).await;
        Value::from_iter(status["policies"].as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    assert_eq!(names("status").await, json!(["git__standard", "wiki__standard"]));
    assert_eq!(names("status --application wiki").await, json!(["wiki__standard"]));
}

#[tokio::test]
async fn one_application_moves_and_every_credential_outlasts_a_new_key() {
    let Pair { site, gateway, .. } = Pair::start().await;
    gateway.shutdown().await;
    let former = site.wiki.upstream.url.to_string();
    site.folder.replace("countersign.toml", &former, &former.replace("127.0.0.1", "localhost"));
    site.command("person list").await.assert_failed(2, "--application wiki");
    for words in [&format!("move --from {former} --application wiki"), "store rotate-key"] {
        let ended = site.command(words).await;
        assert_eq!(ended.code, 0, "{ended:?}");
    }
    let checked = site.command("check --person bob").await;
    assert_eq!(checked.code, 0, "{checked:?}");
}
