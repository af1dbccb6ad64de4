//! W3C trace context reaches the application.

use countersign_gateway::Server;
use rstest::rstest;
use serde_json::json;

use super::Notes;
use crate::server::{client, send};

const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

async fn serve(notes: &Notes) -> String {
    let server = Server::bind("127.0.0.1:0").await.unwrap();
    let url = server.url().to_string();
    tokio::spawn(server.serve(notes.gateway.clone(), std::future::pending()));
    url
}

/// The `traceparent` and `tracestate` of the requests received, which must all have the same.
fn context(notes: &Notes) -> [Option<String>; 2] {
    let mut each: Vec<_> = (notes.upstream.take().iter())
        .map(|request| ["traceparent", "tracestate"].map(|name| request.headers.get(name).cloned()))
        .collect();
    each.dedup();
    assert_eq!(each.len(), 1, "{each:?}");
    each.remove(0)
}

#[tokio::test]
async fn a_proposal_over_mcp_and_its_confirmation_each_carry_their_own_context() {
    let notes = Notes::start().await;
    let url = serve(&notes).await;
    let meta = json!({"traceparent": PARENT, "tracestate": "vendor=1"});
    let arguments = json!({"process": "finish", "ids": ["1"]});
    let params = json!({"name": "run_process", "arguments": arguments, "_meta": meta});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let call =
        client().post(format!("{url}mcp")).json(&call).bearer_auth(&notes.ann.assistant_token);
    send(call.header("accept", "application/json, text/event-stream")).await;
    assert_eq!(context(&notes), [Some(PARENT.into()), Some("vendor=1".into())]);

    let (card, later) =
        (&notes.ann.person.cards().await.unwrap()[0], PARENT.replace("0af7", "1111"));
    let confirm = client().post(format!("{url}v1/cards/{}/confirm", card.id));
    let confirm = confirm.json(&json!({"digest": card.digest})).header("traceparent", &later);
    send(confirm.bearer_auth(&notes.ann.person_token)).await;

    assert_eq!(notes.ann.settled(card).await.status.as_str(), "finished");
    assert_eq!(context(&notes), [Some(later), None]);
}

#[rstest]
#[case::later_version(format!("cc{}-more", &PARENT[2..]), Some(PARENT))]
#[case::more_in_this_version(format!("{PARENT}-more"), None)]
#[case::capitals(PARENT.to_uppercase(), None)]
#[case::no_trace(format!("00-{}-b7ad6b7169203331-01", "0".repeat(32)), None)]
#[case::cut(PARENT[..40].to_owned(), None)]
#[tokio::test]
async fn a_malformed_context_is_dropped_as_is_a_state_that_holds_a_token(
    #[case] parent: String,
    #[case] passed_on: Option<&str>,
) {
    let notes = Notes::start().await;
    let token = &notes.ann.assistant_token;
    let call = client().post(format!("{}v1/tools/run_process", serve(&notes).await));
    let call = call.json(&json!({"process": "finish", "ids": ["1"]})).bearer_auth(token);

    send(call.header("traceparent", parent).header("tracestate", format!("a={token}"))).await;

    assert_eq!(context(&notes), [passed_on.map(Into::into), None]);
}
