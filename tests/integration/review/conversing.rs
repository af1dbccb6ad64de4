//! `policy diff` and `explain`, on conversation tools, resources, skills and profiles.

use countersign_review::{Diff, ReviewContext, Shift, Who, diff, explain};
use rstest::rstest;

use super::diffing::options;
use super::explaining::{for_anyone, in_brief};
use super::{cache, checked_out};
use crate::cli::{countersign, finish};
use crate::rig::{Folder, Rig};

const CONVERSATION: &str = r#"
[conversation]
tools = ["ask_user", "read_resource", "read_skill"]
resources = "resources"
skills = "skills"

[profiles.kiosk]
like = "interactive"
tools = ["ask_user"]
"#;

const RESOURCE: &str = "[[restricted]]\nkind = 'resource'\nnames = ['hr/*']\nroles = ['hr']\n";
const SKILL: &str = "[[restricted]]\nkind = 'skill'\nnames = ['pay']\nprofiles = ['interactive']\n";
const TOOL: &str = "[[restricted]]\nkind = 'tool'\nnames = ['ask_user']\nroles = ['finance']\n";

fn conversing() -> Folder {
    checked_out()
        .and("countersign.toml", CONVERSATION)
        .and("standard.toml", &[RESOURCE, SKILL, TOOL].concat())
        .with("resources/hr/pay.md", "# Pay")
        .with("skills/pay/SKILL.md", "# Paying")
}

async fn compared(old: &Folder, new: &Folder) -> Diff {
    diff(options(old.path(), new.path()), &|_, _| ()).await.unwrap()
}

fn unexamined(found: &Diff) -> Vec<&str> {
    found.changes.iter().filter(|it| it.unexamined).map(|it| it.key.as_str()).collect()
}

#[rstest]
#[case::resource("standard.toml", RESOURCE, "", r#"resource hr/pay.md {"no role", "role finance"} {"interactive", "investigation", "scheduled"}"#)]
#[case::further_role(
    "standard.toml",
    "['hr']",
    "['hr', 'temp']",
    r#"resource hr/pay.md {"role temp"} {"interactive", "investigation", "scheduled"}"#
)]
#[case::further_profile(
    "standard.toml",
    "['interactive']",
    "['interactive', 'scheduled']",
    r#"skill pay {"no role", "role finance", "role hr"} {"scheduled"}"#
)]
#[case::tool(
    "standard.toml",
    TOOL,
    "",
    r#"tool ask_user {"no role", "role hr"} {"interactive", "kiosk"}"#
)]
#[case::turned_on(
    "countersign.toml",
    "\"read_skill\"",
    "\"read_skill\", \"request_confirmation\"",
    r#"tool request_confirmation {"no role", "role finance", "role hr"} {"interactive"}"#
)]
#[case::approved(
    "countersign.toml",
    "[profiles.kiosk]",
    "[profiles.scheduled]\napproved_for_writes = true\n[profiles.kiosk]",
    r#"process refund_order {"no role", "role finance", "role hr"} {"scheduled"}"#
)]
#[tokio::test]
async fn showing_what_was_hidden_widens_for_each_profile_that_gains_it(
    #[case] file: &str,
    #[case] from: &str,
    #[case] to: &str,
    #[case] expected: &str,
) {
    let (old, new) = (conversing(), conversing());
    new.replace(file, from, to);
    let line = |it: &Shift| format!("{} {} {:?} {:?}", it.kind, it.name, it.people, it.profiles);
    let found = compared(&old, &new).await;
    let widened = found.widened.iter().filter(|it| it.kind != "input").map(line);
    assert_eq!(Vec::from_iter(widened), [expected]);
}

#[tokio::test]
async fn a_change_to_any_other_table_is_unexamined() {
    let tables = r#"
        [budgets.calls]
        counts = "calls"
        limit = 1
        window = "1d"
    "#;
    let (old, new) = (conversing().and("countersign.toml", tables), conversing());
    for side in [&old, &new] {
        side.replace("standard.toml", "['hr/*']", "['*pay*']");
    }
    new.replace("countersign.toml", "resources = \"resources\"", "resources = \"skills\"");
    new.replace("countersign.toml", "tools = [\"ask_user\"]", "tools = []");
    let found = compared(&old, &new).await;
    let mut keys = unexamined(&found);
    keys.sort_unstable();
    assert_eq!(
        keys,
        ["(resources).pay/SKILL.md", "budgets", "conversation.resources", "profiles.kiosk.tools"]
    );
}

#[tokio::test]
async fn documents_that_cannot_be_listed_are_said_to_be_unjudged() {
    let (old, new) = (conversing(), conversing());
    for side in [&old, &new] {
        side.replace("countersign.toml", "\"resources\"", "\"only-on-the-server\"");
    }
    assert!(!compared(&old, &new).await.needs_review());

    // The tool that it hides must not vouch for the resources that it sets free.
    old.replace("standard.toml", "['hr/*']", "['*']");
    new.replace("standard.toml", "'resource'\nnames = ['hr/*']", "'tool'\nnames = ['*']");
    let found = compared(&old, &new).await;
    assert!(found.widened.iter().any(|it| it.kind == "resource"), "{found:?}");
    assert!(found.unjudged[0].contains("only-on-the-server"), "{found:?}");
}

#[tokio::test]
async fn single_policies_keep_their_own_names_and_need_no_documents() {
    let standard = countersign_sandbox::builtin("standard").unwrap();
    let home = checked_out()
        .with("before/policy.wasm", standard)
        .with("before/settings.toml", [RESOURCE, TOOL].concat())
        .with("after/policy.wasm", standard)
        .with("after/settings.toml", "restricted = []");
    let arguments = ["policy", "diff", "before", "after", "--catalog", "connector.toml", "--cache"];
    let ended = finish(countersign(&home, &arguments).arg(cache()).spawn().unwrap(), "").await;
    for words in [
        "tool ask_user: hidden (before/restricted) → offered, for no role, role hr (interactive)\n",
        "resource hr/x: hidden (before/restricted) → offered, for no role (interactive)\n",
    ] {
        assert!(ended.code == 1 && ended.stdout.contains(words), "{words}\n{}", ended.stdout);
    }
}

#[rstest]
#[case("interactive", "hr/pay.md", "resource hr/pay.md hidden: standard/restricted")]
#[case("interactive", "pay", "skill pay offered:")]
#[case("kiosk", "pay", "skill pay hidden: standard/restricted countersign/profile")]
#[case("scheduled", "ask_user", "tool ask_user hidden: standard/restricted countersign/profile")]
#[case("kiosk", "read_order", "tool read_order hidden: countersign/profile")]
#[case("scheduled", "run_process", "tool run_process hidden: countersign/profile")]
#[case("scheduled", "refund_order", "process refund_order refused: countersign/profile")]
#[case("investigation", "refund_order", "process refund_order hidden: countersign/profile")]
#[tokio::test]
async fn explain_says_when_the_profile_objects(
    #[case] profile: &str,
    #[case] name: &str,
    #[case] expected: &str,
) {
    let folder = conversing();
    let ground = for_anyone(&folder).await.for_assistant(None, Some(profile.into())).await;
    assert_eq!(in_brief(&ground.unwrap(), Some(name)), [expected]);
}

#[tokio::test]
async fn an_assistant_is_explained_under_its_tokens_profile_as_the_gateway_serves_it() {
    let tools = "[conversation]\ntools = ['ask_user', 'update_plan']";
    let rig = Rig::with(Folder::standard().and("countersign.toml", tools)).await;
    let token = rig.gateway.issue_token("ann", "nightly", "scheduled").await.unwrap();
    let nightly = rig.gateway.assistant(secrecy::ExposeSecret::expose_secret(&token)).await;
    let served = nightly.unwrap().tools().await.unwrap();
    let ground = async |label: &str| {
        let builder = rig.folder.builder().unwrap().application(rig.desk.clone());
        let ground = ReviewContext::gather(builder, Who::Person("ann".into()), None).await.unwrap();
        ground.for_assistant(Some(label.into()), None).await
    };

    let nightly = ground("nightly").await.unwrap();
    let all = rig.ann.assistant.tools().await.unwrap();
    assert!(served.len() < all.len());
    for tool in all {
        let is_open = explain(&nightly, Some(&tool.name)).unwrap()[0].open;
        assert_eq!(is_open, served.contains(&tool), "{}", tool.name);
    }
    assert!(ground("weekly").await.is_err_and(|it| it.to_string().contains("give --profile")));
}
