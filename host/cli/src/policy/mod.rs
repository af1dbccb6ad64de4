//! `countersign policy`

mod build;
mod diff;
mod eval;
mod inspect;
mod keygen;
mod new;
mod repin;
mod rollback;
mod shipment;
mod sign;
mod test;
mod verify;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Make a policy with one rule, settings and a scenario
    New(new::Args),
    /// Compile a policy to DIR/policy.wasm
    Build(build::Args),
    /// Show what two policies, or two set-ups, decide differently
    Diff(diff::Args),
    /// Make one decision from a file, and report its verdict and its cost
    Eval(eval::Args),
    /// Run scenarios through the real pipeline and sandbox
    Test(test::Args),
    /// Show a component's digest, toolchain, imports, exports, rules and signature
    Inspect(inspect::Args),
    /// Make a key for signing policies
    Keygen(keygen::Args),
    /// Sign a whole set-up, or a policy and its settings
    Sign(sign::Args),
    /// Check that a trusted key signed a set-up, or a policy and its settings
    Verify(verify::Args),
    /// Let the store load an earlier signed set-up or policy, and log that
    Rollback(rollback::Args),
    /// Renew a configuration's pin of a built-in policy, after an upgrade
    Repin(repin::Args),
}

pub fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::New(args) => new::run(args),
        Verb::Build(args) => build::run(args),
        Verb::Diff(args) => crate::block_on(diff::run(args)),
        Verb::Eval(args) => eval::run(args),
        Verb::Test(args) => crate::block_on(test::run(args)),
        Verb::Inspect(args) => inspect::run(args),
        Verb::Keygen(args) => keygen::run(args),
        Verb::Sign(args) => sign::run(args),
        Verb::Verify(args) => verify::run(args),
        Verb::Rollback(args) => crate::block_on(rollback::run(args)),
        Verb::Repin(args) => repin::run(args),
    }
}
