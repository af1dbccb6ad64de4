//! What budgets add to a read, and how a search and the check of a plan grow.

use std::fs;

use anyhow::ensure;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::gateway::{application, tool_call};
use crate::measure::interleave;
use crate::programs::Server;
use crate::report::{Report, Target};
use crate::site::{self, Http, Site};

/// 10,000 log 10,000 over 1,000 log 1,000.
const N_LOG_N: Target = Target::AtMost(13.3);

/// Short turns, since the difference is smaller than a machine drifts in a second.
const ROUNDS: usize = 401;
const CALLS: usize = 20;

const BUDGETS: &str = "\
budgets.calls = { counts = 'calls', limit = 1_000_000_000, window = '300d' }
budgets.evidence = { counts = 'evidence_bytes', limit = 1_000_000_000_000, window = '300d' }";

pub fn run_budgets(report: &mut Report) -> anyhow::Result<()> {
    let (http, folder) = (Http::new()?, tempfile::tempdir()?);
    let application = application(folder.path())?;
    let sites = [Site::new(&application.url(""), BUDGETS)?, Site::new(&application.url(""), "")?];
    let servers = [sites[0].serve(&http)?, sites[1].serve(&http)?];
    let calls = [0, 1].map(|n| tool_call(&servers[n], Some(&sites[n].assistant_token)));
    let read = |n: usize| {
        (0..CALLS).try_for_each(|_| {
            let reply = http.text(calls[n].once(&http.client))?;
            ensure!(reply.contains(&calls[n].expected), "the gateway answered {reply}");
            Ok(())
        })
    };
    let [with, without] = interleave(
        ROUNDS,
        CALLS,
        [("With two budgets", &mut || read(0)), ("With none", &mut || read(1))],
    )?;

    let budgets = http.client.get(servers[0].url("/v1/budgets"));
    let calls = http.json(budgets.bearer_auth(&sites[0].assistant_token))?["budgets"][0].take();
    let left = 1_000_000_000 - (ROUNDS * CALLS) as u64;
    ensure!(calls["remaining"].as_u64().is_some_and(|it| it <= left), "the budget is {calls}");
    report.ratio("read_with_budgets_over_without", &with, &without, Target::AtMost(1.15));
    Ok(())
}

pub fn run_search(report: &mut Report) -> anyhow::Result<()> {
    let (http, folder) = (Http::new()?, tempfile::tempdir()?);
    let application = application(folder.path())?;
    let [few, many] = [1_000, 10_000].map(|count| Talking::start(&application, count, &http));
    let (few, many) = (few?, many?);
    let [small, large] = interleave(
        21,
        1,
        [("1,000 documents", &mut || few.search()), ("10,000 documents", &mut || many.search())],
    )?;
    report.ratio("search_10000_over_1000", &large, &small, N_LOG_N);

    let after_an_edit = |it: &Talking| {
        let edited = it.documents.path().join("0.md");
        fs::write(&edited, fs::read_to_string(&edited)? + " more")?;
        it.search()
    };
    let [small, large] = interleave(
        5,
        1,
        [
            ("1,000, indexed anew", &mut || after_an_edit(&few)),
            ("10,000, indexed anew", &mut || after_an_edit(&many)),
        ],
    )?;
    report.ratio("index_10000_over_1000", &large, &small, N_LOG_N);
    Ok(())
}

/// Each plan is sound but for its very last dependency, so all of it is checked and none is stored.
pub fn run_plan(report: &mut Report) -> anyhow::Result<()> {
    let (http, folder) = (Http::new()?, tempfile::tempdir()?);
    let application = application(folder.path())?;
    let gateway = Talking::start(&application, 0, &http)?;
    let ring = |steps: usize| {
        let step = |n: usize| {
            let next =
                [n + 1, (n + 2).min(steps - 1).max(n + 1)].map(|it| (it % steps).to_string());
            json!({"id": n.to_string(), "description": "Look it up", "depends_on": next})
        };
        json!({"steps": (0..steps).map(step).collect::<Value>()})
    };
    let check = |plan: &Value, last: usize| {
        let result = gateway.call("update_plan", plan)?;
        let found = format!("`steps.{last}.depends_on.0` closes a cycle");
        ensure!(result.to_string().contains(&found), "the plan was answered with {result}");
        Ok(())
    };
    let (short, long) = (ring(1_000), ring(10_000));
    let [small, large] = interleave(
        31,
        1,
        [
            ("1,000 steps", &mut || check(&short, 999)),
            ("10,000 steps", &mut || check(&long, 9_999)),
        ],
    )?;
    report.ratio("plan_10000_over_1000", &large, &small, N_LOG_N);
    Ok(())
}

/// A gateway with search and plans, over some documents.
pub(crate) struct Talking<'a> {
    pub(crate) server: Server,
    pub(crate) site: Site,
    documents: TempDir,
    http: &'a Http,
}

impl<'a> Talking<'a> {
    /// Each of `count` documents has 100 words out of 5,000, and every tenth is about refunds.
    pub(crate) fn start(
        application: &Server,
        count: usize,
        http: &'a Http,
    ) -> anyhow::Result<Self> {
        let documents = tempfile::tempdir()?;
        for number in 0..count {
            let words =
                (0..100).map(|place| format!("term{} ", (number * 31 + place * place) % 5000));
            let topic = if number % 10 == 0 { "Refunds" } else { "Shipping" };
            let text = format!("# {topic}\n{}", String::from_iter(words));
            fs::write(documents.path().join(format!("{number}.md")), text)?;
        }
        let keys = format!(
            "conversation = {{ tools = ['search_resources', 'update_plan'], resources = {} }}",
            json!(documents.path())
        );
        let site = Site::new(&application.url(""), &keys)?;
        Ok(Self { server: site.serve(http)?, site, documents, http })
    }

    fn search(&self) -> anyhow::Result<()> {
        let hits = site::enveloped(&self.call("search_resources", &json!({"query": "refund"}))?)?;
        ensure!(hits["rows"][9]["title"] == "Refunds", "the search found {hits}");
        Ok(())
    }

    fn call(&self, tool: &str, arguments: &Value) -> anyhow::Result<Value> {
        let request = self.http.client.post(self.server.url(&format!("/v1/tools/{tool}")));
        self.http.json(request.bearer_auth(&self.site.assistant_token).json(arguments))
    }
}
