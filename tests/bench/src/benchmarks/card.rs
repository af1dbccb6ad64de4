//! A card's whole cycle over REST: proposed, read, confirmed, written, verified and seen finished.

use std::collections::HashSet;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::measure::interleave;
use crate::programs::{Server, free_port, named_by, output};
use crate::report::Report;
use crate::site::{self, Http, Site};

const ROUNDS: usize = 51;
/// The user `nobody`.
const NOBODY: u32 = 65534;

pub fn run_sqlite(report: &mut Report) -> anyhow::Result<()> {
    cycle(report, "card_cycle_sqlite", "A card's cycle on SQLite", "")
}

pub fn run_postgres(report: &mut Report) -> anyhow::Result<()> {
    let (programs, folder, port) = (named_by("POSTGRES_BIN")?, tempfile::tempdir()?, free_port()?);
    // PostgreSQL does not run as root.
    let is_root = folder.path().metadata()?.uid() == 0;
    if is_root {
        chown(&folder, Some(NOBODY), Some(NOBODY))?;
    }
    let program = |name: &str| {
        let mut command = Command::new(programs.join(name));
        command.current_dir(&folder).env("PGDATA", folder.path().join("data"));
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    output(program("initdb").args(["--username=bench", "--auth=trust", "--encoding=UTF8"]))?;
    let address = ["-h", "127.0.0.1", "-p", &port.to_string()];
    let quiet = ["-k", "", "-c", "log_min_messages=panic"];
    let mut server = Server::start(program("postgres").args(address).args(quiet), port)?;
    server.wait_for(|| output(program("pg_isready").args(address).arg("--username=bench")))?;

    let database = format!("database = 'postgres://bench@127.0.0.1:{port}/postgres'");
    cycle(report, "card_cycle_postgres", "A card's cycle on PostgreSQL", &database)
}

fn cycle(
    report: &mut Report,
    key: &'static str,
    name: &'static str,
    database: &str,
) -> anyhow::Result<()> {
    let (http, closed) = (Http::new()?, Closed::default());
    let listener = http.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let url = format!("http://{}", listener.local_addr()?);
    http.runtime.spawn(axum::serve(listener, application(closed.clone())).into_future());
    let site = Site::new(&url, database)?;
    let gateway = site.serve(&http)?;

    let post = |path: &str, token: &str, body: Value| {
        http.json(http.client.post(gateway.url(path)).bearer_auth(token).json(&body))
    };
    let mut number = 0;
    let mut close_a_task = || {
        number += 1;
        let proposal = json!({"process": "close_tasks", "ids": [format!("acme/web#{number}")]});
        let result = post("/v1/tools/run_process", &site.assistant_token, proposal)?;
        let head = result["content"][0]["text"].as_str().and_then(|text| text.lines().next());
        let head: Value = serde_json::from_str(head.unwrap_or_default())?;
        let id = head["card"].as_str().with_context(|| format!("no card in {result}"))?;

        let path = format!("/v1/cards/{id}");
        let read =
            || http.json(http.client.get(gateway.url(&path)).bearer_auth(&site.person_token));
        let consent = json!({"digest": read()?["digest"]});
        let mut card = post(&format!("{path}/confirm"), &site.person_token, consent)?;
        while card["status"] == "running" {
            std::thread::sleep(Duration::from_micros(200));
            card = read()?;
        }
        ensure!(card["status"] == "finished" && closed.holds(number), "the card ended as {card}");
        Ok(())
    };
    let [cycles] = interleave(ROUNDS, 1, [(name, &mut close_a_task)])?;
    report.figure(key, &cycles);
    Ok(())
}

/// The numbers of the issues that have been closed.
#[derive(Clone, Default)]
struct Closed(Arc<Mutex<HashSet<u64>>>);

impl Closed {
    fn holds(&self, number: u64) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(&number)
    }
}

/// Every issue exists, and is open until it is changed.
fn application(closed: Closed) -> Router {
    let read = async |State(closed): State<Closed>, Path(number)| {
        Json(site::issue(number, if closed.holds(number) { "closed" } else { "open" }))
    };
    let close = async |State(Closed(closed)), Path(number), _: Json<Value>| {
        closed.lock().unwrap_or_else(PoisonError::into_inner).insert(number);
        (StatusCode::CREATED, Json(site::issue(number, "closed")))
    };
    Router::new()
        .route("/api/v1/user", get(async || Json(site::user())))
        .route("/api/v1/repos/acme/web/issues/{number}", get(read).patch(close))
        .with_state(closed)
}
