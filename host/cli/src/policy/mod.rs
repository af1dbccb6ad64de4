//! `countersign policy`: a policy's life.

mod build;
mod diff;
mod test;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Compiles a Rust policy to DIR/policy.wasm
    Build(build::Args),
    /// Show what two policies, or two set-ups, decide differently
    Diff(diff::Args),
    /// Run scenarios through the real pipeline and sandbox
    Test(test::Args),
}

pub fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::Build(args) => build::run(args),
        Verb::Diff(args) => crate::block_on(diff::run(args)),
        Verb::Test(args) => crate::block_on(test::run(args)),
    }
}
