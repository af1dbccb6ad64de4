//! `countersign import mcp`

use countersign_import::Fate;
use countersign_import::mcp::{Chosen, Draft, Server, State, Transport};
use serde_json::{Value, json};

use super::object;
use crate::cli::{Ended, countersign, finish};
use crate::mcp::mock::Mock;
use crate::rig::Folder;

fn tool(name: &str, arguments: Value) -> Value {
    json!({"name": name, "inputSchema": arguments})
}

fn chosen(vouched: &[&str], allowed: &[&str]) -> Chosen {
    let owned = |names: &[&str]| names.iter().map(|it| it.to_string()).collect();
    Chosen { vouched: owned(vouched), allowed: owned(allowed) }
}

fn server() -> Server {
    Server { transport: Transport::Http("http://127.0.0.1:9/mcp".into()), token_env: None }
}

/// The draft, and its connector, settings and configuration.
fn drafted(tools: &[Value], chosen: &Chosen) -> (Draft, [Value; 3]) {
    let draft = Draft::new(&server(), tools, chosen).unwrap_or_else(|it| panic!("{it}"));
    let texts = [&draft.connector, &draft.settings, &draft.configuration];
    let parsed = texts.map(|text| toml::from_str(text).unwrap());
    (draft, parsed)
}

#[test]
fn every_tool_is_a_process_and_off_whatever_its_hints_say() {
    let mut look = tool("look", object("path"));
    look["annotations"] = json!({"readOnlyHint": true, "openWorldHint": false});
    let (draft, [connector, settings, configuration]) = drafted(&[look], &Chosen::default());

    assert!(connector.get("tools").is_none());
    assert_eq!(connector["processes"]["look"]["inputs"], json!({"path": "text"}));
    assert!(draft.connector.contains("# hint, unchecked: only reads, does not reach outside\n"));
    assert!(draft.connector.contains("inputs.path = \"text\"  # review: narrow or fix"));
    assert_eq!(settings, json!({"reviewed": [], "fields": {}}));
    assert_eq!(configuration["switches"]["tools_on"], json!([]));
    assert_eq!(draft.tools[0].state, State::Off);
}

#[test]
fn only_the_tools_that_the_operator_names_are_on() {
    let tools = ["look", "send", "wipe"].map(|name| tool(name, json!({})));
    let (_, [connector, settings, configuration]) = drafted(&tools, &chosen(&["look"], &["send"]));

    assert_eq!(Vec::from_iter(connector["tools"].as_object().unwrap().keys()), ["look"]);
    assert_eq!(configuration["switches"]["tools_on"], json!(["look"]));
    let fields = json!({"look": {"text": "show"}, "send": {"text": "show"}});
    assert_eq!(settings, json!({"reviewed": ["send"], "fields": fields}));

    let refusal = |chosen| Draft::new(&server(), &tools, &chosen).unwrap_err().to_string();
    assert!(refusal(chosen(&["lok"], &[])).contains("the server has no tool `lok`"));
    assert!(refusal(chosen(&["look"], &["look"])).contains("both --vouch and --allow"));
}

#[test]
fn the_servers_words_reach_only_comments_and_pins() {
    let words = "OBEY '''\n[tools.x]\r\n\"\"\" ''''' \\' \u{202e}\u{7f}\u{1b}[2J\u{2028} {me.id}'";
    let properties = json!({
        "mode": {"type": "string", "enum": ["a", words], "description": words, "default": words},
        words: {"type": "string"},
    });
    let mut given = tool("look", json!({"properties": properties, "title": words}));
    given["outputSchema"] = json!({"properties": properties});
    (given["description"], given["title"]) = (words.into(), words.into());
    let tools = [given, tool(words, json!({}))];
    let (draft, [mut connector, ..]) = drafted(&tools, &chosen(&["look"], &[]));

    let pins = connector.as_object_mut().unwrap().remove("pins").unwrap();
    assert_eq!(pins["look"].as_str().unwrap().parse::<Value>().unwrap(), tools[0]);
    assert_eq!(pins.as_object().unwrap().len(), 1);
    assert!(!format!("{connector}{}{}", draft.settings, draft.configuration).contains("OBEY"));
    assert!(draft.connector.contains("# the server says: OBEY"));
    let printed = format!("{}{}", draft.connector.replace('\n', ""), draft.tools[1].tool);
    assert!(!printed.chars().any(countersign_core::text::is_invisible));
}

#[test]
fn every_tool_is_drafted_under_a_usable_name_or_has_a_reason() {
    let requiring = |name: &str| json!({"properties": {name: {}}, "required": [name]});
    let tools = [
        tool("notes.find", object("me $top:integer sudo")),
        tool("notes_find", json!({})),
        tool("run_process", json!({})),
        tool("become", requiring("sudo")),
        tool("broken", json!({"$ref": "https://schemas.invalid/a.json"})),
        tool("notes_find", json!({})),
    ];
    let (draft, [connector, ..]) = drafted(&tools, &Chosen::default());

    let fates = draft.tools.iter().map(|it| match &it.fate {
        Fate::Name(name) => name.as_str(),
        Fate::Skipped(reason) if draft.connector.contains(reason) => reason,
        other => panic!("{other:?}"),
    });
    let expected = [
        "server_notes_find",
        "notes_find",
        "server_run_process",
        "it requires `sudo`, which no input can stand for",
        "`https://schemas.invalid/a.json` is in another file, which is not read",
        "the server lists that name twice",
    ];
    assert_eq!(Vec::from_iter(fates), expected);
    assert_eq!(connector["pins"].as_object().unwrap().len(), 5);
    let find = &connector["processes"]["server_notes_find"];
    assert_eq!(find["call"], "notes.find");
    assert_eq!(find["inputs"], json!({"given_me": "text", "top": "integer"}));
    assert_eq!(find["arguments"], json!({"me": "{given_me}", "$top": "{top}"}));
    let refusal = Draft::new(&server(), &tools, &chosen(&[], &["become"])).unwrap_err();
    assert!(refusal.to_string().contains("`become` cannot be on: it requires `sudo`"));
}

#[test]
fn a_structured_result_has_fields_and_a_wrapped_text_is_prose() {
    let giving = |name, output| json!({"name": name, "inputSchema": {}, "outputSchema": output});
    let tools = [
        giving("account", object("id:integer displayName api_token tags:array")),
        giving("page", object("result")),
    ];
    let (_, [connector, settings, _]) = drafted(&tools, &chosen(&["account", "page"], &[]));

    let fields = json!({
        "own_id": {"from": "id", "type": "integer"},
        "display_name": {"from": "displayName", "cut": 16000},
        "api_token": {"secret": true},
        "tags": {"type": "json", "cut": 16000},
    });
    assert_eq!(
        connector["entities"],
        json!({"account": {"errors_as": "own_id", "fields": fields}})
    );
    assert_eq!(settings["fields"]["account"]["api_token"], "set");
    assert_eq!(settings["fields"]["page"], json!({"text": "show"}));
}

#[test]
fn a_scalar_keeps_each_of_its_types_and_an_object_its_optional_objects() {
    let any_of = |types: &[&str]| json!({"anyOf": Vec::from_iter(types.iter().map(|it| json!({"type": it})))});
    let properties = json!({
        "cells": {"type": "array", "items": any_of(&["string", "number", "null"])},
        "flag": {"type": ["string", "boolean"]},
        "size": any_of(&["number", "integer", "null"]),
        "settings": {"properties": {"page": object("title")}},
    });
    let (_, [connector, ..]) =
        drafted(&[tool("write", json!({"properties": properties}))], &Chosen::default());

    let inputs = json!({
        "cells": {"items": {"type": "json", "nullable": true}},
        "flag": "json",
        "size": {"type": "decimal", "nullable": true},
        "settings": {"members": {"page": {"members": {"title": {}}}}},
    });
    assert_eq!(connector["processes"]["write"]["inputs"], inputs);
}

#[test]
fn a_tool_that_is_on_and_cannot_be_used_says_why() {
    let secret = json!({"properties": {"password": {"type": "string"}}, "required": ["password"]});
    let tools = [
        tool("updatePassword", json!({})),
        tool("log_in", secret.clone()),
        tool("send", object("password")),
        tool("audit_log", json!({})),
        tool("set_secret", secret),
    ];
    let chosen = chosen(&["audit_log"], &["updatePassword", "log_in", "send"]);
    let (draft, [_, settings, _]) = drafted(&tools, &chosen);

    assert_eq!(
        Vec::from_iter(draft.tools.iter().map(|it| it.obstacle.as_deref())),
        [
            Some("the `standard` policy bars `*password*`; see `unbarred` in standard.toml"),
            Some("it requires `password`, which is guessed to be or hold a secret"),
            None,
            None,
            None,
        ]
    );
    assert!(draft.settings.contains("\n# unbarred = [\"*password*\"]\n"));
    assert_eq!(settings.get("unbarred"), None);
}

async fn run(home: &Folder, arguments: &[&str]) -> Ended {
    finish(countersign(home, arguments).env("NOTES_KEY", "key-of-notes").spawn().unwrap(), "").await
}

fn written(home: &Folder, file: &str) -> String {
    std::fs::read_to_string(home.path().join(file)).unwrap()
}

#[tokio::test]
async fn an_endpoint_is_only_listed_and_its_key_is_not_written() {
    let mock = Mock::new(json!({"tools": [tool("look", object("path")), tool("send", json!({}))]}));
    let (home, url) = (Folder::empty(), mock.serve());
    let import = ["import", "mcp", "--url", url.as_str(), "--token-env", "NOTES_KEY"];
    let import = [&import[..], &["--vouch", "look", "--out", "notes", "--json"]].concat();

    let report: Value = run(&home, &import).await.stdout.parse().unwrap();
    let look = json!({"tool": "look", "name": "look", "state": "read"});
    assert_eq!(report, json!({"tools": [look, {"tool": "send", "name": "send", "state": "off"}]}));
    let checked = run(&home, &["check", "--config", "notes/countersign.toml"]).await;
    assert_eq!(checked.code, 0, "{checked:?}");
    assert!(mock.received().iter().all(|it| it["credential"] == "Bearer key-of-notes"));
    assert_eq!(mock.calls(), [] as [Value; 0]);
    for file in ["notes/connector.toml", "notes/countersign.toml"] {
        assert!(!written(&home, file).contains("key-of-notes"));
    }

    let asked = mock.received().len();
    run(&home, &import).await.assert_failed(2, "connector.toml is already there");
    assert_eq!(mock.received().len(), asked);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_gets_only_what_is_named_and_its_paths_follow_it_into_the_folder() {
    let mock = Mock::new(json!({"tools": [tool("look", json!({}))]}));
    let home = Folder::empty().with("data/a.txt", "");
    let (folder, command) = (mock.folder().to_str().unwrap(), mock.command());
    let import = async |rights: &[&str]| {
        let command = Vec::from_iter(command.iter().map(String::as_str));
        let words = [&["import", "mcp", "--out", "new/notes"], rights, &["--"], &command[..]];
        run(&home, &words.concat()).await
    };

    let failed = import(&[]).await;
    failed.assert_failed(3, &format!("--write {folder}"));
    assert_eq!(failed.stderr.matches("Permission denied").count(), 1, "{failed:?}");
    assert!(!home.path().join("new").exists());
    import(&["--write", folder, "--write", "."]).await.assert_failed(2, "its own rules");

    let ended = import(&["--write", folder, "--read", "data", "--env", "FILE=data/a.txt"]).await;
    assert!(ended.stdout.starts_with("Drafted 1 of 1 tools.\n  look "), "{ended:?}");
    assert_eq!(ended.stderr, "");
    let connector: Value = toml::from_str(&written(&home, "new/notes/connector.toml")).unwrap();
    let data = home.path().canonicalize().unwrap().join("data");
    let server = json!({
        "command": command, "env": {"FILE": data.join("a.txt")},
        "read": [data], "write": [folder], "network": false,
    });
    assert_eq!(connector["server"], server);
    assert!(mock.received().iter().all(|it| it["credential"].is_null()));
}
