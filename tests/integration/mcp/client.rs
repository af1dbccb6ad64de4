//! The MCP client, against the mock: the protocol, pins, faults, and sending once.

use std::num::NonZeroUsize;

use countersign_core::digest::Digest;
use countersign_core::limits::Limits;
use countersign_mcp_client::CallError::{NotSent, Sent};
use countersign_mcp_client::{
    Call, CallError, Endpoint, Failure, Options, Program, Reply, Servers, Target,
};
use reqwest::header::AUTHORIZATION;
use rstest::rstest;
use secrecy::SecretString;
use serde_json::{Value, json};

use self::Via::{Http, Stdio};
use super::mock::{Mock, structured, text, tool};
use crate::rig::eventually;

#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    Stdio,
    Http,
}

pub fn program(mock: &Mock) -> Program {
    Program {
        command: mock.command(),
        directory: mock.folder().into(),
        credential_variable: Some("MOCK_TOKEN".into()),
        write: vec![mock.folder().into()],
        ..Program::default()
    }
}

pub fn options() -> Options {
    Options { allow_unconfined: true, ..Options::default() }
}

fn limited(mock: &Mock, via: Via, options: &Options, limits: &str) -> Servers {
    let target = match via {
        Stdio => Target::Child(program(mock)),
        Http => Target::Http(Endpoint {
            server: mock.serve().into(),
            credential_header: AUTHORIZATION,
            credential_prefix: "Bearer ".into(),
        }),
    };
    Servers::new(target, options, &toml::from_str::<Limits>(limits).unwrap()).unwrap()
}

fn servers(mock: &Mock, via: Via) -> Servers {
    limited(mock, via, &options(), "reply_bytes = 1000000")
}

/// A mock whose tool `act` takes `steps`, and whose tool `echo` returns its arguments.
pub fn acting(era: &str, steps: Value) -> Mock {
    Mock::new(json!({"era": era, "tools": [tool("act"), tool("echo")], "replies": {"act": steps}}))
}

fn call<'a>(name: &'a str, arguments: &Value, is_write: bool) -> Call<'a> {
    let arguments = arguments.as_object().unwrap().clone();
    Call { tool: name, pin: Digest::of_json(&tool(name)), arguments, is_write }
}

pub async fn write(
    servers: &Servers,
    person: &str,
    name: &str,
    arguments: Value,
) -> Result<Reply, CallError> {
    servers.call(Some(&SecretString::from(person)), call(name, &arguments, true)).await
}

fn sent(outcome: Result<Reply, CallError>) -> Failure {
    let Err(Sent(failure)) = outcome else { panic!("{outcome:?}") };
    failure
}

fn not_sent(outcome: Result<Reply, CallError>) -> Failure {
    let Err(NotSent(failure)) = outcome else { panic!("{outcome:?}") };
    failure
}

fn count(mock: &Mock, method: &str) -> usize {
    mock.received().iter().filter(|message| message["method"] == method).count()
}

#[rstest]
#[tokio::test]
async fn a_call_arrives_exactly_with_its_own_credential(
    #[values(Stdio, Http)] via: Via,
    #[values("old", "new", "fragile")] era: &str,
) {
    let mock = acting(era, text("Done."));
    mock.set("page", json!(1));
    let servers = servers(&mock, via);
    let arguments = json!({"path": "a\nb", "ratio": 0.5, "none": null});
    let echoed = write(&servers, "ada", "echo", arguments.clone()).await.unwrap();
    assert_eq!((echoed.is_error, echoed.structured), (false, Some(arguments)));
    let reply = write(&servers, "ben", "act", json!({})).await.unwrap();
    assert_eq!(reply.content, [json!({"type": "text", "text": "Done."})]);
    write(&servers, "ada", "act", json!({})).await.unwrap();

    let calls = mock.calls();
    let prefix = if via == Http { "Bearer " } else { "" };
    let credentials: Vec<_> = calls.iter().map(|it| it["credential"].as_str().unwrap()).collect();
    assert_eq!(credentials, ["ada", "ben", "ada"].map(|name| format!("{prefix}{name}")));
    assert_eq!(count(&mock, "server/discover"), 2);
    assert_eq!(count(&mock, "initialize"), if era == "new" { 0 } else { 2 });
    assert_eq!(calls[0]["pid"] == calls[1]["pid"], via == Http);
}

#[rstest]
#[tokio::test]
async fn a_result_keeps_its_numbers_and_unknown_content(#[values(Stdio, Http)] via: Via) {
    let numbers = r#"{"price":19.90,"id":123456789012345678901234567890}"#;
    let raw = |content: &str| {
        let result =
            format!(r#"{{"content":{content},"isError":true,"structuredContent":{numbers}}}"#);
        json!({"raw": format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{result}}}"#)})
    };
    let mock = acting("old", json!([raw("[]"), raw(r#"[{"type":"hologram"}]"#)]));
    let servers = servers(&mock, via);
    for content in [vec![], vec![json!({"type": "hologram"})]] {
        let reply = write(&servers, "ada", "act", json!({})).await.unwrap();
        assert_eq!((reply.is_error, reply.content), (true, content));
        assert_eq!(reply.structured.unwrap().to_string(), numbers);
    }
}

#[rstest]
#[tokio::test]
async fn a_write_is_not_sent_to_a_tool_that_changed_unannounced(
    #[values(Stdio, Http)] via: Via,
    #[values("old", "new")] era: &str,
) {
    let mock = acting(era, structured(json!({})));
    let servers = servers(&mock, via);
    write(&servers, "ada", "act", json!({})).await.unwrap();
    let mut changed = tool("act");
    changed["description"] = json!("Also mails it.");
    for (tools, failure) in [
        (json!([changed]), Failure::ToolChanged),
        (json!([tool("act"), changed]), Failure::ToolChanged),
        (json!([tool("echo")]), Failure::ToolMissing),
    ] {
        mock.set("tools", tools);
        assert_eq!(not_sent(write(&servers, "ada", "act", json!({})).await), failure);
    }
    assert_eq!(mock.calls().len(), 1);
}

#[rstest]
#[tokio::test]
async fn a_read_notices_an_announced_change(#[values(Stdio, Http)] via: Via) {
    let mut step = text("Done.");
    step["before"] = json!([{"method": "notifications/tools/list_changed"}]);
    step["then"] = json!({"tools": []});
    let mock = acting("old", step);
    let servers = servers(&mock, via);
    servers.call(None, call("act", &json!({}), false)).await.unwrap();
    let outcome = servers.call(None, call("act", &json!({}), false)).await;
    assert_eq!(not_sent(outcome), Failure::ToolMissing);
    assert_eq!(mock.calls()[0]["credential"], Value::Null);
}

#[tokio::test]
async fn a_list_without_end_is_given_up() {
    let mock = acting("old", text("Done."));
    mock.set("page", json!(0));
    assert_eq!(servers(&mock, Stdio).tools(None).await.unwrap_err(), Failure::TooLarge);
}

const NOTICE: &str = "{\"jsonrpc\":\"2.0\",\"method\":\"n\"}\n";

fn asks_for_input() -> Value {
    json!({"result": {"resultType": "input_required", "requestState": "again"}})
}

fn rpc_error() -> Failure {
    Failure::Rpc { code: -32000, message: "No.".into() }
}

#[rstest]
#[case(Stdio, "old", json!({"do": "exit"}), "", Failure::Closed)]
#[case(Stdio, "old", json!({"do": "garbage"}), "", Failure::Garbled)]
#[case(Stdio, "old", json!({"do": "flood"}), "x", Failure::TooLarge)]
#[case(Stdio, "old", json!({"do": "flood"}), "log\n", Failure::TooLarge)]
#[case(Stdio, "old", json!({"do": "flood"}), NOTICE, Failure::TooLarge)]
#[case(Stdio, "old", json!({"result": {"content": "text"}}), "", Failure::Garbled)]
#[case(Stdio, "old", json!({"error": {"code": -32000, "message": "No."}}), "", rpc_error())]
#[case(Stdio, "new", asks_for_input(), "", Failure::InputRequired)]
#[case(Http, "new", json!({"raw": r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No."}}"#}), "", Failure::Garbled)]
#[case(Http, "new", json!({"do": "flood"}), "x", Failure::TooLarge)]
#[case(Http, "new", json!({"raw": "<html>"}), "", Failure::Garbled)]
#[case(Http, "old", json!({"do": "flood"}), "x", Failure::Closed)]
#[case(Http, "old", json!({"do": "exit"}), "", Failure::Closed)]
#[case(Http, "old", json!({"status": 307}), "", Failure::Status(307))]
#[case(Http, "old", json!({"status": 404}), "", Failure::Status(404))]
#[case(Http, "old", json!({"status": 503}), "", Failure::Status(503))]
#[tokio::test]
async fn a_fault_fails_one_call_which_is_not_sent_again(
    #[case] via: Via,
    #[case] era: &str,
    #[case] step: Value,
    #[case] flood: &str,
    #[case] failure: Failure,
) {
    let mock = acting(era, step);
    let servers = servers(&mock, via);
    assert_eq!(sent(write(&servers, "ada", "act", json!({"text": flood})).await), failure);
    write(&servers, "ada", "echo", json!({})).await.unwrap();
    let names: Vec<_> = mock.calls().iter().map(|call| call["name"].clone()).collect();
    assert_eq!(names, ["act", "echo"]);
}

#[rstest]
#[tokio::test]
async fn a_hang_holds_up_nobody_else_and_its_connection_is_replaced(
    #[values(Stdio, Http)] via: Via,
) {
    let mock = acting("old", json!({"do": "hang"}));
    let servers = limited(&mock, via, &options(), "reply_seconds = 6");
    let other = async {
        eventually(async || mock.calls().pop()).await;
        write(&servers, "ben", "echo", json!({})).await
    };
    let (hung, other) = tokio::join!(write(&servers, "ada", "act", json!({})), other);
    assert_eq!(sent(hung), Failure::TimedOut);
    other.unwrap();
    write(&servers, "ada", "echo", json!({})).await.unwrap();
    assert_eq!((count(&mock, "initialize"), mock.calls().len()), (3, 3));
}

#[tokio::test]
async fn a_banner_and_a_loud_stderr_do_no_harm() {
    let mock = acting("old", json!({"do": "shout", "before": ["Listening\n", "{\"level\":30}\n"]}));
    assert!(!write(&servers(&mock, Stdio), "ada", "act", json!({})).await.unwrap().is_error);
}

#[rstest]
#[tokio::test]
async fn a_server_gets_no_sampling_roots_or_elicitation(#[values(Stdio, Http)] via: Via) {
    let form = json!({"message": "?", "requestedSchema": {"type": "object", "properties": {}}});
    let asks = json!([
        {"id": "a", "method": "roots/list"},
        {"id": "b", "method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 1}},
        {"id": "c", "method": "elicitation/create", "params": form},
    ]);
    let mock = acting("old", json!({"do": "wait", "before": asks}));
    let servers = servers(&mock, via);
    let answers = eventually(async || {
        let answers = mock.received().into_iter().filter(|it| it.get("method").is_none());
        Some(Vec::from_iter(answers)).filter(|answers| answers.len() == 3)
    });
    let answers = tokio::select! {
        answers = answers => answers,
        outcome = write(&servers, "ada", "act", json!({})) => panic!("{outcome:?}"),
    };
    assert!(answers.iter().all(|answer| answer["error"]["code"] == -32601), "{answers:?}");
    let hello = mock.received().into_iter().find(|it| it["method"] == "initialize").unwrap();
    assert_eq!(hello["params"]["capabilities"], json!({}));
}

#[tokio::test]
async fn a_forgotten_session_is_replaced_before_a_write_and_ended_afterwards() {
    let mock = acting("old", text("Done."));
    let servers = servers(&mock, Http);
    write(&servers, "ada", "echo", json!({})).await.unwrap();
    mock.set("session", json!("second"));
    write(&servers, "ada", "act", json!({})).await.unwrap();
    assert_eq!((count(&mock, "initialize"), mock.calls().len()), (2, 2));
    drop(servers);
    eventually(async || (count(&mock, "DELETE") == 2).then_some(())).await;
}

#[tokio::test]
async fn a_call_that_cannot_leave_says_so() {
    let mock = acting("old", text("Done."));
    let servers = servers(&mock, Http);
    let failure = async |person| not_sent(write(&servers, person, "act", json!({})).await);
    assert_eq!(failure("a\nb").await, Failure::UnusableCredential);
    mock.set("status", json!(401));
    assert_eq!(failure("ada").await, Failure::Status(401));
    mock.stop();
    assert_eq!(failure("ada").await, Failure::Unreachable);

    let command = ["/bin/sh", "-c", "exit 3"].map(String::from).into();
    let target = Target::Child(Program { command, ..Program::default() });
    let servers = Servers::new(target, &options(), &Limits::default()).unwrap();
    assert_eq!(not_sent(write(&servers, "ada", "act", json!({})).await), Failure::NotStarted);
    assert_eq!(
        not_sent(write(&servers, "a\0b", "act", json!({})).await),
        Failure::UnusableCredential
    );
}

#[tokio::test]
async fn calls_at_one_time_share_a_child_and_others_wait_for_room() {
    let mock = acting("old", json!({"do": "wait"}));
    let one = Options { max_connections: NonZeroUsize::MIN, ..options() };
    let servers = limited(&mock, Stdio, &one, "");
    let late = async {
        eventually(async || (mock.calls().len() == 2).then_some(())).await;
        let release = async { std::fs::write(mock.folder().join("go"), "").unwrap() };
        tokio::join!(biased; write(&servers, "ben", "echo", json!({})), release).0
    };
    let act = || write(&servers, "ada", "act", json!({}));
    let (first, second, late) = tokio::join!(act(), act(), late);
    assert!(first.is_ok() && second.is_ok() && late.is_ok(), "{first:?} {second:?} {late:?}");
    let mut turns: Vec<_> = mock.received().iter().map(|it| it["pid"].clone()).collect();
    turns.dedup();
    assert_eq!(turns.len(), 2);
    let first_child = std::path::PathBuf::from(format!("/proc/{}", turns[0]));
    assert!(!first_child.exists());
}
