//! How `policy diff` grows with the catalog, and `audit replay` with the log.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use countersign_gateway::{Assistant, Config, Gateway};
use countersign_review::{DiffOptions, OpenOperator, Selection, SideChoice, diff};
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::heap;
use crate::measure::{Series, Unit, interleave};
use crate::report::{Report, Target};
use crate::workload::{PROCESSES, Workload};

const ENTRIES: usize = 100_000;
const CALLERS: usize = 50;

/// Ten times the work, and half as much again for caches that it no longer fits.
const LINEAR: Target = Target::AtMost(15.0);

pub fn run_diff(report: &mut Report) -> anyhow::Result<()> {
    let (runtime, folder) = (Runtime::new()?, tempfile::tempdir()?);
    let small = two_sides(&folder.path().join("small"), PROCESSES)?;
    let large = two_sides(&folder.path().join("large"), 10 * PROCESSES)?;
    let compare = |options: &DiffOptions| {
        let found = runtime.block_on(diff(options.clone(), &|_, _| ()))?;
        ensure!(!found.widened.is_empty() && found.narrowed.is_empty(), "the diff is wrong");
        Ok(())
    };
    let [over, under] = interleave(
        5,
        1,
        [
            ("10,000 processes", &mut || compare(&large)),
            ("1,000 processes", &mut || compare(&small)),
        ],
    )?;
    report.ratio("diff_growth", &over, &under, LINEAR);
    Ok(())
}

/// `standard` before and after its reviewed list gains the quarter of the catalog that it lacked.
fn two_sides(folder: &Path, processes: usize) -> anyhow::Result<DiffOptions> {
    let Workload { processes, settings, .. } = Workload::new(processes);
    let every_name = json!(Vec::from_iter(processes.iter().map(|it| &it.name)));
    let catalog = countersign_core::catalog::Catalog::new(Vec::new(), Vec::new(), processes);
    let saved = json!({"countersign_catalog": 1, "people": {}, "catalog": catalog});
    std::fs::create_dir(folder)?;
    std::fs::write(folder.join("catalog.json"), saved.to_string())?;
    let side = |name: &str, reviewed| {
        std::fs::write(
            folder.join(name),
            format!("reviewed = {reviewed}\nwritable = {}", settings["writable"]),
        )?;
        anyhow::Ok(SideChoice { source: "standard".into(), settings: Some(folder.join(name)) })
    };
    Ok(DiffOptions {
        application: None,
        old: side("old.toml", &settings["reviewed"])?,
        new: side("new.toml", &every_name)?,
        catalog: Some(folder.join("catalog.json")),
        people: None,
        roles: Vec::new(),
        scenarios: None,
        cache: Some(folder.with_file_name("cache")),
    })
}

/// A million entries take minutes to write and to replay, so each size is measured once.
pub fn run_replay(report: &mut Report) -> anyhow::Result<()> {
    let (runtime, folder) = (Runtime::new()?, tempfile::tempdir()?);
    let config = one_process(folder.path())?;
    let builder = || Gateway::builder(config.clone()).state(folder.path().join("state"));
    let gateway = runtime.block_on(builder().open())?;
    let tokens = runtime.block_on(gateway.add_person("ann", "credential-of-ann".into()))?;
    let assistant = runtime.block_on(gateway.assistant(tokens.assistant.expose_secret()))?;
    let operator = runtime.block_on(builder().operator())?;

    let grow_and_replay = |name, by, to: usize| {
        runtime.block_on(fill(&assistant, by))?;
        let start = Instant::now();
        let peak = heap::peak(|| {
            let counts = runtime.block_on(operator.replay(
                Selection::default(),
                None,
                &|_, _| (),
                |_, _| (),
            ))?;
            ensure!(counts.same == to as u64, "{counts:?}");
            Ok(())
        })?;
        let time = Series::new(name, Unit::Micros, [start.elapsed().as_secs_f64() * 1e6]);
        anyhow::Ok((time, Series::of_bytes(&format!("{name}, peak heap"), [peak])))
    };
    let small = grow_and_replay("100,000 entries", ENTRIES, ENTRIES)?;
    let large = grow_and_replay("1,000,000 entries", 9 * ENTRIES, 10 * ENTRIES)?;
    runtime.block_on(gateway.shutdown());
    report.ratio("replay_growth", &large.0, &small.0, LINEAR);
    report.ratio("replay_memory_growth", &large.1, &small.1, Target::AtMost(1.2));
    Ok(())
}

/// Each listing of tools is one entry, with one decision.
async fn fill(assistant: &Assistant, entries: usize) -> anyhow::Result<()> {
    let caller = |assistant: Assistant| async move {
        for _ in 0..entries / CALLERS {
            assistant.tools().await?;
        }
        anyhow::Ok(())
    };
    let callers: JoinSet<_> = std::iter::repeat_n(assistant.clone(), CALLERS).map(caller).collect();
    callers.join_all().await.into_iter().collect()
}

/// An application that only ever says who is asking.
fn one_process(folder: &Path) -> anyhow::Result<Config> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let configuration = format!(
        "application = {{ connector = 'connector.toml', url = 'http://{}' }}\n\
         limits.calls_per_minute = 1_000_000_000\n\
         policy = [{{ builtin = 'standard' }}]",
        listener.local_addr()?
    );
    let connector = "whoami = { get = '/me', id = 'id', name = 'id' }\n\
                     processes.ping = { label = 'Ping', takes = 'none', request = 'POST /ping' }";
    std::fs::write(folder.join("countersign.toml"), configuration)?;
    std::fs::write(folder.join("connector.toml"), connector)?;
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{\"id\":1}");
        }
    });
    Ok(Config::load(folder.join("countersign.toml"))?)
}
