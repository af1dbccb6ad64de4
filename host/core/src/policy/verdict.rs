use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::text::Untrusted;

/// A policy's answer about one item or call.
///
/// Verdicts are ordered by strictness, so the verdict of several policies is the greatest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    /// Refused, with a message for the assistant.
    Refuse(Ruling, Untrusted),
    /// Answered as if it did not exist.
    Hide(Ruling),
}

impl Verdict {
    /// The stricter of the two. Ties go by policy and rule name, so order never matters.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        self.max(other)
    }

    pub fn ruling(&self) -> Option<&Ruling> {
        match self {
            Self::Allow => None,
            Self::Refuse(ruling, _) | Self::Hide(ruling) => Some(ruling),
        }
    }
}

/// Which rule of which policy objected. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ruling {
    pub policy: Arc<str>,
    pub rule: Arc<str>,
    /// The rule's fixed reason, from the manifest. It cannot depend on any record.
    pub reason: Arc<Untrusted>,
}

impl Ruling {
    /// Why everything is hidden when no loaded policy exports `runnability`.
    pub fn no_policy() -> Self {
        Self::native("no-policy", "No loaded policy decides what is runnable.")
    }

    /// An objection by the gateway itself.
    pub fn native(rule: &str, reason: &str) -> Self {
        Self { policy: "countersign".into(), rule: rule.into(), reason: Arc::new(reason.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hiding_outranks_refusing_which_outranks_allowing() {
        let refuse = Verdict::Refuse(Ruling::native("z", ""), "no".into());
        let hide = Verdict::Hide(Ruling::native("a", ""));
        for (weaker, stricter) in [(&Verdict::Allow, &refuse), (&refuse, &hide)] {
            assert_eq!(&weaker.clone().and(stricter.clone()), stricter);
            assert_eq!(&stricter.clone().and(weaker.clone()), stricter);
        }
    }
}
