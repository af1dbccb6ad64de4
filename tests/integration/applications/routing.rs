//! Each call reaches one application, and nothing that it is given leads to another.

use countersign_gateway::card::CardStatus;
use countersign_gateway::{Code, ToolCall};
use rstest::rstest;
use serde_json::json;

use super::{CONFIG, Pair, Site, close, ids, reads, task_tools};
use crate::rig::eventually;
use crate::upstream::Reply;

/// Two applications in which closing a task can be undone.
async fn with_undo() -> Pair {
    let site = Site::new().await;
    let reopen = "[processes.reopen_tasks]\nentity = 'task'\ntakes = 'many'\n\
                  request = 'PATCH /tasks/{id}'\nbody.state = 'open'\neffect.set.state = 'open'";
    for name in ["git", "wiki"] {
        let connector = format!("{name}/connector.toml");
        site.folder.append(&connector, reopen);
        site.folder.replace(&connector, "close_tasks]", "close_tasks]\nreverse = 'reopen_tasks'");
        site.folder.replace(
            &format!("{name}/standard.toml"),
            "reviewed = [",
            "reviewed = ['reopen_tasks', ",
        );
    }
    site.start().await
}

#[tokio::test]
async fn tools_and_processes_carry_their_applications_name() {
    let pair = Pair::start().await;
    let ann = &pair.ann;

    let expected = "describe_process get_run_status git__list_tasks git__read_task list_processes \
                    read_more run_process wiki__list_tasks wiki__read_task withdraw_card";
    assert_eq!(ann.tool_names().await.join(" "), expected);
    let found = ann.data("list_processes", json!({"query": "close"})).await;
    assert_eq!(ids(&found), ["git__close_tasks", "wiki__close_tasks"]);
    let described = ann.data("describe_process", json!({"process": "wiki__close_tasks"})).await;
    assert_eq!(described["id"], "wiki__close_tasks");
    let read = ann.call("wiki__read_task", json!({"id": "1"})).await.text();
    assert!(
        read.contains("Task 1 of wiki") && read.contains(r#"source="wiki__read_task""#),
        "{read}"
    );

    for tool in ["list_tasks", "shop__list_tasks", "git__wiki__list_tasks", "git__run_process"] {
        assert_eq!(ann.call(tool, json!({})).await.code(), Some(Code::UnknownTool), "{tool}");
    }
    for process in ["close_tasks", "shop__close_tasks", "git__wiki__close_tasks"] {
        let result = ann.call("run_process", json!({"process": process, "ids": ["1"]})).await;
        assert_eq!(result.code(), Some(Code::UnknownProcess), "{process}");
    }
}

#[tokio::test]
async fn a_typed_tool_whose_name_is_too_long_is_left_out() {
    let (site, long) = (Site::new().await, "r".repeat(56));
    site.folder.replace(CONFIG, "[applications.git]", "typed_tools = true\n[applications.git]");
    for file in ["wiki/connector.toml", "wiki/standard.toml"] {
        site.folder.replace(file, "rename_task", &long);
    }
    let pair = site.start().await;

    let mut typed = pair.ann.tool_names().await;
    typed.retain(|it| it.contains("propose_"));
    let proposed = pair.ann.call("wiki__propose_close_tasks", json!({"ids": ["1"]})).await;

    let kept =
        ["git__propose_close_tasks", "git__propose_rename_task", "wiki__propose_close_tasks"];
    assert_eq!(typed, kept);
    let card = pair.ann.person.card(proposed.head()["card"].as_str().unwrap()).await.unwrap();
    assert_eq!(card.application.as_deref(), Some("wiki"));
}

#[rstest]
#[case::own_accounts(Pair::start().await)]
#[case::a_shared_account(Site::with_shared_wiki().await.start().await)]
#[tokio::test]
async fn a_card_changes_only_its_own_application(#[case] pair: Pair) {
    let card = pair.ann.propose(close("wiki", "1")).await;

    pair.ann.confirm(&card).await;

    assert_eq!(pair.ann.outcomes(&card).await, ["1 accepted verified"]);
    assert_eq!(pair.wiki.take_writes(), ["PATCH /api/tasks/1"]);
    assert!(pair.git.upstream.take().is_empty());
    let action = pair.ann.person.verify(&card.id).await.unwrap();
    assert_eq!([card.application.unwrap(), action.application.unwrap()], ["wiki"; 2]);
    let mut entries = pair.entries();
    entries.retain(|it| it["card"] == card.id);
    assert!(
        entries.len() > 3 && entries.iter().all(|it| it["application"] == "wiki"),
        "{entries:#?}"
    );
}

#[tokio::test]
async fn a_credential_goes_only_to_its_own_application_and_is_redacted_in_the_other() {
    let pair = with_undo().await;
    pair.wiki.state().tasks[0]["notes"] = pair.git.credential_of("bob").into();

    for name in ["git", "wiki"] {
        let card = pair.ann.propose(close(name, "2")).await;
        pair.ann.person.precheck(&card.id).await.unwrap();
        pair.ann.confirm(&card).await;
        pair.ann.person.verify(&card.id).await.unwrap();
        pair.ann.confirm(&pair.ann.person.undo(&card.id).await.unwrap()).await;
        pair.ann.person.actions(None).await.unwrap();
        pair.ann.tool_names().await;
    }
    let read = pair.ann.data("wiki__read_task", json!({"id": "1"})).await;

    assert_eq!(read["notes"], "[redacted]");
    for mock in [&pair.git, &pair.wiki] {
        let (own, received) =
            (format!("Bearer {}", mock.credential_of("ann")), mock.upstream.take());
        assert_eq!(received.iter().filter(|it| it.line.starts_with("PATCH")).count(), 2);
        assert!(received.iter().all(|it| it.headers["authorization"] == own), "{received:#?}");
    }
}

#[tokio::test]
async fn no_card_spans_two_applications_or_replaces_anothers() {
    let pair = Pair::start().await;
    let card = pair.ann.propose(close("git", "1")).await;
    let mut replacing = close("wiki", "1");
    replacing["replaces"] = json!(card.id);

    let both = json!({"changes": [close("git", "2"), close("wiki", "2")]});
    let both = pair.ann.call("run_process", both).await;
    let replaced = pair.ann.call("run_process", replacing).await;

    assert!(both.text().contains("A card belongs to one application"), "{}", both.text());
    assert_eq!(replaced.code(), Some(Code::NotFound));
    assert_eq!(pair.ann.person.cards().await.unwrap().len(), 1);
    let within = json!({"changes": [close("wiki", "2"), close("wiki", "3")]});
    assert_eq!(pair.ann.propose(within).await.application.unwrap(), "wiki");
    pair.ann.data("withdraw_card", json!({"card": card.id})).await;
    assert_eq!(pair.ann.settled(&card).await.status, CardStatus::Withdrawn);
}

#[tokio::test]
async fn the_same_change_in_two_applications_is_no_repeat_and_no_like_change() {
    let pair = with_undo().await;
    pair.wiki.state().tasks = pair.git.state().tasks.clone();
    let keyed = async |name| {
        let mut call = ToolCall::new("run_process", close(name, "2"));
        call.key = Some("once".into());
        pair.ann.assistant.invoke(call).await.code()
    };
    assert_eq!([keyed("git").await, keyed("wiki").await], [None, Some(Code::KeyReused)]);

    let in_git = pair.ann.propose(close("git", "1")).await;
    let in_wiki = pair.ann.propose(close("wiki", "1")).await;
    let bobs = pair.bob.propose(close("git", "1")).await;
    pair.ann.confirm(&in_git).await;

    assert_ne!(in_git.id, in_wiki.id);
    assert_eq!(pair.bob.person.precheck(&bobs.id).await.unwrap().similar.len(), 1);
    assert!(pair.ann.person.precheck(&in_wiki.id).await.unwrap().similar.is_empty());
    pair.ann.confirm(&in_wiki).await;
    let undo = pair.ann.propose(json!({"undo": in_wiki.id})).await;
    pair.ann.confirm(&undo).await;
    let states = [&pair.git, &pair.wiki].map(|it| it.state().tasks[0]["state"].clone());
    assert_eq!(states, ["closed", "open"]);
}

#[tokio::test]
async fn a_running_card_holds_no_record_of_another_application() {
    let pair = Site::new().await.and("[limits]\nreply_seconds = 3600").start().await;
    pair.git.upstream.on("PATCH /api/tasks/1", Reply::Stall);
    let held = pair.ann.propose(close("git", "1")).await;
    let (ann, digest) = (pair.ann.person.clone(), held.digest.to_string());
    tokio::spawn(async move { ann.confirm(&held.id, &digest).await });
    eventually(async || pair.git.take_writes().pop()).await;

    let card = pair.bob.confirm(&pair.bob.propose(close("wiki", "1")).await).await;

    assert_eq!(pair.bob.outcomes(&card).await, ["1 accepted verified"]);
}

#[tokio::test]
async fn a_cursor_continues_only_in_its_own_application() {
    let pair = Site::new().await.and("[limits]\nlist_rows = 2").start().await;
    let first = pair.ann.data("wiki__list_tasks", json!({})).await;
    let cursor = first["cursor"].as_str().unwrap_or_else(|| panic!("{first}"));

    let rest = pair.ann.data("read_more", json!({"cursor": cursor})).await;

    assert_eq!(rest["rows"][0]["title"], "Task 3 of wiki");
    for name in ["git__", "shop__", ""] {
        let moved = json!({"cursor": cursor.replacen("wiki__", name, 1)});
        assert_eq!(pair.ann.call("read_more", moved).await.code(), Some(Code::InvalidCursor));
    }
}

#[tokio::test]
async fn a_switch_is_one_applications_and_stopping_writes_stops_all() {
    let pair = Pair::start().await;
    let (wiki, card) = (pair.operator_of("wiki").await, pair.ann.propose(close("git", "1")).await);

    wiki.set_switch(&task_tools(), Some(false)).await.unwrap();
    assert_eq!(reads(&pair.ann).await, [None, Some(Code::UnknownTool)]);

    wiki.stop_writes(true).await.unwrap();
    let confirmed = pair.ann.person.confirm(&card.id, &card.digest.to_string()).await;
    assert!(confirmed.is_err() && pair.git.take_writes().is_empty(), "{confirmed:?}");
    let proposed = pair.ann.call("run_process", close("git", "2")).await;
    assert_eq!(proposed.code(), Some(Code::WritesStopped));
}

#[tokio::test]
async fn every_call_is_logged_and_a_list_once_for_each_application() {
    let pair = Pair::start().await;
    let before = pair.entries().len();

    pair.ann.tool_names().await;
    for tool in ["list_processes", "git__list_tasks", "wiki__nothing", "shop__nothing"] {
        pair.ann.call(tool, json!({})).await;
    }

    let line = |it: &serde_json::Value| {
        ["application", "event", "tool", "outcome"]
            .map(|key| it[key].as_str().unwrap_or("-"))
            .join(" ")
    };
    let mut lines = Vec::from_iter(pair.entries()[before..].iter().map(line));
    lines.retain(|it| !it.contains(" load "));
    lines.sort();
    let expected = [
        "- call - unknown_tool",
        "git call list_processes ok",
        "git call list_tasks ok",
        "git list_tools - ok",
        "wiki call - unknown_tool",
        "wiki call list_processes ok",
        "wiki list_tools - ok",
    ];
    assert_eq!(lines, expected);
}
