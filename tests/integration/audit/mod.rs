//! The audit log.

mod entries;
mod erasing;
mod exporting;
mod pruning;
mod reading;
mod verifying;

use countersign_gateway::tooling::{Replayed, Selection};
use serde_json::{Value, json};

pub use self::verifying::verify;
use crate::rig::Rig;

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
