//! The `standard` policy's rules for a process, in other engines.
//!
//! Each line of stdin names a contender. It decides the whole workload, and one line of stdout gives
//! its verdicts: `allow`, or the id of the rule that objects.

mod cedar;
mod native;
mod rego;
mod rules;
#[path = "../../src/workload.rs"]
mod workload;

use std::io::{self, Write};

use anyhow::{Result, bail};

use self::cedar::Cedar;
use self::native::Native;
use self::rego::Rego;
use self::workload::{PROCESSES, Workload};

#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let workload = Workload::new(PROCESSES);
    let (cedar, mut rego) = (Cedar::new(&workload)?, Rego::new(&workload)?);
    let native = Native::new(&workload)?;
    let processes = || workload.processes.iter();
    let requests: Vec<_> = processes().map(|it| cedar.request(it)).collect::<Result<_>>()?;
    let inputs: Vec<_> = processes().map(|it| rego.input(it)).collect();

    for contender in io::stdin().lines() {
        let verdicts: Result<Vec<_>> = match contender?.as_str() {
            "Cedar" => processes().map(|it| cedar.decide(&cedar.request(it)?)).collect(),
            "Cedar, input prebuilt" => requests.iter().map(|it| cedar.decide(it)).collect(),
            "Regorus" => processes().map(|it| rego.decide(rego.input(it))).collect(),
            "Regorus, input prebuilt" => inputs.iter().map(|it| rego.decide(it.clone())).collect(),
            "Regorus, one query for all" => rego.decide_all(&workload.processes),
            "native Rust" => Ok(processes().map(|it| native.decide(it)).collect()),
            other => bail!("there is no contender `{other}`"),
        };
        io::stdout().write_all((verdicts?.join(" ") + "\n").as_bytes())?;
    }
    Ok(())
}
