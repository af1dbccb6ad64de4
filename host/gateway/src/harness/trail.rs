//! Reads a step's audit entries, which hold details that the assistant is never told.

use countersign_core::evidence::{Evidence, Question, required_by};
use countersign_core::policy::Fault;
use countersign_store::{Entry, Store, StoreError, StoredEvidence};

/// The entries that were written during one step.
pub(super) struct Trail(pub(super) Vec<(Entry, Option<Evidence>)>);

impl Trail {
    /// Reads the entries after number `seen`, and advances `seen`.
    pub(super) async fn read(store: &Store, seen: &mut i64) -> Result<Self, StoreError> {
        let (mut rows, mut entries) = (store.audit().rows(*seen, true), Vec::new());
        let last = store.audit().last_seq().await?;
        while *seen < last
            && let Some(row) = rows.next().await?
        {
            let entry = row.entry()?;
            let evidence = match store.audit().beside(&row, &entry) {
                StoredEvidence::Evidence(evidence) => Some(evidence),
                _ => None,
            };
            entries.push((entry, evidence));
            *seen = row.seq;
        }
        Ok(Self(entries))
    }

    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.0.iter().map(|(entry, _)| entry)
    }

    pub(super) fn fault(&self) -> Option<&Fault> {
        self.entries().find_map(|entry| entry.fault.as_ref())
    }

    /// The rule that refused the last call, as `policy/rule`.
    ///
    /// If no process is runnable, a call is refused before its `process` is examined. The verdict
    /// on that process is then found only in the evidence.
    pub(super) fn rule(&self, process: Option<&str>) -> Option<&str> {
        let (entry, evidence) = self.0.iter().rfind(|(_, evidence)| evidence.is_some())?;
        entry.rule.as_deref().or_else(|| {
            evidence.as_ref()?.decisions.iter().find_map(|decision| {
                let Question::Processes(names) = &decision.question else { return None };
                let index = names.iter().position(|name| Some(name.as_str()) == process)?;
                cited(decision.answer.as_ref().ok()?.get(index)?)
            })
        })
    }
}

/// Each rule that any of these decisions cites, as `policy/rule`.
pub(super) fn fired(evidence: &Evidence) -> impl Iterator<Item = &str> {
    evidence.decisions.iter().flat_map(|decision| {
        let lines = decision.answer.iter().flatten();
        match decision.question {
            Question::Whitelist(_) | Question::ReservedNames(_) => Vec::new(),
            Question::Approval(_) => lines.flat_map(|line| required_by(line)).collect(),
            _ => lines.filter_map(|line| cited(line)).collect(),
        }
    })
}

/// The rule in a verdict such as `hide standard/not-reviewed`.
fn cited(verdict: &str) -> Option<&str> {
    verdict.split_once(' ').map(|(_, rule)| rule)
}
