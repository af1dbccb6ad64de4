//! Whether a gateway stays as it was: its memory after many calls, and its speed on a full store.

use std::ops::Range;
use std::thread;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};

use super::conversation::Talking;
use super::gateway::{application, tool_call};
use crate::measure::{Series, Unit, interleave, take_turns};
use crate::programs::Server;
use crate::report::{Report, Target};
use crate::site::{Http, Site};

const CLIENTS: usize = 8;

/// Copies of a real read's entry and evidence, and of a real card. Nothing ever opens a copy.
const FILL: &str = "
    CREATE TEMP TABLE n AS WITH RECURSIVE n (i) AS
        (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000) SELECT i FROM n;
    CREATE TEMP TABLE last AS SELECT * FROM audit JOIN audit_evidence USING (seq)
        ORDER BY seq DESC LIMIT 1;
    INSERT INTO audit SELECT audit_seq + i, entry, hash FROM n, last, store;
    INSERT INTO audit_evidence SELECT audit_seq + i, evidence FROM n, last, store;
    UPDATE store SET audit_seq = audit_seq + 1000000;
    INSERT INTO cards (id, person, status, fingerprint, proposal, created_at, expires_at, decided_at, run)
        SELECT lower(hex(randomblob(16))), person, status, hex(randomblob(32)), proposal,
               created_at - i, expires_at - i, decided_at - i, hex(randomblob(16))
        FROM n, (SELECT * FROM cards LIMIT 1) WHERE i <= 100000";

pub fn run_memory(report: &mut Report) -> anyhow::Result<()> {
    let (http, folder) = (Http::new()?, tempfile::tempdir()?);
    let application = application(folder.path())?;
    let gateway = Talking::start(&application, 50, &http)?;
    let client = Client { http: &http, server: &gateway.server, site: &gateway.site };
    let memory_after = |name, calls: Range<usize>| {
        thread::scope(|scope| {
            let share = |first| calls.clone().skip(first).step_by(CLIENTS);
            let start = |first| {
                let mut share = share(first);
                scope.spawn(move || share.try_for_each(|number| client.one_of_a_mix(number)))
            };
            let clients: Vec<_> = (0..CLIENTS).map(start).collect();
            clients.into_iter().try_for_each(|it| it.join().ok().context("a client panicked")?)
        })?;
        anyhow::Ok(Series::of_bytes(name, [gateway.server.memory()?]))
    };
    let early = memory_after("After 20,000 calls", 0..20_000)?;
    let late = memory_after("After 200,000 calls", 20_000..200_000)?;
    report.ratio("memory_200000_over_20000", &late, &early, Target::AtMost(1.1));
    Ok(())
}

pub fn run_full_store(report: &mut Report) -> anyhow::Result<()> {
    let (http, folder) = (Http::new()?, tempfile::tempdir()?);
    let application = application(folder.path())?;
    let sites = [Site::new(&application.url(""), "")?, Site::new(&application.url(""), "")?];
    fill(&sites[0], &http)?;
    let servers = [sites[0].serve(&http)?, sites[1].serve(&http)?];

    let [full, empty] = take_turns(9, |turn| {
        let read = tool_call(&servers[turn], Some(&sites[turn].assistant_token));
        Ok(read.repeat(1, 1)?.median_micros)
    })?;
    let [full, empty] = [("A read, on the full store", full), ("A read, on a new one", empty)]
        .map(|(name, micros)| Series::new(name, Unit::Micros, micros));
    report.ratio("read_full_over_empty", &full, &empty, Target::AtMost(1.2));

    let clients = [0, 1].map(|n| Client { http: &http, server: &servers[n], site: &sites[n] });
    let [full, empty] = interleave(
        201,
        1,
        [
            ("A card made and rejected, on the full store", &mut || {
                clients[0].propose_and_reject()
            }),
            ("A card made and rejected, on a new one", &mut || clients[1].propose_and_reject()),
        ],
    )?;
    report.ratio("card_full_over_empty", &full, &empty, Target::AtMost(1.2));
    Ok(())
}

fn fill(site: &Site, http: &Http) -> anyhow::Result<()> {
    let server = site.serve(http)?;
    let client = Client { http, server: &server, site };
    client.propose_and_reject()?;
    client.call("list_tasks", json!({}), "ok")?;
    drop(server);
    http.runtime.block_on(async {
        let url = format!("sqlite:{}", site.database().display());
        let mut database = SqliteConnection::connect(&url).await?;
        sqlx::raw_sql(FILL).execute(&mut database).await?;
        let count = "SELECT (SELECT COUNT(*) FROM audit_evidence), (SELECT COUNT(*) FROM cards)";
        let (entries, cards): (i64, i64) = sqlx::query_as(count).fetch_one(&mut database).await?;
        ensure!(entries > 1_000_000 && cards > 100_000, "{entries} entries and {cards} cards");
        Ok(database.close().await?)
    })
}

#[derive(Clone, Copy)]
struct Client<'a> {
    http: &'a Http,
    server: &'a Server,
    site: &'a Site,
}

impl Client<'_> {
    /// No two of one kind have the same arguments, so that a cache without a bound would show.
    fn one_of_a_mix(self, number: usize) -> anyhow::Result<()> {
        let (token, words) = (&self.site.assistant_token, format!("refund {number}"));
        match number % 100 {
            0 => return self.propose_and_reject(),
            1 => self.call(
                "update_plan",
                json!({"steps": [{"id": "a", "description": words}]}),
                "ok",
            ),
            2..10 => self.call("search_resources", json!({"query": words}), "ok"),
            10..20 => self.call(&format!("tool_{number}"), json!({}), "refused"),
            20..30 => self.call("list_tasks", json!({words: 1}), "refused"),
            30..35 => self.call("list_processes", json!({"query": words}), "ok"),
            35..40 => self
                .http
                .json(self.http.client.get(self.server.url("/v1/tools")).bearer_auth(token)),
            40..70 => self.http.json(tool_call(self.server, Some(token)).once(&self.http.client)),
            _ => self.call("list_tasks", json!({"query": words}), "ok"),
        }
        .map(drop)
    }

    fn propose_and_reject(self) -> anyhow::Result<()> {
        let proposal = json!({"process": "close_tasks", "ids": ["acme/web#1"]});
        let head = self.call("run_process", proposal, "awaiting_confirmation")?;
        let path = format!("/v1/cards/{}/reject", head["card"].as_str().unwrap_or_default());
        let reject = self.http.client.post(self.server.url(&path));
        self.http.json(reject.bearer_auth(&self.site.person_token)).map(drop)
    }

    /// The first line of a result that must have this `status`.
    fn call(self, tool: &str, arguments: Value, status: &str) -> anyhow::Result<Value> {
        let request = self.http.client.post(self.server.url(&format!("/v1/tools/{tool}")));
        let result =
            self.http.json(request.bearer_auth(&self.site.assistant_token).json(&arguments))?;
        let head = result["content"][0]["text"].as_str().and_then(|text| text.lines().next());
        let head: Value = serde_json::from_str(head.unwrap_or_default())?;
        ensure!(head["status"] == status, "{tool} answered {result}");
        Ok(head)
    }
}
