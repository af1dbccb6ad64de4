//! What a fresh instance for each decision costs, over reusing one.

use std::hint::black_box;

use anyhow::{Context, ensure};
use countersign_core::policy::{Item, Verdict};
use countersign_sandbox::{Limits, PolicySet, PolicySource, Sandbox, SandboxOptions, builtin};

use crate::measure::{Ratio, interleave};
use crate::workload::Workload;

const PROCESSES: usize = 1000;
const ROUNDS: usize = 201;

pub fn run() -> anyhow::Result<Vec<Ratio>> {
    let Workload { processes, subject, settings } = Workload::new(PROCESSES);
    let items: Vec<_> = processes.iter().map(Item::Process).collect();
    let component = builtin("standard").context("no standard policy")?.into();
    let source =
        PolicySource { name: "standard".into(), component, settings, limits: Limits::default() };
    let policy = Sandbox::new(SandboxOptions::default())?.load(source)?;
    let policies = PolicySet::new(vec![policy.clone()]);

    let fresh = || {
        let mut verdicts = Vec::with_capacity(items.len());
        for item in items.chunks(1) {
            verdicts.extend(policies.runnability(&subject, item).answer?);
        }
        anyhow::Ok(verdicts)
    };
    let reused = || anyhow::Ok(policy.runnability_in_one_instance(&subject, &items)?);
    let batch = || anyhow::Ok(policies.runnability(&subject, &items).answer?);

    let verdicts = fresh()?;
    ensure!(verdicts == reused()? && verdicts == batch()?, "the contenders disagree");
    let allowed = verdicts.iter().filter(|verdict| **verdict == Verdict::Allow).count();
    eprintln!("all agree: {allowed} of {PROCESSES} processes are allowed");

    let keep = |verdicts| drop(black_box(verdicts));
    let [fresh, reused, batch] = interleave(
        ROUNDS,
        PROCESSES,
        [
            ("a fresh instance for each", &mut || fresh().map(keep)),
            ("one instance, reused", &mut || reused().map(keep)),
            ("one call for all", &mut || batch().map(keep)),
        ],
    )?;
    Ok(vec![
        Ratio { key: "fresh_over_reused", over: fresh.clone(), under: reused, at_most: Some(2.5) },
        Ratio { key: "fresh_over_batch", over: fresh, under: batch, at_most: None },
    ])
}
