//! What one entry's evidence says: who asked, what the policies were given, and their verdicts.

use std::collections::HashSet;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::evidence::{Decision, Evidence, Question};
use countersign_core::policy::{Call, Facts};
use countersign_store::Entry;
use serde::Serialize;

/// The decisions of one entry.
#[derive(Debug, Serialize)]
pub struct Judged {
    /// The person's tenant, roles, permissions and attributes at the time.
    pub facts: Arc<Facts>,
    pub verdicts: Vec<Verdict>,
}

/// The policies' answer about one thing.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// As in `call of refund_order` or `field order.total`.
    pub about: String,
    /// As in `allow` or `refuse standard/above-max`.
    pub verdict: String,
    /// The arguments and the records' fields that the policies were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
}

impl Judged {
    pub(super) fn of(evidence: Evidence, catalog: &Catalog, entry: &Entry) -> Self {
        let (mut verdicts, mut seen) = (Vec::new(), HashSet::new());
        for decision in &evidence.decisions {
            let each = verdicts_of(decision, catalog, entry);
            // The same question is often asked at several steps of one call.
            verdicts.extend(each.filter(|it| seen.insert(serde_json::json!(it).to_string())));
        }
        Self { facts: evidence.subject.facts, verdicts }
    }
}

/// Leaves out the verdicts on processes that are not on the card.
fn verdicts_of<'a>(
    Decision { question, answer, .. }: &'a Decision,
    catalog: &Catalog,
    entry: &'a Entry,
) -> impl Iterator<Item = Verdict> + use<'a> {
    let is_own = |name: &String| entry.process.iter().chain(&entry.processes).any(|it| it == name);
    question.subjects(catalog).into_iter().enumerate().filter_map(move |(index, about)| {
        let call = match question {
            Question::Processes(names) | Question::ReservedNames(names) => {
                names.get(index).filter(|name| is_own(name))?;
                None
            }
            Question::CallCheck(call) => Some(call.clone()),
            _ => None,
        };
        let verdict = match answer {
            Ok(lines) => lines.get(index)?.clone(),
            Err(fault) => format!("fault: `{}` {}", fault.policy, fault.kind.in_brief()),
        };
        Some(Verdict { about, verdict, call })
    })
}
