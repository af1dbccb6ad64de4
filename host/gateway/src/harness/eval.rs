//! `policy eval`: runs one decision on one policy, and reports its cost.

use std::path::Path;

use countersign_core::digest::Digest;
use countersign_core::policy::{Fault, Run};
use countersign_core::text::Untrusted;
use countersign_engine::Error;
use countersign_policy::decision::AnswerLine;
use countersign_policy::{PolicyChoice, PolicySet};
use serde::Serialize;

use super::Harness;
use super::format::Asked;

/// The result of `policy eval`, printed as text or JSON.
#[derive(Debug, Serialize)]
pub struct Evaluation {
    pub policy: String,
    pub digest: Digest,
    pub settings: Digest,
    /// The name of the interface that was called.
    pub decision: &'static str,
    /// One per item decided. Empty if the policy failed or does not export the interface.
    pub answers: Vec<Evaluated>,
    pub fault: Option<Fault>,
    /// Fuel and memory used, under production limits. `None` if the policy was not run.
    pub run: Option<Run>,
}

#[derive(Debug, Serialize)]
pub struct Evaluated {
    pub about: String,
    /// `allow`, `refuse` or `hide`; `none` or `require`; a hook's stance; a field's treatment; or the reserved names.
    pub verdict: String,
    /// The rule that objected.
    pub rule: Option<String>,
    /// The rule's message, or else its fixed reason.
    pub reason: Option<Untrusted>,
}

impl Harness {
    /// Evaluates the question in the file at `path` with the `chosen` policy.
    #[doc(hidden)]
    pub fn evaluate(&self, chosen: &PolicyChoice, path: &Path) -> Result<Evaluation, Error> {
        let Asked { question, subject, catalog } = Asked::read(path)?;
        let policy = countersign_toolchain::load_current(chosen, &self.sandbox)?;
        let decision = countersign_policy::decision::interface(&question);
        let mut evaluation = Evaluation {
            policy: policy.name().into(),
            digest: policy.digest(),
            settings: policy.settings_digest(),
            decision: decision.name(),
            answers: Vec::new(),
            fault: None,
            run: None,
        };
        if !policy.decisions().any(|exported| exported == decision) {
            return Ok(evaluation);
        }
        let decided = countersign_policy::decision::evaluate(
            &question,
            &PolicySet::new(vec![policy]),
            &subject,
            &catalog,
        );
        let mut decided = decided
            .ok_or_else(|| Error::Invalid("the file does not declare what it asks about".into()))?;
        evaluation.run = decided.runs.pop();
        match decided.answer {
            Ok(said) => evaluation
                .answers
                .extend(question.subjects(&catalog).into_iter().zip(said).map(Evaluated::new)),
            Err(fault) => evaluation.fault = Some(fault),
        }
        Ok(evaluation)
    }
}

impl Evaluated {
    fn new((about, AnswerLine { line, objection }): (String, AnswerLine)) -> Self {
        let Some((ruling, message)) = objection else {
            return Self { about, verdict: line, rule: None, reason: None };
        };
        let verdict = line.split(' ').next().unwrap_or_default().into();
        let reason = if message.is_empty() { Untrusted::clone(&ruling.reason) } else { message };
        Self { about, verdict, rule: Some(ruling.rule.to_string()), reason: Some(reason) }
    }
}
