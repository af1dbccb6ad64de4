//! `countersign policy`: a policy's life.

mod build;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Compiles a Rust policy to DIR/policy.wasm
    Build(build::Args),
}

pub fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::Build(args) => build::run(args),
    }
}
