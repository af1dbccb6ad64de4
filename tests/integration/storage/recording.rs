//! Fills a store through a release's own binary, for `tests/releases/record`.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::process::{Remote, SERVE, serve};
use crate::cli::finish;
use crate::postgres::{Engine, texts};
use crate::qqq::stand_in::{RUN, StandIn, at};
use crate::qqq::{CONNECTOR, folder};
use crate::rig::{Folder, eventually};
use crate::state::execute;
use crate::upstream::Reply;

const CONVERSATION: &str = r#"
[conversation]
tools = ["ask_user", "update_plan"]

[budgets]
restocking = { counts = "records", process = "restock", limit = 100, window = "30d" }
spending = { counts = "cost", limit = 1000, window = "30d" }
"#;

pub fn restock(reason: &str) -> Value {
    json!({"process": "restock", "inputs": {"reason": reason}, "ids": ["p1", "p2"]})
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "tests/releases/record runs it"]
async fn record() {
    let [binary, into] =
        ["RECORD_BINARY", "RECORD_INTO"].map(|name| PathBuf::from(std::env::var_os(name).unwrap()));
    let qqq = StandIn::start().await;
    let folder = folder(&qqq.upstream.url, CONNECTOR).on(Engine::Sqlite);
    super::configure(&folder, "public_url = 'http://127.0.0.1:8740'");
    let command = |arguments: &[&str]| {
        let mut command = Command::new(&binary);
        command.args(arguments).current_dir(folder.path()).env_clear().kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    };
    let run = async |line: &str| {
        let words: Vec<_> = line.split(' ').chain(["--state", "state"]).collect();
        let ended = finish(command(&words).spawn().unwrap(), "ann-credential").await;
        assert_eq!(ended.code, 0, "{ended:?}");
        ended.stdout
    };
    // The first release had no conversation tools and no budgets.
    let converses = run("person --help").await.contains("\n  token ");
    if converses {
        folder.append("countersign.toml", CONVERSATION);
    }
    let tokens: Value = run("person add ann --json").await.parse().unwrap();
    run("switch process restock on --tenant acme").await;
    let start = async || {
        let (gateway, url) = serve(command(SERVE)).await;
        let token = |name: &str| tokens[name].as_str().unwrap();
        (gateway, Remote::new(&url, token("assistant_token"), token("person_token")))
    };
    let stall = async |ann: &Remote, card: &str| {
        qqq.upstream.on(&format!("POST {RUN}/step/form"), Reply::Stall);
        qqq.writes();
        ann.confirm(card).await;
        eventually(async || qqq.writes().into_iter().find(|it| it.starts_with("form"))).await;
    };

    // A short lifetime and a crash give the cards that end by themselves.
    folder.append("countersign.toml", "[limits]\ncard_seconds = 10\n");
    let (mut gateway, ann) = start().await;
    let mut paths = vec![ann.propose(restock("expired")).await.unwrap()];
    paths.push(ann.propose(restock("interrupted")).await.unwrap());
    stall(&ann, &paths[1]).await;
    gateway.kill().await.unwrap();
    tokio::time::sleep(Duration::from_secs(31)).await;
    folder.replace("countersign.toml", "card_seconds = 10", "card_seconds = 900");
    qqq.step("form", at("review", json!({"recordCount": 40})));

    let (mut gateway, ann) = start().await;
    for reason in ["halted", "rejected", "refused", "pending"] {
        let card = ann.propose(restock(reason)).await.unwrap();
        match reason {
            "halted" => {
                ann.confirm(&card).await;
                ann.wait_for(&card, "finished").await;
            }
            "rejected" => drop(ann.post(&format!("{card}/reject"), json!({})).await),
            "refused" => {
                qqq.offer(json!({"hasPermission": false}));
                assert_eq!(ann.confirm(&card).await["status"], "refused");
                qqq.offer(json!({}));
            }
            _ => {}
        }
        paths.push(card);
    }
    let halted = paths[2].trim_start_matches("cards/").to_owned();
    let plan = if converses { converse(&ann, &mut paths).await } else { Value::Null };
    let running = ann.propose(restock("running")).await.unwrap();
    stall(&ann, &running).await;
    paths.push(running);

    let mut replies = Map::new();
    for path in paths {
        let reply = ann.get(&path).await;
        assert!(reply.is_object() && reply.get("code").is_none(), "{path}: {reply}");
        replies.insert(path, reply);
    }
    let at = Timestamp::now();
    gateway.kill().await.unwrap();
    let head = run("audit verify --json").await.parse::<Value>().unwrap()["head"].take();
    let recorded = json!({
        "at": at, "address": qqq.upstream.url, "head": head, "halted": halted, "plan": plan,
        "assistant_token": ann.assistant, "person_token": ann.person, "replies": replies,
    });
    folder.write("recorded.json", format!("{recorded:#}\n"));
    keep(&folder, &into).await;
}

/// Leaves two questions, a plan, a batch and a reservation, and gives the plan's id.
async fn converse(ann: &Remote, paths: &mut Vec<String>) -> Value {
    for question in ["Still open?", "Which shelf?"] {
        let asked = ann.call("ask_user", json!({"question": question})).await;
        paths.push(format!("questions/{}", asked["question"].as_str().unwrap()));
    }
    ann.post(&format!("{}/answer", paths.last().unwrap()), json!({"answer": "The top one"})).await;
    let batch = ann.post("batches", json!({"calls": [{"tool": "list_processes"}]})).await;
    paths.push(format!("batches/{}", batch["id"].as_str().unwrap()));
    assert!(ann.post("reservations", json!({"amount": 250})).await["id"].is_string());
    paths.push("budgets".into());
    ann.call("update_plan", plan()).await["plan_id"].take()
}

pub fn plan() -> Value {
    json!({"steps": [{"id": "count", "description": "Count the bolts", "status": "pending"}]})
}

async fn keep(folder: &Folder, into: &Path) {
    std::fs::create_dir_all(into.join("state")).unwrap();
    // The tests open this copy in place of the original, so it must not pass for a restored backup.
    let url = folder.database_url();
    if !texts(&url, "SELECT name FROM pragma_table_info('store') WHERE name = 'table_id'")
        .is_empty()
    {
        execute(folder, "UPDATE store SET table_id = NULL").await;
    }
    let database = into.join("state/countersign.db");
    execute(folder, &format!("PRAGMA page_size = 1024; VACUUM INTO '{}'", database.display()))
        .await;
    for name in super::releases::FILES.iter().filter(|name| !name.ends_with(".db")) {
        std::fs::copy(folder.path().join(name), into.join(name)).unwrap();
    }
}
