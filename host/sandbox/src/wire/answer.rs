//! Validates a policy's answers, and converts them to core types.

use std::collections::HashMap;
use std::sync::Arc;

use countersign_core::catalog::Entity;
use countersign_core::policy::{
    self, FaultKind, Manifest, Requirements, Ruling, Treatment, Whitelist,
};
use countersign_core::text::one_line;

use super::bindings::{Kept, Refusal, Requirement, Reserved, Verdict};

const MAX_REQUIREMENTS: usize = 16;
const MAX_ROLE_BYTES: usize = 200;

/// A policy's rules by id, ready to be cited.
pub(crate) struct Rulings(HashMap<String, Ruling>);

impl Rulings {
    pub fn new(policy: &Arc<str>, manifest: &Manifest) -> Self {
        let ruling = |rule: &policy::Rule| Ruling {
            policy: Arc::clone(policy),
            rule: rule.id.as_str().into(),
            reason: Arc::new(rule.reason.as_str().into()),
        };
        Self(manifest.rules.iter().map(|rule| (rule.id.clone(), ruling(rule))).collect())
    }

    pub fn verdict(&self, verdict: Verdict) -> Result<policy::Verdict, FaultKind> {
        Ok(match verdict {
            Verdict::Allow => policy::Verdict::Allow,
            Verdict::Hide(rule) => policy::Verdict::Hide(self.cited(&rule)?),
            Verdict::Refuse(Refusal { rule, message }) => {
                policy::Verdict::Refuse(self.cited(&rule)?, message.into())
            }
        })
    }

    pub fn requirements(&self, all: Vec<Requirement>) -> Result<Requirements, FaultKind> {
        if all.len() > MAX_REQUIREMENTS {
            return Err(malformed(format!("it holds more than {MAX_REQUIREMENTS} requirements")));
        }
        let is_role = |it: &str| (1..=MAX_ROLE_BYTES).contains(&it.len()) && one_line(it) == it;
        let read = |Requirement { rule, role, passkey }| match role.as_deref() {
            None if !passkey => Err(malformed("a requirement has neither a role nor a passkey")),
            Some(name) if !is_role(name) => {
                Err(malformed(format!("a role is not one line of up to {MAX_ROLE_BYTES} bytes")))
            }
            _ => Ok(policy::Requirement { ruling: self.cited(&rule)?, role, passkey }),
        };
        all.into_iter().map(read).collect()
    }

    pub(super) fn cited(&self, id: &str) -> Result<Ruling, FaultKind> {
        self.0.get(id).cloned().ok_or_else(|| malformed("it cites a rule that its manifest lacks"))
    }
}

/// Reads a list that must hold one answer for each of `asked` questions.
pub(crate) fn each<Answer, Checked>(
    answers: Vec<Answer>,
    asked: usize,
    read: impl FnMut(Answer) -> Result<Checked, FaultKind>,
) -> Result<Vec<Checked>, FaultKind> {
    if answers.len() != asked {
        return Err(malformed(format!("it holds {} answers to {asked} questions", answers.len())));
    }
    answers.into_iter().map(read).collect()
}

pub(crate) fn whitelist(kept: Vec<Kept>, entity: &Entity) -> Result<Whitelist, FaultKind> {
    let read = |kept: Kept| {
        entity
            .field(&kept.field)
            .ok_or_else(|| malformed("it keeps a field that the connector does not declare"))?;
        let treatment = Treatment::named(&kept.treatment, kept.number);
        Ok((
            kept.field,
            treatment.ok_or_else(|| malformed("it names a treatment that does not exist"))?,
        ))
    };
    kept.into_iter().map(read).collect()
}

fn malformed(how: impl Into<String>) -> FaultKind {
    FaultKind::Malformed(how.into())
}

impl From<Reserved> for policy::Reserved {
    fn from(Reserved { names, patterns }: Reserved) -> Self {
        Self { names: names.into_iter().collect(), patterns: patterns.into_iter().collect() }
    }
}
