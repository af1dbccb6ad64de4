//! What an assistant sends, and what an application answers.

use std::time::Duration;

use axum::body::Body;
use axum::routing::get;
use axum::{Json, Router};
use countersign_gateway::{Code, Gateway, ToolResult};
use futures_util::stream;
use rstest::rstest;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::capped;
use crate::pipeline::permissive;
use crate::rig::{Folder, User};
use crate::server::{Served, send, stand_in};

/// The result of `list_tickets` over REST.
async fn list(served: &Served, arguments: String) -> Value {
    let request = served.post("/v1/tools/list_tickets").bearer_auth(&served.ann.assistant_token);
    send(request.body(arguments)).await.json()
}

#[track_caller]
fn assert_refused(result: &Value, code: &str, words: &str) {
    assert_eq!(result["structuredContent"]["code"], code, "{result}");
    assert!(result["structuredContent"]["message"].as_str().unwrap().contains(words), "{result}");
}

#[test]
fn arguments_have_one_mebibyte() {
    let of = |bytes: usize| json!({"queue": "a".repeat(bytes - r#"{"queue":""}"#.len())});
    capped(async {
        let served = Served::with(permissive()).await;
        for arguments in [of((1 << 20) + 1), of(16 << 20)].map(|it| it.to_string()) {
            assert_refused(&list(&served, arguments).await, "arguments_too_large", "1048576 bytes");
        }
        assert!(!served.desk.was_touched());

        assert_eq!(list(&served, of(1 << 20).to_string()).await["isError"], false);
        assert!(served.desk.asked("read")[0].detail == of(1 << 20));
    });
}

/// Parsed, a value takes a hundred bytes or more, however few it is written in.
#[rstest]
fn dense_arguments_have_the_same_limit(#[values("0", r#"{"a":[0]}"#)] item: &str) {
    let of = |items: usize| format!(r#"{{"queue":[{}]}}"#, vec![item; items].join(","));
    capped(async {
        let served = Served::with(permissive()).await;
        let most = ((1 << 20) - of(0).len() + 1) / (item.len() + 1);
        assert_refused(&list(&served, of(most)).await, "invalid_value", "`queue`");
        for items in [most + 1, (3 << 20) / (item.len() + 1)] {
            assert_refused(&list(&served, of(items)).await, "arguments_too_large", "1048576 bytes");
        }
    });
}

#[rstest]
#[case::rest("/v1/tools/list_tickets")]
#[case::mcp("/mcp")]
fn a_request_that_never_ends_is_answered(#[case] path: &str) {
    capped(async {
        let served = Served::with(permissive()).await;
        let host = served.url.trim_start_matches("http://");
        let (mut reader, mut writer) = TcpStream::connect(host).await.unwrap().into_split();
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {}\r\n\
             Transfer-Encoding: chunked\r\n\r\n",
            served.ann.assistant_token
        );
        writer.write_all(head.as_bytes()).await.unwrap();
        let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x10000));
        let flood = async { while writer.write_all(chunk.as_bytes()).await.is_ok() {} };

        // The gateway hangs up on the rest, so the read may end in an error.
        let mut reply = Vec::new();
        let _ = tokio::join!(flood, reader.read_to_end(&mut reply));

        let reply = String::from_utf8(reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("1048576 bytes"), "{reply}");
    });
}

#[test]
fn arguments_have_sixty_four_levels() {
    let of = |levels: usize| {
        format!(r#"{{"queue":{}1{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1))
    };
    capped(async {
        let served = Served::with(permissive()).await;
        // No input is so deep, but it gets as far as being compared with its declaration.
        assert_refused(&list(&served, of(64)).await, "invalid_value", "`queue`");
        for levels in [65, 500_000] {
            assert_refused(&list(&served, of(levels)).await, "arguments_too_large", "64 levels");
        }
        assert!(!served.desk.was_touched());
    });
}

/// A gateway in front of an application whose `notes` have the route `/notes/{id}`.
struct Notes {
    ann: User,
    _kept: (Gateway, Folder),
}

impl Notes {
    async fn start(notes: Router) -> Self {
        let me = get(async || Json(json!({"id": 7, "name": "ann"})));
        let url = stand_in(notes.route("/me", me)).await;
        let connector = r#"
            whoami = { get = "/me", id = "id", name = "name" }
            entities.note = { url = "/notes/{id}", get = "/notes/{id}", fields.text = "text" }
            tools.read_note = { description = "Reads a note.", read = "note" }
        "#;
        let application = format!("[application]\nconnector = 'connector.toml'\nurl = '{url}'");
        let folder =
            permissive().with("connector.toml", connector).and("countersign.toml", &application);
        folder.replace("countersign.toml", "ticket", "note");
        let gateway = folder.builder().unwrap().open().await.unwrap();
        Self {
            ann: User::add(&gateway, "ann", "credential-of-ann").await,
            _kept: (gateway, folder),
        }
    }

    async fn read(&self, id: &str) -> ToolResult {
        self.ann.call("read_note", json!({"id": id})).await
    }
}

/// Note 1, in a reply of so many `bytes`.
fn note_of(bytes: usize) -> String {
    let start = r#"{"id":1,"text":"Hello","more":""#;
    format!("{start}{}\"}}", "a".repeat(bytes - start.len() - 2))
}

/// A body that gives another `bytes` after each `pause`, for as long as it is read.
fn endless(bytes: usize, pause: Duration) -> Body {
    Body::from_stream(stream::unfold((), move |()| async move {
        sleep(pause).await;
        Some((Ok::<_, std::io::Error>(" ".repeat(bytes)), ()))
    }))
}

#[track_caller]
fn assert_unavailable(result: &ToolResult, words: &str) {
    assert_eq!(result.code(), Some(Code::ApplicationUnavailable), "{}", result.text());
    assert!(result.text().contains(words), "{}", result.text());
}

#[test]
fn a_reply_has_sixteen_mebibytes() {
    let notes = Router::new()
        .route("/notes/1", get(async || note_of(16 << 20)))
        .route("/notes/2", get(async || note_of((16 << 20) + 1)))
        .route("/notes/3", get(async || endless(1 << 20, Duration::ZERO)));
    capped(async {
        let notes = Notes::start(notes).await;
        assert_eq!(notes.read("1").await.data().unwrap()["text"], "Hello");
        assert_unavailable(&notes.read("2").await, "limit of 16777216 bytes");
        assert_unavailable(&notes.read("3").await, "limit of 16777216 bytes");
    });
}

#[test]
#[ignore = "it waits for half a minute"]
fn a_reply_has_thirty_seconds() {
    let late = async || {
        sleep(Duration::from_secs(27)).await;
        note_of(100)
    };
    let notes = Router::new()
        .route("/notes/1", get(late))
        .route("/notes/2", get(std::future::pending::<()>))
        .route("/notes/3", get(async || endless(1, Duration::from_secs(1))));
    capped(async {
        let notes = Notes::start(notes).await;
        let (late, silent, dripping) =
            tokio::join!(notes.read("1"), notes.read("2"), notes.read("3"));
        assert_eq!(late.data().unwrap()["text"], "Hello");
        assert_unavailable(&silent, "limit of 30 seconds");
        assert_unavailable(&dripping, "limit of 30 seconds");
    });
}
