//! A policy that is tried in another's place, by `audit replay` or in monitor mode.

use countersign_gateway::{Code, Gateway};
use rstest::rstest;
use serde_json::json;

use crate::cli::{Ended, countersign, finish};
use crate::guests::{self, Guest};
use crate::review::set_up;
use crate::rig::{Folder, User};
use crate::upstream::{Reply, Upstream};

const IN_FORCE: &str = r#"
[switches]
tools_on = ["order"]

[[policy]]
file = "base.wasm"

[[policy]]
file = "rules.wasm"
"#;

const MONITORED: &str = "[[policy]]\nfile = \"next.wasm\"\nmonitor = true\n";

/// A shop whose policy `rules` refuses every call. `next.wasm` is a version that allows them all.
fn shop_at(url: &str) -> Folder {
    let application = format!("application = {{ connector = 'connector.toml', url = '{url}' }}");
    let base = Guest::new()
        .named("base")
        .runnability(guests::ALLOW_EACH)
        .whitelist(&guests::keep_each("show", 0));
    set_up(url)
        .with("countersign.toml", application + IN_FORCE)
        .with("base.wasm", base.build())
        .with("rules.wasm", guests::refusing_call_check("No."))
        .with("reworded.wasm", guests::refusing_call_check("Not now."))
        .with("next.wasm", Guest::new().call_check(guests::ALLOW).build())
        .with("another.wasm", Guest::new().named("another").call_check(guests::ALLOW).build())
}

struct Shop {
    folder: Folder,
    gateway: Gateway,
    mira: User,
    upstream: Upstream,
}

impl Shop {
    async fn open(more: &str) -> Self {
        let upstream = Upstream::start().await;
        upstream.on("GET /me", Reply::json(json!({"id": 7, "name": "mira", "roles": []})));
        let folder = shop_at(&upstream.url).and("countersign.toml", more);
        let gateway = folder.builder().unwrap().open().await.unwrap();
        let mira = User::add(&gateway, "mira", "credential-of-mira").await;
        Self { folder, gateway, mira, upstream }
    }

    async fn read(&self) {
        let read = self.mira.call("read_order", json!({"id": "1"})).await;
        assert_eq!(read.code(), Some(Code::PolicyRefused));
        assert!(self.upstream.take().iter().all(|request| request.line == "GET /me"));
    }

    async fn run(&self, words: &str) -> Ended {
        let words = Vec::from_iter(words.split_whitespace().chain(["--state", "state"]));
        finish(countersign(&self.folder, &words).spawn().unwrap(), "").await
    }

    async fn says(&self, words: &str, code: i32, expected: &str) {
        let ended = self.run(words).await;
        assert!(ended.code == code && ended.stdout.contains(expected), "{words}: {ended:?}");
    }
}

const LOOSER: &str = "call of read_order was `refuse rules/no`, and would be `allow`";

#[tokio::test]
async fn a_replayed_version_under_another_file_name_takes_the_place_of_its_policy() {
    let shop = Shop::open("").await;
    shop.read().await;
    shop.says("audit replay --policy next.wasm", 1, LOOSER).await;
    shop.says("audit replay --policy next.wasm --name v2", 1, LOOSER).await;
    // It takes the name too, so that the same rule is no difference.
    shop.says("audit replay --policy reworded.wasm", 0, "took the place of `rules`").await;
    shop.says("audit replay --policy another.wasm", 0, "stood beside").await;
}

#[tokio::test]
async fn a_monitored_version_under_another_file_name_takes_the_place_of_its_policy() {
    let shop = Shop::open(MONITORED).await;
    shop.read().await;
    shop.says("audit monitor", 1, &format!("next: {LOOSER}")).await;
}

#[tokio::test]
async fn a_candidate_that_could_replace_two_policies_must_name_one() {
    let shop = Shop::open("[[policy]]\nfile = \"reworded.wasm\"\n").await;
    shop.read().await;
    shop.says("audit replay --policy next.wasm", 1, "`rules` or `reworded`").await;
    shop.says("audit replay --policy next.wasm --name rules", 1, "be `refuse reworded/no`").await;
}

#[tokio::test]
async fn a_monitored_version_of_two_policies_takes_the_place_of_both() {
    let shop = Shop::open(&format!("[[policy]]\nfile = \"reworded.wasm\"\n{MONITORED}")).await;
    shop.read().await;
    shop.says("audit monitor", 1, "would be `allow`").await;
}

#[tokio::test]
async fn a_hooks_policy_is_replaced_in_a_replay_whatever_its_file_is_called() {
    let home = Folder::empty()
        .with("next.wasm", countersign_sandbox::builtin("shell-guard").unwrap())
        .with("lax.toml", "off = ['hard-reset']");
    let run = async |words: &str, stdin: &str| {
        let words = Vec::from_iter(words.split(' '));
        finish(countersign(&home, &words).spawn().unwrap(), stdin).await
    };
    let event = json!({
        "hook_event_name": "PreToolUse",
        "cwd": home.path(),
        "tool_name": "Bash",
        "tool_input": {"command": "git reset --hard"},
    });
    let told = run("hook --agent codex", &event.to_string()).await;
    assert!(told.stdout.contains("deny"), "{told:?}");

    let replayed = run("audit replay --hook --policy next.wasm --settings lax.toml", "").await;
    assert!(replayed.code == 1 && replayed.stdout.contains("be `no_objection`"), "{replayed:?}");
}

#[tokio::test]
async fn a_replay_that_examined_nothing_fails() {
    let shop = Shop::open("").await;
    shop.says("audit replay", 1, "no selected entry holds a decision").await;

    shop.mira.tool_names().await;
    shop.says("audit replay", 0, "1 the same").await;
    shop.says("audit replay --until 2020-01-01", 1, "no selected entry holds a decision").await;
    // Listing tools asks no `call-check`.
    shop.says("audit replay --policy next.wasm", 1, "the candidate was asked nothing").await;
}

#[tokio::test]
async fn a_monitor_report_fails_until_the_present_candidate_has_been_asked() {
    let shop = Shop::open("").await;
    shop.read().await;
    shop.says("audit monitor", 1, "no monitored policy was asked").await;

    shop.folder.append("countersign.toml", &MONITORED.replace("next", "reworded"));
    shop.gateway.reload().await.unwrap();
    shop.read().await;
    shop.says("audit monitor", 0, "0 differences in 1 entry").await;

    shop.folder.write("reworded.wasm", "half a file");
    assert!(shop.gateway.reload().await.is_err());
    shop.says("audit monitor", 1, "the last reload was refused").await;

    shop.folder.write("reworded.wasm", Guest::new().call_check(guests::ALLOW).build());
    shop.gateway.reload().await.unwrap();
    shop.says("audit monitor", 1, "the present version of `reworded` was asked in no").await;
}

#[rstest]
#[tokio::test]
async fn a_review_of_a_state_folder_without_a_store_is_an_error(
    #[values("review", "explain")] command: &str,
) {
    let folder = set_up("http://127.0.0.1:9");
    let child = countersign(&folder, &[command, "--state", "mistyped"]).spawn().unwrap();
    finish(child, "").await.assert_failed(2, "there is no store in");
}

#[tokio::test]
async fn a_check_as_a_person_fails_if_it_skipped_a_read_tool() {
    let shop = Shop::open("").await;
    shop.folder.write("rules.wasm", Guest::new().call_check(guests::ALLOW).build());
    let order = json!({"id": 1, "status": "paid", "total": 9, "email": "x@y.z", "margin": 1});
    shop.upstream.on("GET /orders/1", Reply::json(order));

    shop.says("check --person mira", 1, "it needs --given read_order.id").await;
    assert!(shop.upstream.take().iter().all(|request| request.line == "GET /me"));
    shop.says("check --person mira --given id=1", 0, "read     read_order").await;

    shop.folder.replace("countersign.toml", "[\"order\"]", "[]");
    shop.says("check --person mira", 1, "no read tool is switched on").await;
}
