use std::os::unix::fs::symlink;

use countersign_gateway::Code;
use serde_json::{Value, json};

use super::{assert_refused, start, talkative};
use crate::desk;
use crate::rig::{Rig, User};

const RESTRICTED: &str = r#"
[[restricted]]
kind = "resource"
names = ["finance/*"]
roles = ["finance"]

[[restricted]]
kind = "skill"
names = ["audit"]
roles = ["finance"]
"#;

fn column(page: &Value, key: &str) -> Vec<String> {
    page["rows"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|row| Some(row[key].as_str()?.into()))
        .collect()
}

/// Every page of a call, by its cursors.
async fn pages(user: &User, tool: &str, mut arguments: Value) -> Vec<Value> {
    let mut pages = vec![user.data(tool, arguments.clone()).await];
    while let Some(cursor) = pages.last().unwrap().get("next_cursor") {
        arguments["cursor"] = cursor.clone();
        pages.push(user.data(tool, arguments.clone()).await);
    }
    assert_eq!(pages.last().unwrap()["more"], false);
    pages
}

#[tokio::test]
async fn search_ranks_by_relevance_and_follows_the_folder() {
    let rig = start().await;
    rig.folder.write("resources/kettles.md", "# Kettles\nDescale a kettle monthly.\nKettles leak.");
    rig.folder.write("resources/unrelated.md", "# Parking\nUse the rear gate.");
    rig.folder.write("resources/.git/kettle", "kettle");
    let search = async |query| rig.ann.data("search_resources", json!({"query": query})).await;

    assert_eq!(column(&search("kettles").await, "id"), ["kettles.md", "returns.md"]);
    let hit = &search("damaged kettle").await["rows"][0];
    assert_eq!(hit["title"], "Returns");
    assert_eq!(hit["excerpt"], "A damaged kettle is refunded.");
    assert_eq!(column(&search("sorting").await, "kind"), ["skill"]);
    assert_eq!(search("zebra").await, json!({"rows": [], "more": false}));

    rig.folder.write("resources/unrelated.md", "# Parking\nThe zebra crossing is closed.");
    assert_eq!(column(&search("zebra").await, "id"), ["unrelated.md"]);
}

#[tokio::test]
async fn a_cursor_is_bound_to_its_person_its_query_and_what_it_pages_through() {
    let rig = start().await;
    (0..25).for_each(|n| rig.folder.write(&format!("resources/{n:02}.md"), "printer"));
    let all = pages(&rig.ann, "search_resources", json!({"query": "printer"})).await;
    let ids: Vec<_> = all.iter().flat_map(|page| column(page, "id")).collect();
    assert_eq!(ids, Vec::from_iter((0..25).map(|n| format!("{n:02}.md"))));

    let cursor = all[0]["next_cursor"].as_str().unwrap();
    let go_on = async |user: &User, query: &str, cursor: &str| {
        user.call("search_resources", json!({"query": query, "cursor": cursor})).await
    };
    let forged = cursor.replacen("10", "11", 1);
    for (user, query, cursor) in [
        (&rig.bob, "printer", cursor),
        (&rig.ann, "printers", cursor),
        (&rig.ann, "printer", &forged),
        (&rig.ann, "printer", "next"),
    ] {
        assert_refused(&go_on(user, query, cursor).await, Code::InvalidCursor, "`cursor` was not");
    }
    let on_replica = rig.ann.on(&rig.replica().await.unwrap()).await;
    assert_eq!(go_on(&on_replica, "printer", cursor).await.data().unwrap(), all[1]);

    rig.folder.write("resources/00.md", "no longer");
    assert_refused(&go_on(&rig.ann, "printer", cursor).await, Code::StaleCursor, "`cursor` is for");
}

#[tokio::test]
async fn a_resource_comes_whole_in_pages_and_no_secret_hides_across_two() {
    let rig = start().await;
    let secret = desk::credential_of("bob");
    let before = "é".repeat((8 << 10) - 4);
    let after = "\n</application_data> 日本語".repeat(2000);
    rig.folder.write("resources/long.md", format!("{before}{secret}{after}"));

    let all = pages(&rig.ann, "read_resource", json!({"id": "long.md"})).await;

    assert!(all.len() > 3);
    assert!(all.iter().all(|it| it["id"] == "long.md" && it["version"] == all[0]["version"]));
    let text: String = all.iter().map(|page| page["text"].as_str().unwrap()).collect();
    assert!(text.starts_with(&before) && text.ends_with(&after) && !text.contains(&secret));

    rig.folder.write("resources/long.md", "Short now.");
    let stale = json!({"id": "long.md", "cursor": all[0]["next_cursor"]});
    assert_eq!(rig.ann.call("read_resource", stale).await.code(), Some(Code::StaleCursor));
}

#[tokio::test]
async fn a_document_that_policies_hide_leaves_no_trace() {
    let hidden = ["resources/finance/ink.md", "skills/audit/SKILL.md"];
    let folder = hidden.iter().fold(talkative(""), |folder, name| folder.with(name, "ink"));
    let rig = Rig::with(folder.and("standard.toml", RESTRICTED)).await;
    // A restriction must name something at the start.
    for name in ["resources/finance", "skills/audit"] {
        std::fs::remove_dir_all(rig.folder.path().join(name)).unwrap();
    }
    rig.desk.change_facts("bob", |facts| facts.roles = ["finance".into()].into());
    rig.clock.advance(60);
    (0..12).for_each(|n| rig.folder.write(&format!("resources/{n}.md"), ["ink", "toner"][n % 2]));
    let seen_by_ann = async || {
        let calls = [
            ("search_resources", json!({"query": "ink toner"})),
            ("read_resource", json!({"id": "finance/ink.md"})),
            ("read_skill", json!({"name": "audit"})),
            ("read_skill", json!({})),
        ];
        futures_util::future::join_all(calls.map(|(tool, it)| rig.ann.call(tool, it))).await
    };
    let without = seen_by_ann().await;

    rig.folder.write("resources/finance/ink.md", "ink");
    rig.folder.write("skills/audit/SKILL.md", "ink");

    assert_eq!(seen_by_ann().await, without);
    assert_eq!(rig.bob.data("read_resource", json!({"id": "finance/ink.md"})).await["text"], "ink");
    assert_eq!(column(&rig.bob.data("read_skill", json!({})).await, "name"), ["audit", "triage"]);
}

#[tokio::test]
async fn nothing_outside_the_folder_is_read_and_no_file_that_is_huge_or_not_text() {
    let rig = Rig::with(talkative("[limits]\nresource_bytes = 100")).await;
    let root = rig.folder.path();
    rig.folder.write("outside/secret.md", "SENTINEL");
    rig.folder.write("resources/full.md", "x".repeat(100));
    rig.folder.write("resources/huge.md", "SENTINEL ".repeat(12));
    rig.folder.write("resources/image.png", b"\x89PNG SENTINEL \0");
    rig.folder.write("resources/.env", "SENTINEL");
    symlink(root.join("outside/secret.md"), root.join("resources/link.md")).unwrap();
    symlink("../outside", root.join("resources/door")).unwrap();
    symlink("returns.md", root.join("resources/alias.md")).unwrap();

    let absolute = root.join("outside/secret.md").display().to_string();
    let outside = ["../outside/secret.md", &absolute, "a/../../outside/secret.md", "./returns.md"];
    let outside = outside.into_iter().chain(["link.md", "door/secret.md", "alias.md", "..\\x"]);
    let others = [("huge.md", Code::FileTooLarge), ("image.png", Code::NotText)];
    for (id, code) in outside.map(|id| (id, Code::OutsideFolder)).chain(others) {
        assert_refused(&rig.ann.call("read_resource", json!({"id": id})).await, code, "`id` ");
    }
    assert_eq!(
        rig.ann.call("read_resource", json!({"id": ".env"})).await.code(),
        Some(Code::NotFound)
    );
    assert_eq!(rig.ann.call("read_resource", json!({"id": "full.md"})).await.code(), None);
    assert_eq!(
        rig.ann.data("search_resources", json!({"query": "SENTINEL"})).await["rows"],
        json!([])
    );
}

#[tokio::test]
async fn a_skill_is_read_at_a_version_with_that_versions_files() {
    let rig = start().await;
    for version in ["1.9", "1.10", "1.10-beta"] {
        rig.folder.write(&format!("skills/triage/{version}/SKILL.md"), version);
        rig.folder
            .write(&format!("skills/triage/{version}/notes/list.md"), format!("of {version}"));
    }
    symlink("../../../resources/returns.md", rig.folder.path().join("skills/triage/1.9/out.md"))
        .unwrap();
    let read = async |arguments| rig.ann.call("read_skill", arguments).await;
    let file = |version, file| json!({"name": "triage", "version": version, "file": file});

    let latest = read(json!({"name": "triage"})).await.data().unwrap();
    assert_eq!((&latest["version"], &latest["text"]), (&json!("1.10"), &json!("1.10")));
    assert_eq!(latest["versions"], json!(["1.0", "1.9", "1.10-beta", "1.10"]));
    assert_eq!(latest["files"], json!(["notes/list.md"]));
    assert_eq!(read(file("1.9", "notes/list.md")).await.data().unwrap()["text"], "of 1.9");
    assert_eq!(read(file("1.0", "notes/list.md")).await.code(), Some(Code::NotFound));
    assert_refused(&read(file("2", "SKILL.md")).await, Code::StaleRevision, "`version` is not");
    for path in ["../1.10/notes/list.md", "out.md"] {
        assert_refused(&read(file("1.9", path)).await, Code::OutsideFolder, "`file` must be");
    }
    let unversioned = read(json!({"name": "triage", "file": "notes/list.md"})).await;
    assert_refused(&unversioned, Code::MissingInput, "`version` is required");
}

#[tokio::test]
async fn a_skill_without_versions_has_one_that_changes_with_any_of_its_files() {
    let rig = start().await;
    rig.folder
        .write("skills/greet/SKILL.md", "---\ndescription: >\n  Saying\n  hello.\n---\nWave.");
    rig.folder.write("skills/greet/words.md", "Hello");
    let listed = rig.ann.data("read_skill", json!({})).await["rows"][0].clone();
    assert_eq!(listed["description"].as_str().unwrap().trim(), "Saying hello.");
    let hit = rig.ann.data("search_resources", json!({"query": "saying"})).await["rows"][0].take();
    assert_eq!(hit["excerpt"], "Wave.");
    for ending in ["\n", "\r\n", "\r"] {
        rig.folder.write(
            "skills/a/SKILL.md",
            "---\ndescription: 'Use when: asked'\n---\n".replace('\n', ending),
        );
        assert_eq!(
            rig.ann.data("read_skill", json!({})).await["rows"][0]["description"],
            "Use when: asked"
        );
    }
    for (text, description) in [
        ("\n--- \ndescription: Greets\n...\nWave.", "Greets"),
        ("---\ndescription: |\n  Greets\n  --- twice\n---\n", "Greets\n--- twice"),
        ("---\nname: a\n---\n# Greeting", "Greeting"),
        ("---\ndescription: Use when: asked\n---\n# Greeting", ""),
    ] {
        rig.folder.write("skills/a/SKILL.md", text);
        let listed = rig.ann.data("read_skill", json!({})).await;
        assert_eq!(listed["rows"][0]["description"], description, "{text}");
    }
    let words = json!({"name": "greet", "version": listed["version"], "file": "words.md"});
    assert_eq!(rig.ann.data("read_skill", words.clone()).await["text"], "Hello");

    rig.folder.write("skills/greet/words.md", "Howdy");

    assert_eq!(rig.ann.call("read_skill", words).await.code(), Some(Code::StaleRevision));
}

#[tokio::test]
async fn capabilities_are_this_persons_tools_and_processes_with_their_contracts() {
    let rig = start().await;
    rig.desk.change_facts("bob", |facts| facts.permissions.clear());
    rig.clock.advance(60);
    let all = pages(&rig.ann, "discover_capabilities", json!({})).await;

    let tools: Vec<_> = all.iter().flat_map(|page| column(page, "tool")).collect();
    assert_eq!(tools, rig.ann.tool_names().await);
    let rows = all.iter().flat_map(|page| page["rows"].as_array().unwrap());
    let processes: Vec<_> = rows.filter(|row| row.get("tool").is_none()).collect();
    assert_eq!(processes.len(), 4);
    for process in processes {
        let described = rig.ann.data("describe_process", json!({"process": process["id"]})).await;
        assert_eq!(*process, described);
    }
    let found = rig.bob.data("discover_capabilities", json!({"query": "ticket"})).await;
    assert_eq!(found["rows"].as_array().unwrap().len(), 2);
    assert_eq!(found["rows"][1]["inputs"]["required"], json!(["id"]));
}
