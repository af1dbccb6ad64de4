//! Reports where monitored policies differed from those in force.

use std::collections::BTreeMap;

use countersign_core::evidence::{Difference, PolicyDigests};
use countersign_engine::Error;
use countersign_store::{Entry, Row};
use serde::Serialize;

use super::list::in_words;
use super::{Operator, Progress, Selection, Status};

/// What the selected entries say of monitored policies.
#[derive(Debug, Serialize)]
pub struct MonitorReport {
    /// The number of entries in which a monitored policy was evaluated.
    pub entries: u64,
    /// Each way in which one would have decided otherwise.
    pub differences: Vec<MonitorLine>,
    /// Reasons why an empty `differences` would be inconclusive.
    pub unexamined: Vec<String>,
}

/// One way in which a monitored policy would have decided otherwise.
#[derive(Debug, Serialize)]
pub struct MonitorLine {
    /// In which of several applications. The gateway's own tools are in none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    pub policy: String,
    #[serde(flatten)]
    pub difference: Difference,
    /// The number of entries with this difference.
    pub entries: u64,
    /// The sequence number of the latest such entry.
    pub latest: i64,
}

/// A monitored policy, after the application that it was asked about.
type Asked = (Option<String>, PolicyDigests);

impl Operator {
    /// Gathers what was logged of monitored policies in the selected entries.
    pub async fn monitor_report(
        &self,
        selection: Selection,
        progress: Progress<'_>,
    ) -> Result<MonitorReport, Error> {
        // With an end time, the currently monitored policies are not relevant.
        let status = if selection.until.is_none() { self.status().await? } else { None };
        let (mut found, mut entries) = (BTreeMap::<_, (u64, i64)>::new(), 0);
        let mut asked = Vec::<Asked>::new();
        let chosen = self.resolve(selection.clone()).await?.application;
        let visit = async |row: Row, entry: Entry| {
            let policies = entry.policies.as_deref().filter(|_| entry.evidence.is_some());
            let monitored = || policies.into_iter().flatten().filter(|policy| policy.monitor);
            entries += u64::from(monitored().next().is_some());
            for policy in monitored() {
                let is_known = |it: &Asked| (&it.0, &it.1) == (&entry.application, policy);
                if !asked.iter().any(is_known) {
                    asked.push((entry.application.clone(), policy.clone()));
                }
            }
            for monitored in entry.monitored {
                let (entries, latest) = found
                    .entry((entry.application.clone(), monitored.policy, monitored.difference))
                    .or_default();
                (*entries, *latest) = (*entries + 1, row.seq);
            }
            Ok(true)
        };
        let unreadable = self.each_selected(selection, false, progress, visit).await?;
        let line = |((application, policy, difference), (entries, latest))| MonitorLine {
            application,
            policy,
            difference,
            entries,
            latest,
        };
        let differences = found.into_iter().map(line).collect();
        let mut unexamined = self.unexamined(&asked, status, chosen.as_deref());
        unexamined.extend(in_words(&unreadable));
        Ok(MonitorReport { entries, differences, unexamined })
    }

    /// Why the report is inconclusive. Results for an older version of a policy do not count, nor
    /// do those in one application for another.
    fn unexamined(
        &self,
        asked: &[Asked],
        status: Option<Status>,
        chosen: Option<&str>,
    ) -> Vec<String> {
        if asked.is_empty() {
            return vec!["no monitored policy was asked in any selected entry".into()];
        }
        let Some(Status { policies, problem, .. }) = status else { return Vec::new() };
        let mut all = Vec::new();
        for own in self.each_application() {
            let name = own.application();
            let was_asked = |policy: &PolicyDigests| {
                asked
                    .iter()
                    .any(|it| it.1 == *policy && (name.is_none() || it.0.as_deref() == name))
            };
            let due = policies.iter().filter(|it| it.monitor && own.is_under(&it.name));
            let due = due.filter(|_| chosen.is_none() || chosen == name);
            let of = name.map(|name| format!(" of {name}")).unwrap_or_default();
            all.extend(due.filter(|it| !was_asked(it)).map(|it| {
                format!("the present version of `{}` was asked in no selected entry{of}", it.name)
            }));
        }
        let refused = "the last reload was refused, so what is monitored may not be what is \
                       configured; `countersign status` says why";
        all.extend(problem.map(|_| refused.into()));
        all
    }
}
