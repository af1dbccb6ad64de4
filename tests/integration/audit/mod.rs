//! The audit log.

mod attempts;
mod entries;
mod erasing;
pub mod exporting;
mod named;
mod naming;
mod pruning;
mod reading;
mod refusals;
pub mod restoring;
mod selecting;
mod showing;
mod verifying;

use countersign_review::{Replayed, Selection};
use serde_json::{Value, json};

pub use self::restoring::{back_up, restore};
pub use self::verifying::verify;
use crate::cli::{Ended, countersign, finish};
use crate::rig::{Folder, Rig};

/// The selected entries, as `audit list --json` prints them.
pub async fn listed(rig: &Rig, selection: Selection) -> Vec<Value> {
    let mut entries = Vec::new();
    let keep = |entry| {
        entries.push(json!(entry));
        true
    };
    rig.operator().await.list(selection, keep).await.unwrap();
    entries
}

/// Replays the whole log under the policies that it recorded.
pub async fn replayed(rig: &Rig) -> (Replayed, Vec<Value>) {
    let mut findings = Vec::new();
    let found = |seq, finding| findings.push(json!([seq, finding]));
    let counts = rig.operator().await.replay(Selection::default(), None, &|_, _| (), found).await;
    (counts.unwrap(), findings)
}

/// Runs the binary on `folder`'s state, with an application's token on stdin.
pub async fn run(folder: &Folder, arguments: &str) -> Ended {
    let arguments: Vec<_> = arguments.split_whitespace().chain(["--state", "state"]).collect();
    finish(countersign(folder, &arguments).spawn().unwrap(), "credential-of-ann").await
}
