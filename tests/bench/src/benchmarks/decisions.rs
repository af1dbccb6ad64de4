//! A decision in a fresh sandbox, beside the same decision in engines that have none.

use std::cell::RefCell;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::Instant;

use anyhow::{Context, ensure};
use countersign_core::policy::{Item, Subject, Verdict};
use countersign_sandbox::{
    Limits, Policy, PolicySet, PolicySource, Sandbox, SandboxOptions, builtin,
};
use serde_json::Value;

use crate::measure::{Series, Unit, interleave, on_one_core, take_turns};
use crate::programs::named_by;
use crate::report::{Report, Target};
use crate::workload::{PROCESSES, Workload};

const ROUNDS: usize = 101;

pub fn run(report: &mut Report) -> anyhow::Result<()> {
    let Workload { processes, subject, settings } = Workload::new(PROCESSES);
    let items: Vec<_> = processes.iter().map(Item::Process).collect();
    let policies = PolicySet::new(vec![standard(settings)?]);
    let fresh = || one_by_one(&policies, &subject, &items);
    let batch = || anyhow::Ok(policies.runnability(&subject, &items).answer?);

    let verdicts = fresh()?;
    ensure!(verdicts == batch()?, "one call for all gives other verdicts");
    let rules = verdicts.iter().map(|it| it.ruling().map_or("allow", |ruling| &ruling.rule));
    let expected = Vec::from_iter(rules).join(" ");
    let in_turn = || {
        let peers = RefCell::new(Peers::start()?);
        // A peer's every pass is compared, which is negligible for all but native Rust.
        let peer = |name: &'static str| {
            let (peers, expected) = (&peers, &expected);
            move || {
                ensure!(peers.borrow_mut().decide(name)? == *expected, "{name} disagrees");
                Ok(())
            }
        };
        interleave(
            ROUNDS,
            PROCESSES,
            [
                ("Countersign, a fresh instance for each", &mut || fresh().map(keep)),
                ("Countersign, one call for all", &mut || batch().map(keep)),
                ("Cedar", &mut peer("Cedar")),
                ("Regorus", &mut peer("Regorus")),
                ("Regorus, one query for all", &mut peer("Regorus, one query for all")),
                ("Cedar, input prebuilt", &mut peer("Cedar, input prebuilt")),
                ("Regorus, input prebuilt", &mut peer("Regorus, input prebuilt")),
                ("native Rust", &mut peer("native Rust")),
            ],
        )
    };

    let [one, all, cedar, regorus, regorus_all, cedar_prebuilt, regorus_prebuilt, native] =
        on_one_core(in_turn)?;
    let allowed = verdicts.iter().filter(|verdict| **verdict == Verdict::Allow).count();
    eprintln!("all agree on each verdict and its rule: {allowed} of {PROCESSES} are allowed");

    let peer = faster(&cedar, &regorus);
    report.ratio("decision_vs_peer", peer, &one, Target::AtLeast(1.0));
    report.ratio("batch_vs_peer", faster(peer, &regorus_all), &all, Target::AtLeast(5.0));
    report.figure("cedar", &cedar);
    report.figure("regorus", &regorus);
    report.figure("regorus_batch", &regorus_all);
    report.figure("cedar_prebuilt", &cedar_prebuilt);
    report.figure("regorus_prebuilt", &regorus_prebuilt);
    report.figure("native", &native);
    report.figure("decision_p99", &slowest_in_a_hundred(&policies, &subject, &items)?);

    let on_threads = |threads: usize| {
        let start = Instant::now();
        thread::scope(|scope| {
            let work = || (0..PASSES).try_for_each(|_| fresh().map(keep));
            let running = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
            running.into_iter().try_for_each(|it| it.join().ok().context("a thread panicked")?)
        })?;
        Ok((threads * PASSES * PROCESSES) as f64 / start.elapsed().as_secs_f64())
    };
    let [one, two] = take_turns(21, |turn| on_threads(turn + 1))?;
    let two = Series::new("Countersign, on two threads", Unit::PerSecond, two);
    let one = Series::new("Countersign, on one thread", Unit::PerSecond, one);
    report.ratio("two_threads", &two, &one, Target::AtLeast(1.6));
    Ok(())
}

/// Enough for starting a thread not to count.
const PASSES: usize = 10;

/// What a fresh instance for each decision costs, over reusing one.
pub fn run_isolation(report: &mut Report) -> anyhow::Result<()> {
    let Workload { processes, subject, settings } = Workload::new(PROCESSES);
    let items: Vec<_> = processes.iter().map(Item::Process).collect();
    let policy = standard(settings)?;
    let policies = PolicySet::new(vec![policy.clone()]);
    let fresh = || one_by_one(&policies, &subject, &items);
    let reused = || anyhow::Ok(policy.runnability_in_one_instance(&subject, &items)?);
    ensure!(fresh()? == reused()?, "the contenders disagree");

    let [fresh, reused] = interleave(
        ROUNDS,
        PROCESSES,
        [
            ("A fresh instance for each", &mut || fresh().map(keep)),
            ("One instance, reused", &mut || reused().map(keep)),
        ],
    )?;
    report.ratio("fresh_over_reused", &fresh, &reused, Target::AtMost(2.5));
    Ok(())
}

fn standard(settings: Value) -> anyhow::Result<Policy> {
    let component = builtin("standard").context("no standard policy")?.into();
    let source =
        PolicySource { name: "standard".into(), component, settings, limits: Limits::default() };
    Ok(Sandbox::new(SandboxOptions::default())?.load(source)?)
}

fn one_by_one(
    policies: &PolicySet,
    subject: &Subject,
    items: &[Item<'_>],
) -> anyhow::Result<Vec<Verdict>> {
    let mut verdicts = Vec::with_capacity(items.len());
    for item in items.chunks(1) {
        verdicts.extend(policies.runnability(subject, item).answer?);
    }
    Ok(verdicts)
}

fn slowest_in_a_hundred(
    policies: &PolicySet,
    subject: &Subject,
    items: &[Item<'_>],
) -> anyhow::Result<Series> {
    let [p99] = take_turns(ROUNDS, |_| {
        let mut times = Vec::with_capacity(items.len());
        for item in items.chunks(1) {
            let start = Instant::now();
            keep(policies.runnability(subject, item).answer?);
            times.push(start.elapsed());
        }
        Ok(times.select_nth_unstable(items.len() * 99 / 100).1.as_secs_f64() * 1e6)
    })?;
    Ok(Series::new("Countersign, p99 of a fresh instance", Unit::Micros, p99))
}

fn faster<'a>(one: &'a Series, other: &'a Series) -> &'a Series {
    if one.spread().median <= other.spread().median { one } else { other }
}

fn keep(verdicts: Vec<Verdict>) {
    black_box(verdicts);
}

/// The program in `peers/`.
struct Peers {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Peers {
    fn start() -> anyhow::Result<Self> {
        let mut command = Command::new(named_by("PEERS_BINARY")?);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("no stdout")?);
        Ok(Self { child, answers })
    }

    fn decide(&mut self, contender: &str) -> anyhow::Result<String> {
        let questions = self.child.stdin.as_mut().context("no stdin")?;
        questions.write_all(format!("{contender}\n").as_bytes())?;
        (&mut self.answers).lines().next().context("the peers have ended")?.map_err(Into::into)
    }
}

impl Drop for Peers {
    /// Waiting closes its stdin, which ends it.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
