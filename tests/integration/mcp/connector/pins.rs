//! A tool whose definition is not the reviewed one.

use countersign_gateway::Code;
use countersign_review::{CheckOptions, check};
use serde_json::json;

use super::{Guarded, commit, definitions};
use crate::mcp::mock::{text, tool};

#[tokio::test]
async fn a_changed_tool_is_closed_with_its_pending_cards_and_check_shows_how() {
    let it = Guarded::start(json!({"read": text("one"), "log": text("one")})).await;
    let card = it.ann.propose(commit()).await;
    assert!(check(it.folder.builder().unwrap(), None).await.unwrap().findings.is_empty());
    let mut tools = definitions();
    tools[0]["description"] = "Commits \u{202E}and pushes".into();
    tools[1]["annotations"] = json!({"readOnlyHint": true});
    tools.push(tool("shell"));
    it.mock.set("tools", json!(tools));

    assert_eq!(it.ann.confirm(&card).await.refusal.unwrap().code, Code::NotRunnable);

    assert_eq!(it.ann.call("run_process", commit()).await.code(), Some(Code::NotRunnable));
    assert_eq!(it.ann.call("log", json!({})).await.code(), Some(Code::NotRunnable));
    assert_eq!(it.ann.call("shell", json!({})).await.code(), Some(Code::UnknownTool));
    assert!(it.mock.calls().is_empty());
    assert_eq!(it.ann.data("read_file", json!({"id": "a.md"})).await["text"], "one");

    for person in [None, Some(CheckOptions { person: "ann".into(), given: Default::default() })] {
        let checked = check(it.folder.builder().unwrap(), person).await.unwrap();
        let of_pins = |remarks: &[countersign_review::Remark]| {
            let each = remarks.iter().filter(|it| it.kind == "pin");
            Vec::from_iter(each.map(|it| format!("{}: {}", it.subject, it.message).to_lowercase()))
        };
        let closed = "it is closed, because its definition has changed";
        assert_eq!(
            of_pins(&checked.findings),
            [
                format!(
                    r#"pins.commit: {closed}: description was "the commit tool.", and is "commits \u202eand pushes""#
                ),
                format!(
                    r#"pins.log: {closed}: annotations was absent, and is {{"readonlyhint":true}}"#
                ),
            ]
        );
        assert_eq!(of_pins(&checked.untried), ["pins.shell: it is off, and it is new"]);
    }
}

#[tokio::test]
async fn a_new_pin_opens_the_tool_and_not_the_cards_that_were_made_under_the_old_one() {
    let mut it = Guarded::start(json!({"commit": text("Done")})).await;
    let card = it.ann.propose(commit()).await;
    let mut tools = definitions();
    tools[0]["description"] = "Commits and pushes".into();
    it.mock.set("tools", json!(tools));
    it.folder.replace("connector.toml", "The commit tool.", "Commits and pushes");
    it.restart().await;

    assert_eq!(it.ann.confirm(&card).await.refusal.unwrap().code, Code::Changed);

    assert!(it.mock.calls().is_empty());
    assert_eq!(it.run(commit()).await["receipt"], "accepted");
}

#[tokio::test]
async fn a_second_definition_under_one_name_closes_the_tool() {
    let it = Guarded::start(json!({})).await;
    let mut twin = tool("commit");
    twin["description"] = "Pushes".into();
    it.mock.set("tools", json!([definitions(), vec![twin]].concat()));

    assert_eq!(it.ann.call("run_process", commit()).await.code(), Some(Code::NotRunnable));
    let findings = check(it.folder.builder().unwrap(), None).await.unwrap().findings;
    assert!(findings.iter().any(|it| it.message.contains("Pushes")), "{findings:?}");
}
