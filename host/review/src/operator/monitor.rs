//! Where monitored policies would have decided otherwise.

use std::collections::BTreeMap;

use countersign_core::evidence::{Difference, PolicyDigests};
use countersign_engine::Error;
use countersign_store::{Entry, Row};
use serde::Serialize;

use super::{Operator, Progress, Selection, Status};

/// What the selected entries say of monitored policies.
#[derive(Debug, Serialize)]
pub struct MonitorReport {
    /// In how many entries any was asked.
    pub entries: u64,
    /// Each way in which one would have decided otherwise.
    pub differences: Vec<MonitorLine>,
    /// Each reason why finding no difference would prove nothing.
    pub unexamined: Vec<String>,
}

/// One way in which a monitored policy would have decided otherwise.
#[derive(Debug, Serialize)]
pub struct MonitorLine {
    /// The monitored policy.
    pub policy: String,
    /// What it would have changed.
    #[serde(flatten)]
    pub difference: Difference,
    /// In how many entries.
    pub entries: u64,
    /// The number of the latest.
    pub latest: i64,
}

impl Operator {
    /// Gathers what was logged of monitored policies in the selected entries.
    pub async fn monitor_report(
        &self,
        selection: Selection,
        progress: Progress<'_>,
    ) -> Result<MonitorReport, Error> {
        // A selection that ends in the past does not ask about what is monitored today.
        let status = if selection.until.is_none() { self.status().await? } else { None };
        let (mut found, mut entries) = (BTreeMap::<_, (u64, i64)>::new(), 0);
        let mut asked = Vec::<PolicyDigests>::new();
        let visit = async |row: Row, entry: Entry| {
            let policies = entry.policies.as_deref().filter(|_| entry.evidence.is_some());
            let monitored = || policies.into_iter().flatten().filter(|policy| policy.monitor);
            entries += u64::from(monitored().next().is_some());
            for policy in monitored() {
                if !asked.contains(policy) {
                    asked.push(policy.clone());
                }
            }
            for monitored in entry.monitored {
                let (entries, latest) =
                    found.entry((monitored.policy, monitored.difference)).or_default();
                (*entries, *latest) = (*entries + 1, row.seq);
            }
            Ok(true)
        };
        self.each_selected(selection, false, progress, visit).await?;
        let line = |((policy, difference), (entries, latest))| MonitorLine {
            policy,
            difference,
            entries,
            latest,
        };
        let differences = found.into_iter().map(line).collect();
        Ok(MonitorReport { entries, differences, unexamined: unexamined(&asked, status) })
    }
}

/// What an earlier version of a policy decided says nothing of the one that is monitored today.
fn unexamined(asked: &[PolicyDigests], status: Option<Status>) -> Vec<String> {
    if asked.is_empty() {
        return vec!["no monitored policy was asked in any selected entry".into()];
    }
    let Some(Status { policies, problem, .. }) = status else { return Vec::new() };
    let unasked = policies.iter().filter(|it| it.monitor && !asked.contains(it));
    let unasked = unasked
        .map(|it| format!("the present version of `{}` was asked in no selected entry", it.name));
    let refused = "the last reload was refused, so what is monitored may not be what is configured; \
                   `countersign status` says why";
    unasked.chain(problem.map(|_| refused.into())).collect()
}
