//! `countersign policy test --serve`

use std::io::{self, BufRead, BufReader, Write};
use std::net::Ipv4Addr;

use anyhow::Context;
use countersign_files::utf8_reader;
use countersign_gateway::Server;
use countersign_gateway::harness::{Harness, Scenario, Stage};
use miette::Diagnostic;
use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::exit::Exit;
use crate::{output, signals};

/// Serves until stdin ends. The file's own steps come first, as set-up.
pub async fn run(harness: &Harness, scenario: &Scenario) -> anyhow::Result<Exit> {
    let server = Server::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen")?;
    let mut stage = harness.open(scenario).await?;
    server.link(stage.gateway());
    let set_up = stage.play().await?;
    if !set_up.passed {
        write!(io::stderr(), "{set_up}")?;
        return Ok(Exit::Denied);
    }

    let signalled = signals::stop()?;
    output::json(&greeting(&server, &stage))?;
    let (running, ended) = oneshot::channel::<()>();
    let serving = tokio::spawn(server.serve(stage.gateway().clone(), async { drop(ended.await) }));
    let mut exit = Exit::Fine;
    let taken = tokio::select! {
        taken = take_steps(&mut stage, &mut exit) => taken,
        () = signalled => Ok(()),
    };
    // Finish before stopping the server, which closes the store.
    let last = stage.finish().await;
    drop(running);
    serving.await?.context("the server stopped")?;
    let last = last?;
    if !last.passed {
        write!(io::stderr(), "{last}")?;
        exit = Exit::Denied;
    }
    taken.map(|()| exit)
}

fn greeting(server: &Server, stage: &Stage) -> Value {
    let people = stage.people().map(|(name, tokens)| {
        let (assistant, person) = (tokens.assistant.expose_secret(), tokens.person.expose_secret());
        (name.to_owned(), json!({"assistant_token": assistant, "person_token": person}))
    });
    let url = server.url();
    let url = url.as_str().trim_end_matches('/');
    json!({
        "url": url,
        "mcp_url": format!("{url}/mcp"),
        "cards_url": format!("{}cards", stage.gateway().public_url()),
        "people": Map::from_iter(people),
    })
}

/// Prints one reply per input line. An invalid line does not end the session.
async fn take_steps(stage: &mut Stage, exit: &mut Exit) -> anyhow::Result<()> {
    let mut lines = stdin_lines();
    while let Some(line) = lines.recv().await {
        let line = line.context("cannot read stdin")?;
        let line = line.trim_ascii();
        if line.is_empty() {
            continue;
        }
        let answer = take(stage, line).await;
        let answer = answer.unwrap_or_else(|error| json!({"passed": false, "error": error}));
        if answer["passed"] != true {
            *exit = Exit::Denied;
        }
        output::json(&answer)?;
    }
    Ok(())
}

/// Reading blocks, so it has a thread of its own, which ends with the process.
fn stdin_lines() -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut lines = BufReader::new(utf8_reader(io::stdin())).split(b'\n');
        lines.try_for_each(|line| sender.blocking_send(line)).ok()
    });
    lines
}

async fn take(stage: &mut Stage, line: &[u8]) -> Result<Value, String> {
    let step: Map<String, Value> =
        serde_json::from_slice(line).map_err(|it| format!("a step is one JSON object: {it}"))?;
    let report = stage.step(step.into()).await.map_err(|error| match error.help() {
        Some(help) => format!("{error}; {help}"),
        None => error.to_string(),
    })?;
    let mut answer = json!(report);
    if !report.passed {
        answer["text"] = report.to_string().into();
    }
    Ok(answer)
}
