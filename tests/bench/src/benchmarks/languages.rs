//! What one decision costs in JavaScript and in Python, over the same rule in Rust.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, ensure};
use countersign_core::policy::{Call, Verdict};
use countersign_sandbox::{Limits, PolicySet, PolicySource, Sandbox, SandboxOptions};
use serde_json::json;

use crate::measure::interleave;
use crate::report::{Report, Target};
use crate::workload::Workload;

const FOLDERS: [&str; 3] = ["refund-policy", "refund-policy-js", "refund-policy-python"];
const DECISIONS: usize = 20;
const ROUNDS: usize = 51;

pub fn run(report: &mut Report) -> anyhow::Result<()> {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    let file = |folder: &str| examples.join(folder).join("policy.wasm");
    // They are too large to commit, and take Node.js and Python to build.
    if let Some(folder) = FOLDERS.into_iter().find(|folder| !file(folder).exists()) {
        eprintln!("not measured: first run `countersign policy build examples/{folder}`");
        return Ok(());
    }

    let (sandbox, subject) = (Sandbox::new(SandboxOptions::default())?, Workload::new(1).subject);
    let call: Call = serde_json::from_value(json!({
        "kind": "process",
        "name": "refund_order",
        "arguments": {"amount": 19.90},
        "records": [{"id": "1", "fields": {"total": 900, "refunded": 100.10, "status": "paid"}}],
    }))?;
    let contender = |folder: &str| {
        let (component, start) = (std::fs::read(file(folder))?, Instant::now());
        let (size, component, limits) = (component.len(), component.into(), Limits::default());
        let source = PolicySource { name: folder.into(), component, settings: json!({}), limits };
        let policies = PolicySet::new(vec![sandbox.load(source)?]);
        let compiled = start.elapsed();

        let decided = policies.call_check(&subject, &call);
        ensure!(decided.answer? == Verdict::Allow, "{folder} does not allow the refund");
        let run = decided.runs.first().context("no policy was asked")?;
        eprintln!(
            "{folder}: {size} bytes, compiled in {compiled:.1?}, {} fuel, {} bytes of memory",
            run.fuel, run.memory
        );
        let (subject, call) = (&subject, &call);
        anyhow::Ok(move || {
            (0..DECISIONS).try_for_each(|_| {
                black_box(policies.call_check(subject, call).answer?);
                anyhow::Ok(())
            })
        })
    };
    let [rust, js, python] = FOLDERS.map(contender);
    let [rust, js, python] = interleave(
        ROUNDS,
        DECISIONS,
        [("Rust", &mut rust?), ("JavaScript", &mut js?), ("Python", &mut python?)],
    )?;
    report.ratio("js_over_rust", &js, &rust, Target::None);
    report.ratio("python_over_rust", &python, &rust, Target::None);
    Ok(())
}
