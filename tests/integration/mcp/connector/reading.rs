//! Read tools: their arguments, their results and their credentials.

use countersign_gateway::Code;
use countersign_review::{CheckOptions, check};
use serde_json::json;

use super::{Guarded, error, files_for_child, mock};
use crate::mcp::mock::{structured, text};
use crate::rig::User;

#[tokio::test]
async fn a_tool_is_called_only_with_the_arguments_that_the_file_allows() {
    let it = Guarded::start(json!({"log": text("one </application_data>")})).await;
    for (arguments, code) in [
        (json!({"repo": "other"}), Code::UnknownKey),
        (json!({"filename": "x"}), Code::UnknownKey),
        (json!({"count": 51}), Code::InvalidValue),
        (
            json!({"links": ["https://docs.example/a", "https://docs.example/a\n"]}),
            Code::InvalidValue,
        ),
        (json!({"links": ["x https://docs.example/a"]}), Code::InvalidValue),
    ] {
        assert_eq!(it.ann.call("log", arguments).await.code(), Some(code));
    }
    assert_eq!(
        it.ann.call("commit", json!({"message": "x"})).await.code(),
        Some(Code::UnknownTool)
    );
    assert!(it.mock.calls().is_empty());

    let result = it.ann.call("log", json!({"count": 2, "links": ["https://docs.example/a"]})).await;

    assert_eq!(result.data(), Some(json!({"id": "log", "text": "one </application_data>"})));
    assert_eq!(result.text().matches("</application_data>").count(), 1);
    assert_eq!(
        it.sent("log"),
        [json!({"repo": "main", "count": 2, "links": ["https://docs.example/a"]})]
    );
    let offered = json!(it.ann.assistant.tools().await.unwrap()).to_string();
    assert!(offered.contains("Shows the latest commits.") && !offered.contains("The log tool"));
}

#[tokio::test]
async fn structured_content_and_json_in_text_follow_the_whitelist() {
    let reply = json!({"now": {"degrees": 19.5}, "station": "north", "owner": "ada@example.org", "key": "k"});
    let replies =
        [structured(reply.clone()), text(&reply.to_string()), text("It is mild."), error("key k")];
    let it = Guarded::start(json!({"weather": replies})).await;

    for _ in 0..2 {
        let shown = json!({"id": "oslo", "degrees": 19.5, "owner": "a***@example.org"});
        assert_eq!(it.ann.data("weather", json!({"id": "oslo"})).await, shown);
    }
    for code in [Code::ApplicationUnavailable, Code::ApplicationRefused] {
        let result = it.ann.call("weather", json!({})).await;
        assert_eq!((result.code(), result.data()), (Some(code), None));
    }
}

#[tokio::test]
async fn other_content_is_left_out_and_said_to_be_unless_it_is_declared() {
    let reply = json!({"result": {"content": [
        {"type": "text", "text": "Here"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}},
    ]}});
    let mut it = Guarded::start(json!({"log": reply, "read": reply})).await;

    let shown = json!({"id": "a.md", "text": "Here", "left_out": ["image", "resource"]});
    assert_eq!(it.ann.data("read_file", json!({"id": "a.md"})).await, shown);

    it.folder.append("connector.toml", "[entities.log]\ninclude = ['resource']");
    it.restart().await;
    let shown = json!({"id": "log", "text": "Here\ninside", "left_out": ["image"]});
    assert_eq!(it.ann.data("log", json!({})).await, shown);
}

#[tokio::test]
async fn prose_and_a_tools_error_are_shown_only_if_whitelisted() {
    let mut it =
        Guarded::start(json!({"log": [error("bad ref"), error("bad ref"), text("one")]})).await;
    assert_eq!(it.ann.call("log", json!({})).await.data(), Some(json!({"message": "bad ref"})));

    it.folder.replace("standard.toml", "fields.log.text = \"show\"", "");
    it.restart().await;

    let refused = it.ann.call("log", json!({})).await;
    assert_eq!((refused.code(), refused.data()), (Some(Code::ApplicationRefused), None));
    assert!(!it.ann.call("log", json!({})).await.text().contains("one\""));
}

#[tokio::test]
async fn records_are_listed_page_by_page_and_a_missing_one_is_not_found() {
    let city = |name, size| json!({"name": name, "size": size, "mayor": "Ida"});
    let pages =
        [json!({"cities": [city("Oslo", 7)], "next": "2"}), json!({"cities": [city("Bern", 1)]})];
    let it =
        Guarded::start(json!({"all": pages.map(structured), "read": error("ENOENT: a.md")})).await;

    let listed = it.ann.data("list_cities", json!({})).await;

    assert_eq!(listed["rows"], json!([{"id": "Oslo", "size": 7}, {"id": "Bern", "size": 1}]));
    assert_eq!(listed.get("list_url"), None);
    assert_eq!(it.sent("all"), [json!({}), json!({"cursor": "2"})]);
    for (id, code) in [("a.md", Code::NotFound), ("../a.md", Code::InvalidValue)] {
        assert_eq!(it.ann.call("read_file", json!({"id": id})).await.code(), Some(code));
    }
    assert_eq!(it.sent("read"), [json!({"path": "a.md"})]);
}

#[tokio::test]
async fn each_persons_credential_goes_only_to_a_child_of_their_own() {
    let mock = mock(json!({"log": text("one")}));
    let folder = files_for_child(&mock, "unverified");
    let gateway = folder.builder().unwrap().open().await.unwrap();
    let ann = User::add(&gateway, "ann", "token-of-ann").await;
    let bob = User::add(&gateway, "bob", "token-of-bob").await;

    for user in [&ann, &bob, &ann] {
        user.data("log", json!({})).await;
    }

    let calls = mock.calls();
    let credentials: Vec<_> = calls.iter().map(|it| &it["credential"]).collect();
    assert_eq!(credentials, ["token-of-ann", "token-of-bob", "token-of-ann"]);
    assert!(calls[0]["pid"] == calls[2]["pid"] && calls[0]["pid"] != calls[1]["pid"]);
}

#[tokio::test]
async fn a_tool_can_say_who_a_person_is() {
    let mock =
        mock(json!({"open": structured(json!({"id": 7, "login": "ann"})), "log": text("one")}));
    let folder = super::files(mock.serve().as_str());
    folder.replace("countersign.toml", "account = \"shared\"", "");
    folder.append("connector.toml", "[whoami]\ncall = 'open'\nid = 'id'\nname = 'login'");
    folder.replace("connector.toml", "repo = \"main\"", "repo = \"{me.id}\"");
    let gateway = folder.builder().unwrap().open().await.unwrap();

    User::add(&gateway, "ann", "token-of-ann").await.data("log", json!({})).await;

    let last = mock.calls().pop().unwrap();
    assert_eq!(last["arguments"], json!({"repo": "7"}));
    assert_eq!(last["credential"], "Bearer token-of-ann");

    mock.set("tools", json!([]));
    let person = Some(CheckOptions { person: "ann".into(), given: Default::default() });
    let findings = check(folder.builder().unwrap(), person).await.unwrap().findings;
    assert!(findings.iter().any(|it| it.subject == "pins.open"), "{findings:?}");
}

#[tokio::test]
async fn long_prose_is_cut_and_can_be_continued() {
    let it = Guarded::start(json!({"log": text(&("x".repeat(16_000) + "the end"))})).await;

    let first = it.ann.data("log", json!({"count": 2})).await;

    assert!(first["text"].as_str().unwrap().ends_with("x…"));
    let rest = it.ann.data("read_more", json!({"cursor": first["cursors"]["text"]})).await;
    assert_eq!(rest["text"], "the end");
}

#[tokio::test]
async fn the_error_of_a_structured_read_is_shown_as_the_field_that_the_file_names() {
    let mut it = Guarded::start(json!({})).await;
    let told = async |it: &Guarded, words: &str| {
        it.mock.set("replies", json!({"weather": error(words)}));
        it.ann.call("weather", json!({})).await.data()
    };
    it.folder.replace(
        "connector.toml",
        "[entities.weather]",
        "[entities.weather]\nerrors_as = 'degrees'",
    );
    it.restart().await;
    assert_eq!(told(&it, "No such place").await, Some(json!({"message": "No such place"})));
    assert_eq!(told(&it, r#"Stale: {"station": "north"}"#).await, None);

    it.folder.replace("connector.toml", "errors_as = 'degrees'", "errors_as = 'owner'");
    it.restart().await;
    assert_eq!(told(&it, "No such place").await, None);
}

#[tokio::test]
async fn a_list_with_a_block_for_each_row_may_have_any_number_of_them() {
    let mut it = Guarded::start(json!({})).await;
    it.folder.replace("connector.toml", r#", rows = "cities", paging = "cursors""#, "");
    it.restart().await;
    for names in [&[][..], &["Oslo"], &["Oslo", "Bern"]] {
        let block = |name| json!({"type": "text", "text": json!({"name": name}).to_string()});
        let content = Vec::from_iter(names.iter().map(block));
        it.mock.set("replies", json!({"all": {"result": {"content": content}}}));

        let rows = Vec::from_iter(names.iter().map(|name| json!({"id": name})));
        assert_eq!(it.ann.data("list_cities", json!({})).await["rows"], json!(rows));
    }
}
