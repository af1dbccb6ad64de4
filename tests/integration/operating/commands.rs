//! The operator's commands, as processes, beside a served gateway.

use countersign_review::OpenOperator;
use rstest::rstest;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::cli::{Ended, countersign, finish};
use crate::review::{SETTINGS, set_up};
use crate::rig::{Folder, User, eventually};
use crate::upstream::{Reply, Upstream};

async fn run(folder: &Folder, arguments: &str) -> Ended {
    let arguments: Vec<_> = arguments.split_whitespace().chain(["--state", "state"]).collect();
    finish(countersign(folder, &arguments).spawn().unwrap(), "").await
}

/// Runs a command that must exit with `code`, and gives what it printed.
async fn says(folder: &Folder, arguments: &str, code: i32) -> String {
    let ended = run(folder, arguments).await;
    assert_eq!(ended.code, code, "{arguments}: {ended:?}");
    ended.stdout
}

/// A shop where Mira, of support, has read order 4711.
async fn shop() -> (Folder, User, Upstream) {
    let upstream = Upstream::start().await;
    upstream.on("GET /me", Reply::json(json!({"id": 7, "name": "mira", "roles": ["support"]})));
    upstream.on(
        "GET /orders/4711",
        Reply::json(json!({"id": 4711, "status": "paid", "total": 900, "email": "x@y.z"})),
    );
    let folder = set_up(&upstream.url);
    let mira =
        User::add(&folder.builder().unwrap().open().await.unwrap(), "mira", "credential-of-mira")
            .await;
    mira.data("read_order", json!({"id": "4711"})).await;
    (folder, mira, upstream)
}

#[tokio::test]
async fn one_command_tells_who_saw_a_record_and_under_which_policy() {
    let (folder, ..) = shop().await;

    let listed = says(&folder, "audit list --entity order --record 4711 --since 30d", 0).await;

    assert_eq!(listed.lines().count(), 1);
    for words in
        ["mira  call read_order  ok", "order 4711 (status, total, email)", "under standard@"]
    {
        assert!(listed.contains(words), "{listed}");
    }
    assert_eq!(says(&folder, "audit list --record 4711 --until 2020-01-01", 0).await, "");
    let entry: Value =
        says(&folder, "audit list --json --person mira --record 4711", 0).await.parse().unwrap();
    assert_eq!((&entry["seq"], &entry["person"]), (&json!(2), &json!("7")));
    run(&folder, "audit list --since 2030-01-31T09:00")
        .await
        .assert_failed(2, "a time with its offset");
}

#[tokio::test]
async fn the_log_is_verified_replayed_and_erased_from_the_command_line() {
    let (folder, ..) = shop().await;
    let head = says(&folder, "audit verify", 0).await.lines().last().unwrap().to_owned();
    assert!(says(&folder, "audit replay", 0).await.starts_with("1 the same, 0 different"));

    folder.write("next.toml", SETTINGS.replace("email = \"email\"", ""));
    let replayed = says(&folder, "audit replay --policy standard --settings next.toml", 1).await;
    assert!(
        replayed.contains("entry 2: field order.email was `email`, and would be `hide`"),
        "{replayed}"
    );

    // The operator's commands need no working policy.
    folder.write("standard.toml", "broken");
    assert!(
        says(&folder, "audit erase --record 4711 --dry-run", 0)
            .await
            .starts_with("Would erase the evidence of 1 entry")
    );
    assert!(
        says(&folder, "audit erase --record 4711", 0)
            .await
            .starts_with("Erased the evidence of 1 entry")
    );
    assert!(says(&folder, "audit replay", 1).await.starts_with("entry 2: erased"));
    says(&folder, &format!("audit verify --head {head}"), 0).await;
    let cut = says(&folder, &format!("audit verify --head 9{head}"), 1).await;
    assert!(cut.contains("entries 4 to 92 are missing"), "{cut}");
}

#[tokio::test]
async fn a_folder_without_a_store_is_not_taken_for_an_empty_log() {
    let folder = set_up("http://127.0.0.1:9");
    for command in ["audit list", "audit verify", "status"] {
        run(&folder, command).await.assert_failed(2, "there is no store in");
    }
    assert!(!folder.state().exists());
}

#[tokio::test]
async fn a_switch_can_be_set_before_the_first_start() {
    let folder = set_up("http://127.0.0.1:9");

    let first = run(&folder, "switch writes order off").await;

    assert!(first.code == 0 && first.stderr.contains("Making a new store"), "{first:?}");
    let shown = run(&folder, "switch").await;
    assert!(shown.stdout.contains("(set)") && shown.stderr.is_empty(), "{shown:?}");
}

#[tokio::test]
async fn switches_are_shown_and_set_and_a_misspelt_name_is_refused() {
    let (folder, mira, _upstream) = shop().await;
    assert_eq!(
        says(&folder, "switch tools order off", 0).await,
        "tools  order  off  for everyone  (set)\n"
    );
    assert!(!mira.tool_names().await.contains(&"read_order".into()));
    folder.replace("connector.toml", "name = \"name\",", "name = \"name\", tenant = \"company\",");
    says(&folder, "switch process refund_order off --tenant acme", 0).await;

    let shown = says(&folder, "switch --tenant acme", 0).await;
    let shown: Vec<_> =
        shown.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    assert_eq!(shown[..2], ["tools order off for acme", "writes order on for acme"]);
    assert!(shown.contains(&"process refund_order off for acme (set)".into()));
    run(&folder, "switch tools ordre on").await.assert_failed(2, "did you mean `order`?");
    run(&folder, "switch tools order").await.assert_failed(2, "required");
}

#[tokio::test]
async fn a_catalog_saved_for_a_person_is_explained_and_reviewed_without_the_application() {
    let (folder, _, upstream) = shop().await;
    upstream.take();
    says(&folder, "review --person mira --save catalog.json", 0).await;
    assert_eq!(Vec::from_iter(upstream.take().into_iter().map(|it| it.line)), ["GET /me"]);

    let explained =
        says(&folder, "explain cancel_order --person mira --catalog catalog.json", 1).await;
    assert!(
        explained.starts_with("process cancel_order is hidden\n  standard/not-reviewed: "),
        "{explained}"
    );
    says(&folder, "explain order.email --role finance --catalog catalog.json", 0).await;
    let reviewed = says(&folder, "review --person mira --catalog catalog.json", 1).await;
    assert_eq!(reviewed, "standard: cancel_order could run, but is not on the list\n");
    assert!(upstream.take().is_empty());
    run(&folder, "explain --person nobody").await.assert_failed(2, "nobody is called");
}

#[cfg(unix)]
#[tokio::test]
async fn a_served_gateway_reloads_on_a_change_and_on_a_signal() {
    let (folder, ..) = shop().await;
    let mut serve =
        countersign(&folder, &["serve", "--port", "0", "--state", "state"]).spawn().unwrap();
    let mut lines = BufReader::new(serve.stdout.take().unwrap()).lines();
    lines.next_line().await.unwrap();
    let operator = folder.builder().unwrap().operator().await.unwrap();
    let first = eventually(async || operator.status().await.unwrap()).await;

    folder.append("countersign.toml", "[[policy]]\nbuiltin = \"read-only\"");
    let second =
        eventually(async || operator.status().await.unwrap().filter(|it| it.policies.len() == 2))
            .await;
    assert_eq!(second.policies[0], first.policies[0]);
    assert!(
        says(&folder, "status", 0)
            .await
            .contains(&format!("component {}", second.policies[1].component))
    );

    let hang_up = format!("kill -HUP {}", serve.id().unwrap());
    assert!(
        tokio::process::Command::new("sh").args(["-c", &hang_up]).status().await.unwrap().success()
    );
    eventually(async || operator.status().await.unwrap().filter(|it| it.at > second.at)).await;
    assert!(serve.try_wait().unwrap().is_none());
}

#[rstest]
#[tokio::test]
async fn people_follow_the_application_to_a_new_address_only_by_a_move(
    #[values("", "--state state")] state: &str,
) {
    let (old, new) = (Upstream::start().await, Upstream::start().await);
    for upstream in [&old, &new] {
        upstream.on("GET /me", Reply::json(json!({"id": 7, "name": "mira", "roles": []})));
    }
    let folder = set_up(&old.url);
    let run = async |arguments: &str| {
        let arguments: Vec<_> =
            arguments.split_whitespace().chain(state.split_whitespace()).collect();
        finish(countersign(&folder, &arguments).spawn().unwrap(), "credential-of-mira").await
    };
    assert_eq!(run("person add mira").await.code, 0);
    folder.replace("countersign.toml", &old.url, &new.url);
    assert_eq!(run("review --person mira --save it.json").await.code, 2);
    assert_eq!(run("move --from http://127.0.0.1:9").await.code, 2);
    assert!(new.take().is_empty());

    let moved = run(&format!("move --from {}/", old.url)).await;

    assert_eq!(moved.code, 0, "{moved:?}");
    assert_eq!(run("review --person mira --save it.json").await.code, 0);
    assert_eq!(new.take().len(), 1);
}
