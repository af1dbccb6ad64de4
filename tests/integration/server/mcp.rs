//! MCP over Streamable HTTP, in both eras.

use countersign_gateway::INSTRUCTIONS;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Era, Reply, Served, assert_arrives_intact, delicate_edit, send};
use crate::rig::Folder;

async fn ask(served: &Served, era: Era, method: &str, params: Value) -> Reply {
    send(served.mcp(era, method, params).bearer_auth(&served.ann.assistant_token)).await
}

#[rstest]
#[tokio::test]
async fn a_client_is_given_the_instructions_and_the_persons_tools(
    #[values(Era::Handshake, Era::Stateless)] era: Era,
) {
    let served = Served::start().await;
    let (method, params) = era.opening();

    let opened = ask(&served, era, method, params).await;
    let listed = ask(&served, era, "tools/list", json!({})).await.json();

    assert_eq!(opened.json()["result"]["instructions"], INSTRUCTIONS);
    assert!(opened.text.contains(era.version()));
    assert_eq!(listed["result"]["tools"], json!(served.ann.assistant.tools().await.unwrap()));
    let scope = (era == Era::Stateless).then_some("private");
    assert_eq!(listed["result"]["cacheScope"].as_str(), scope);
}

#[rstest]
#[tokio::test]
async fn values_reach_the_application_intact(#[values(Era::Handshake, Era::Stateless)] era: Era) {
    let served = Served::start().await;
    let call = json!({"name": "run_process", "arguments": delicate_edit()});

    let reply = ask(&served, era, "tools/call", call).await.json();

    assert_arrives_intact(&served, &reply["result"]).await;
}

#[rstest]
#[case::an_answer(json!({"queue": "sales"}))]
#[case::a_refusal(json!({"user id": "2"}))]
#[tokio::test]
async fn mcp_rest_and_the_library_give_one_result(#[case] arguments: Value) {
    let served = Served::start().await;
    let expected = json!(served.ann.call("list_tickets", arguments.clone()).await);

    let rest = served.post("/v1/tools/list_tickets").json(&arguments);
    let rest = send(rest.bearer_auth(&served.ann.assistant_token)).await;
    let call = json!({"name": "list_tickets", "arguments": arguments});
    let mcp = ask(&served, Era::Handshake, "tools/call", call).await;

    assert_eq!((rest.status, rest.json()), (200, expected.clone()));
    assert_eq!(mcp.json()["result"], expected);
}

#[rstest]
#[tokio::test]
async fn a_hidden_tool_is_answered_as_a_missing_one(
    #[values(Era::Handshake, Era::Stateless)] era: Era,
) {
    let folder = Folder::standard();
    folder.replace("countersign.toml", r#"["ticket"]"#, "[]");
    let served = Served::with(folder).await;

    let hidden = ask(&served, era, "tools/call", json!({"name": "list_tickets"})).await;
    let missing = ask(&served, era, "tools/call", json!({"name": "list_unicorns"})).await;

    assert_eq!(hidden.json()["error"]["code"], -32602);
    assert_eq!((hidden.status, hidden.text), (missing.status, missing.text));
    assert!(!served.desk.was_touched());
}

#[rstest]
#[case::repeated_key(r#"{"queue":"a","queue":"b"}"#.into(), 400, "invalid_value", json!(7))]
#[case::too_deep("[".repeat(5000) + &"]".repeat(5000), 413, "arguments_too_large", json!(7))]
#[case::too_large(format!(r#"{{"queue":"{}"}}"#, "a".repeat(8 << 20)), 413, "arguments_too_large", Value::Null)]
#[tokio::test]
async fn arguments_that_cannot_be_read_are_refused_by_name(
    #[case] arguments: String,
    #[case] status: u16,
    #[case] code: &str,
    #[case] id: Value,
) {
    let served = Served::start().await;
    let params = json!({"name": "list_tickets", "arguments": "HERE"});
    let body = Era::Handshake.message("tools/call", params.clone()).to_string();
    let request = served.mcp(Era::Handshake, "tools/call", params);

    let request = request.body(body.replace(r#""HERE""#, &arguments));
    let reply = send(request.bearer_auth(&served.ann.assistant_token)).await;

    let answer = reply.json();
    assert_eq!((reply.status, &answer["error"]["data"]["code"]), (status, &json!(code)));
    assert_eq!(answer["id"], id);
    assert!(!served.desk.was_touched());
}

#[tokio::test]
async fn a_tool_list_that_cannot_be_made_is_an_error_and_not_an_empty_list() {
    let served = Served::start().await;
    served.desk.state().down = true;

    let mcp = ask(&served, Era::Stateless, "tools/list", json!({})).await.json();
    let rest = send(served.get("/v1/tools").bearer_auth(&served.ann.assistant_token)).await;

    assert_eq!(mcp["error"]["data"]["code"], "application_unavailable");
    assert_eq!(rest.failure(), "502 application_unavailable");
}

#[rstest]
#[case::answer("list_tickets", json!({}))]
#[case::refusal("list_tickets", json!({"user": "bob"}))]
#[case::unknown("absent", json!({}))]
#[tokio::test]
async fn a_call_is_answered_alike_directly_and_through_the_protocols_library(
    #[values(Era::Handshake, Era::Stateless)] era: Era,
    #[case] name: &str,
    #[case] arguments: serde_json::Value,
) {
    let served = Served::start().await;
    let call = async |params| {
        let request = served.mcp(era, "tools/call", params);
        let reply = send(request.bearer_auth(&served.ann.assistant_token)).await;
        (reply.status, reply.header("content-type").to_owned(), reply.json())
    };
    // A further member makes a request unusual.
    let unusual = json!({"name": name, "arguments": arguments, "inputResponses": {}});

    assert_eq!(call(json!({"name": name, "arguments": arguments})).await, call(unusual).await);
}
