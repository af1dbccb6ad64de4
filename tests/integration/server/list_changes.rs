//! A connected client is told when its tool list may have changed.

use countersign_core::switch::SwitchKind;
use reqwest::Response;
use rstest::rstest;
use serde_json::json;

use super::{Era, Served, send};
use crate::operating::switches::set;

/// Reads `stream` until it has said `words`.
pub async fn hear(stream: &mut Response, words: &str) {
    let mut heard = String::new();
    while !heard.contains(words) {
        heard += &String::from_utf8_lossy(&stream.chunk().await.unwrap().expect(&heard));
    }
}

#[rstest]
#[tokio::test]
async fn a_switch_or_a_reload_is_announced_until_the_server_stops(
    #[values(Era::Handshake, Era::Stateless)] era: Era,
) {
    let served = Served::start().await;
    let (method, params) = era.opening();
    let opened =
        send(served.mcp(era, method, params).bearer_auth(&served.ann.assistant_token)).await;
    assert!(opened.text.contains(r#""tools":{"listChanged":true}"#), "{opened:?}");
    let listen = || match era {
        Era::Handshake => served.get("/mcp").header("accept", "text/event-stream"),
        Era::Stateless => served.mcp(
            era,
            "subscriptions/listen",
            json!({"notifications": {"toolsListChanged": true}}),
        ),
    };
    assert_eq!(send(listen().bearer_auth(&served.ann.person_token)).await.status, 401);
    let mut stream = listen().bearer_auth(&served.ann.assistant_token).send().await.unwrap();

    set(&served, SwitchKind::Tools, "ticket", None, Some(false)).await;
    hear(&mut stream, "notifications/tools/list_changed").await;
    served.gateway.reload().await.unwrap();
    hear(&mut stream, "notifications/tools/list_changed").await;

    served.stop.send(()).unwrap();
    stream.text().await.expect("the stream is ended, not cut");
    served.task.await.unwrap().unwrap();
}
