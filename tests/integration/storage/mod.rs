//! The store as an operator meets it: its databases, its key, crashes, outages and old releases.

mod choosing;
mod copying;
mod crashes;
mod damage;
#[cfg(target_os = "linux")]
mod full_disk;
mod listing;
mod logging;
mod outages;
#[cfg(unix)]
mod pooling;
pub mod process;
mod recording;
mod redacting;
pub mod releases;
mod replicas;
mod retention;
mod rotating;
pub mod tls;

use crate::cli::{Ended, countersign, finish};
use crate::rig::Folder;

const KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
const OTHER_KEY: &str = "ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA=";

/// Runs the binary on `folder`'s state, with these `variables` and the fullest log.
async fn run(folder: &Folder, arguments: &str, variables: &[(&str, &str)]) -> Ended {
    let arguments: Vec<_> = arguments.split_whitespace().chain(["--state", "state"]).collect();
    let mut command = countersign(folder, &arguments);
    command.env("RUST_LOG", "trace").envs(variables.iter().copied());
    finish(command.spawn().unwrap(), "credential-of-ann").await
}

/// Puts `line` among the top-level keys of `folder`'s configuration.
fn configure(folder: &Folder, line: &str) {
    let rest = std::fs::read_to_string(folder.path().join("countersign.toml")).unwrap();
    folder.write("countersign.toml", format!("{line}\n{rest}"));
}
