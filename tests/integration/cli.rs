//! The `countersign` binary: `person add`, `serve`, exit codes and logs.

use std::process::Stdio;

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use rstest::rstest;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::rig::Folder;
use crate::server::{client, closed_port, send, stand_in};

/// The binary, with `home` as its home and its working folder, and no certificates.
pub fn countersign(home: &Folder, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_countersign"));
    command.args(arguments).current_dir(home.path()).kill_on_drop(true);
    command.env_clear().env("RUST_BACKTRACE", "1");
    command.envs(["HOME", "SSL_CERT_DIR"].map(|name| (name, home.path())));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[derive(Debug)]
pub struct Ended {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn assert_failed(&self, code: i32, words: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (code, ""), "{self:?}");
        assert!(self.stderr.contains(words) && !self.stderr.contains("acktrace"), "{self:?}");
    }
}

/// Gives `child` the rest of its input, and waits for it.
pub async fn finish(mut child: Child, stdin: impl AsRef<[u8]>) -> Ended {
    // It may rightly have ended without reading.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_ref()).await;
    let output = child.wait_with_output().await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ended { code: output.status.code().unwrap(), stdout, stderr }
}

pub const CREDENTIAL: &str = "credential-of-mira";
/// An id that would turn the rest of its line around.
const ID: &str = "7\u{202E}";

const CONNECTOR: &str = r#"
[application]
credential = { header = "Authorization", value = "{credential}" }

[whoami]
get = "/me"
id = "id"
name = "name"
"#;

/// A folder whose configuration names the application at `url`.
fn home_for(url: &str) -> Folder {
    let config = format!("[application]\nconnector = \"connector.toml\"\nurl = \"{url}\"\n");
    Folder::empty().with("countersign.toml", config).with("connector.toml", CONNECTOR)
}

/// With an application that knows [`CREDENTIAL`], and echoes any other in its refusal.
pub async fn home() -> Folder {
    let whoami = async |headers: HeaderMap| match headers["authorization"].to_str().unwrap() {
        CREDENTIAL => (StatusCode::OK, Json(json!({"id": ID, "name": "mira"}))),
        other => {
            let status = if other == "breaks-the-application" { 500 } else { 401 };
            (status.try_into().unwrap(), Json(json!({"message": format!("{other}?\u{1b}[2J")})))
        }
    };
    home_for(&stand_in(Router::new().fallback(whoami)).await)
}

async fn run(home: &Folder, arguments: &str, stdin: &str) -> Ended {
    let arguments: Vec<_> = arguments.split_whitespace().collect();
    finish(countersign(home, &arguments).spawn().unwrap(), stdin).await
}

#[rstest]
#[tokio::test]
async fn a_person_is_added_and_served_until_a_signal(#[values("-TERM", "-INT")] signal: &str) {
    let home = home().await;
    let mut serve = countersign(&home, &["serve", "--port", "0", "--json", "--state", "state"]);
    let mut serve = serve.env("RUST_LOG", "trace").spawn().unwrap();
    let line = BufReader::new(serve.stdout.take().unwrap()).lines().next_line().await.unwrap();
    let addresses: Value = serde_json::from_str(&line.unwrap()).unwrap();
    let url = addresses["url"].as_str().unwrap();
    assert!(url.starts_with("http://127.0.0.1:"));

    let piped = format!("\u{FEFF}{CREDENTIAL}\r\n");
    let added = run(&home, "person add mira --json --state state", &piped).await;
    let tokens: Value = serde_json::from_str(&added.stdout).expect(&added.stderr);
    let [assistant, person] =
        ["assistant_token", "person_token"].map(|it| tokens[it].as_str().unwrap());
    let get = |path: &str, token| send(client().get(format!("{url}{path}")).bearer_auth(token));
    assert_eq!(get("/v1/tools", assistant).await.status, 200);
    assert_eq!(get("/v1/cards", person).await.status, 200);
    assert_eq!(get(&format!("/v1/cards/{person}?token={person}"), person).await.status, 404);
    // rmcp logs the id of a request that fails.
    let id = "\u{1b}[2J\u{202E}\nforged";
    let params = json!({"name": CREDENTIAL, "inputResponses": {}});
    let call = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    let call = client().post(format!("{url}/mcp")).json(&call).bearer_auth(assistant);
    assert_eq!(
        send(call.header("accept", "application/json, text/event-stream")).await.status,
        200
    );

    let kill = format!("kill {signal} {}", serve.id().unwrap());
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    let Ended { code, stderr: log, .. } = finish(serve, "").await;

    assert_eq!(code, 0, "{log}");
    assert!(log.contains("route=/v1/cards/{id} status=404"), "{log}");
    assert!(log.contains("⟨U+001B⟩[2J⟨U+202E⟩⟨U+000A⟩forged"), "{log}");
    assert!(!log.contains(['\u{1b}', '\u{202E}']), "{log}");
    for secret in [CREDENTIAL, assistant, person] {
        assert!(!log.contains(secret) && !home.state_holds(secret), "{log}");
    }
}

#[tokio::test]
async fn people_are_listed_rotated_removed_and_restored() {
    let home = home().await;
    let said = async |arguments| {
        let ended = run(&home, arguments, CREDENTIAL).await;
        assert_eq!(ended.code, 0, "{ended:?}");
        ended.stdout
    };
    let added = said("person add mira").await;

    let listed = said("person list").await;
    assert!(
        listed.contains("mira  7⟨U+202E⟩  connected") && listed.contains("default (interactive)"),
        "{listed}"
    );
    let rotated: Value = serde_json::from_str(&said("person rotate mira --json").await).unwrap();
    for token in [&rotated["assistant_tokens"]["default"], &rotated["person_token"]] {
        assert!(!added.contains(token.as_str().unwrap()));
    }
    assert!(said("person remove mira").await.contains("closed 0 cards"));
    let listed: Value = serde_json::from_str(&said("person list --json").await).unwrap();
    assert_eq!([&listed["people"][0]["id"], &listed["people"][0]["standing"]], [ID, "removed"]);
    for verb in ["person remove mira", "person rotate mira", "person restore mira"] {
        run(&home, verb, "").await.assert_failed(2, "`countersign person list` shows");
    }
    said("person restore 7\u{202E}").await;
    assert!(said("person list").await.starts_with("Nobody"));
}

#[tokio::test]
async fn an_application_that_cannot_be_reached_is_named() {
    let (_socket, url) = closed_port();

    run(&home_for(&url), "person add mira", CREDENTIAL).await.assert_failed(3, &url);
}

#[tokio::test]
async fn a_newcomer_is_told_the_next_step() {
    let home = home().await;
    let add = countersign(&home, &["person", "add", "mira", "--state", "my state"]).spawn();

    let added = finish(add.unwrap(), CREDENTIAL).await;

    assert_eq!((added.code, added.stderr.as_str()), (0, ""));
    for words in ["is 7⟨U+202E⟩.", "countersign serve --state 'my state'", "127.0.0.1:8740/mcp"]
    {
        assert!(added.stdout.contains(words), "{}", added.stdout);
    }
}

#[rstest]
#[case::no_verb("", "", 2, "Usage")]
#[case::unknown_option("serve --prot 1", "", 2, "--port")]
#[case::two_transports("serve --stdio --port 1", "", 2, "cannot be used with")]
#[case::no_configuration("serve --config absent.toml", "", 2, "absent.toml")]
#[case::state_is_a_file("person add mira --state connector.toml", CREDENTIAL, 2, "connector.toml")]
#[case::no_token("person add mira", "\n", 2, "stdin is empty")]
#[case::two_lines("person add mira", "mira\nsecret-of-nobody", 2, "on one line")]
#[case::wrong_token("person add mira", "secret-of-nobody", 1, "credential")]
#[case::broken_application("person add mira", "breaks-the-application", 3, "application")]
#[tokio::test]
async fn each_failure_has_its_exit_code_and_its_cause(
    #[case] arguments: &str,
    #[case] stdin: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let ended = run(&home().await, arguments, stdin).await;

    ended.assert_failed(code, words);
    for unwanted in ["secret-of-nobody", "breaks-the-application", "\u{1b}"] {
        assert!(!ended.stderr.contains(unwanted), "{ended:?}");
    }
}

#[tokio::test]
async fn an_application_that_cannot_be_reached_exits_with_three() {
    let (_held, url) = closed_port();
    run(&home_for(&url), "person add mira", CREDENTIAL).await.assert_failed(3, "reached");
}

#[tokio::test]
async fn a_mistake_in_the_configuration_stops_the_start_at_its_line() {
    let home = home().await.and("countersign.toml", "[limits]\ncard_record = 5");
    let ended = run(&home, "serve --port 0", "").await;
    ended.assert_failed(2, "countersign.toml:6");
    assert!(ended.stderr.contains("did you mean `card_records`?"), "{ended:?}");
}

#[tokio::test]
async fn a_port_that_is_taken_is_named() {
    let taken = stand_in(Router::new()).await;
    let (_, port) = taken.rsplit_once(':').unwrap();
    let ended = run(&home().await, &format!("serve --port {port}"), "").await;
    ended.assert_failed(2, &format!("cannot listen on 127.0.0.1, port {port}"));
}

#[tokio::test]
async fn a_json_log_has_one_inert_object_a_line_with_its_trace() {
    let home = home().await;
    let mut serve = countersign(&home, &["serve", "--port", "0", "--json", "--log-format", "json"]);
    let mut serve = serve.env("RUST_LOG", "debug").spawn().unwrap();
    let line = BufReader::new(serve.stdout.take().unwrap()).lines().next_line().await.unwrap();
    let url = serde_json::from_str::<Value>(&line.unwrap()).unwrap()["url"].take();
    let added = run(&home, "person add mira --json", CREDENTIAL).await;
    let token = serde_json::from_str::<Value>(&added.stdout).unwrap()["assistant_token"].take();
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let tools = client().get(format!("{}/v1/tools", url.as_str().unwrap()));
    let tools = tools.header("traceparent", format!("00-{trace}-b7ad6b7169203331-01"));
    send(tools.bearer_auth(token.as_str().unwrap())).await;

    serve.start_kill().unwrap();
    let log = String::from_utf8(serve.wait_with_output().await.unwrap().stderr).unwrap();

    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|it| it["person"] == ID && it["span"]["trace_id"] == trace), "{log}");
    assert!(lines.iter().any(|it| it["status"] == 200 && it["trace_id"] == trace), "{log}");
    assert!(!log.contains('\u{202E}'), "{log}");
}

#[rstest]
#[tokio::test]
async fn completions_know_each_verbs_options(#[values("bash", "zsh", "fish")] shell: &str) {
    let printed = run(&Folder::empty(), &format!("completions {shell}"), "").await;
    assert!(printed.code == 0 && printed.stdout.contains("log-format"), "{}", printed.stderr);
}
