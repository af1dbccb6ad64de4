//! How `list_processes` grows from 100 to 1,000 processes, through the `qqq` connector.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, ensure};
use axum::routing::{get, post};
use axum::{Json, Router};
use countersign_gateway::{Assistant, Config, Gateway};
use secrecy::ExposeSecret;
use serde_json::{Map, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::measure::interleave;
use crate::report::{Report, Target};

const ROUNDS: usize = 101;

pub fn run(report: &mut Report) -> anyhow::Result<()> {
    let runtime = Runtime::new()?;
    let (few, many) = (runtime.block_on(Site::open(100))?, runtime.block_on(Site::open(1000))?);
    let [small, large] = interleave(
        ROUNDS,
        1,
        [
            ("100 processes", &mut || runtime.block_on(few.list())),
            ("1,000 processes", &mut || runtime.block_on(many.list())),
        ],
    )?;
    let reads = many.screen_reads.load(Ordering::Relaxed);
    eprintln!("the screens of 1,000 processes were read {reads} times in over {ROUNDS} calls");
    ensure!(reads <= 2000, "screens are read again and again");
    report.ratio("list_1000_over_100", &large, &small, Target::AtMost(10.0));
    Ok(())
}

/// A gateway in front of metadata in QQQ's form, served on loopback.
struct Site {
    assistant: Assistant,
    screen_reads: Arc<AtomicUsize>,
    _folder: TempDir,
}

impl Site {
    async fn open(processes: usize) -> anyhow::Result<Self> {
        let names: Vec<_> = (0..processes).map(|number| format!("process{number}")).collect();
        let screen_reads = Arc::<AtomicUsize>::default();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, routes(&names, screen_reads.clone())).into_future());

        let folder = TempDir::new()?;
        let config = format!(
            "[application]\nconnector = 'qqq.toml'\nurl = '{url}'\n\
             [[policy]]\nbuiltin = 'standard'\nsettings = 'standard.toml'"
        );
        let write = |name, text: &str| std::fs::write(folder.path().join(name), text);
        write("countersign.toml", &config)?;
        write("qqq.toml", "connector = 'qqq'\ncache_seconds = 60\nwhoami.id = '/user'")?;
        write("standard.toml", &format!("reviewed = {}", json!(names)))?;

        let config = Config::load(folder.path().join("countersign.toml"))?;
        let gateway = Gateway::builder(config).state(folder.path().join("state")).open().await?;
        let tokens = gateway.add_person("reader", "readers-credential".into()).await?;
        let assistant = gateway.assistant(tokens.assistant.expose_secret()).await?;
        let site = Self { assistant, screen_reads, _folder: folder };
        let rows = site.assistant.call("list_processes", json!({})).await.data();
        ensure!(rows.context("no list")?["rows"][99]["runnable"] == true, "too few are runnable");
        Ok(site)
    }

    async fn list(&self) -> anyhow::Result<()> {
        let result = self.assistant.call("list_processes", json!({})).await;
        ensure!(result.code().is_none(), "{}", result.text());
        Ok(())
    }
}

/// One app that holds every process. Each has a form, a review and a result.
fn routes(names: &[String], screen_reads: Arc<AtomicUsize>) -> Router {
    let listed = names.iter().map(|name| (name.clone(), json!({"hasPermission": true})));
    let nodes: Vec<_> = names.iter().map(|name| json!({"type": "PROCESS", "name": name})).collect();
    let overview = json!({
        "processes": Map::from_iter(listed),
        "appTree": [{"type": "APP", "name": "app", "children": nodes}],
    });
    let reason =
        json!({"name": "reason", "type": "STRING", "isEditable": true, "isRequired": true});
    let process = json!({"hasPermission": true, "frontendSteps": [
        {"name": "form", "components": [{"type": "EDIT_FORM"}], "formFields": [reason]},
        {"name": "review", "components": [{"type": "VALIDATION_REVIEW_SCREEN"}]},
        {"name": "result", "components": [{"type": "PROCESS_SUMMARY_RESULTS"}]},
    ]});
    let screens = async move || {
        screen_reads.fetch_add(1, Ordering::Relaxed);
        Json(process)
    };
    Router::new()
        .route("/qqq/v1/manageSession", post(Json(json!({"values": {"user": 1}}))))
        .route("/qqq/v1/metaData", get(Json(overview)))
        .route("/qqq/v1/metaData/process/{name}", get(screens))
}
