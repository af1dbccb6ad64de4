//! A file's content: only its own record's, only text, and only up to 64 KB.

use countersign_gateway::Code;
use rstest::rstest;
use serde_json::{Value, json};

use super::Notes;
use crate::upstream::Reply;

const MAX_BYTES: usize = 65_536;

/// Reads file 5 of note 1, which is listed with `name` and `size`, and served as `reply`.
async fn read(name: &str, size: Value, reply: Reply) -> (Option<String>, Vec<String>) {
    let notes = Notes::start().await;
    let listed = json!([{"id": 5, "handle": "h/5", "name": name, "size": size}]);
    notes.upstream.on("GET /api/notes/1/files", Reply::json(listed));
    notes.upstream.on("GET /web/files/h%2F5", reply);

    let row = notes.ann.data("read_file", json!({"id": "1", "file": "5"})).await;
    assert_eq!(row["url"], "https://notes.example/app/files/h%2F5");
    (row["text"].as_str().map(Into::into), notes.lines())
}

#[rstest]
#[case("plan.md", "text/markdown", 3)]
#[case("PLAN.TXT", "Text/Plain ; charset=UTF-8", 3)]
#[case("plan.md", "text/plain", MAX_BYTES)]
#[tokio::test]
async fn a_small_text_file_is_read(#[case] name: &str, #[case] served: &str, #[case] size: usize) {
    let content: String = "a b".chars().cycle().take(size).collect();
    let (text, lines) = read(name, json!(size), Reply::typed(served, content.clone())).await;
    assert_eq!(text, Some(content));
    assert_eq!(lines, ["GET /api/notes/1", "GET /api/notes/1/files", "GET /web/files/h%2F5"]);
}

#[rstest]
#[case("page.html", json!(3))]
#[case("md", json!(3))]
#[case("plan.md", json!(MAX_BYTES + 1))]
#[case("plan.md", Value::Null)]
#[tokio::test]
async fn a_file_listed_as_another_kind_or_too_large_is_never_requested(
    #[case] name: &str,
    #[case] size: Value,
) {
    let (text, lines) = read(name, size, Reply::typed("text/plain", "abc")).await;
    assert_eq!(text, None);
    assert_eq!(lines, ["GET /api/notes/1", "GET /api/notes/1/files"]);
}

#[rstest]
#[case::html(Reply::typed("text/html", "abc"))]
#[case::no_type(Reply::untyped("abc"))]
#[case::not_utf8(Reply::typed("text/plain", [0x89, b'P', b'N', b'G']))]
#[case::larger_than_listed(Reply::typed("text/plain", "a".repeat(MAX_BYTES + 1)))]
#[case::endless(Reply::Endless("text/plain"))]
#[case::elsewhere(Reply::redirect(302, "/api/notes/1"))]
#[tokio::test]
async fn a_file_served_as_anything_else_gives_only_its_link(#[case] reply: Reply) {
    let (text, lines) = read("plan.md", json!(3), reply).await;
    assert_eq!((text, lines.len()), (None, 3));
}

#[tokio::test]
async fn another_records_file_is_not_found() {
    let notes = Notes::start().await;
    let listed = json!([{"id": 6, "handle": "h6", "name": "a.md", "size": 3}]);
    notes.upstream.on("GET /api/notes/1/files", Reply::json(json!([])));
    notes.upstream.on("GET /api/notes/2/files", Reply::json(listed));
    notes.upstream.on("GET /web/files/h6", Reply::typed("text/plain", "abc"));

    for id in ["1", "2"] {
        let (code, _) = notes.refusal("read_file", json!({"id": id, "file": "6"})).await;
        assert_eq!(code, Code::NotFound);
    }
    assert_eq!(notes.lines(), ["GET /api/notes/1", "GET /api/notes/1/files", "GET /api/notes/2"]);
}
