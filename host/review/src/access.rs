//! A subject's level of access to each item.

use std::collections::BTreeMap;

use countersign_core::hook::{Opinions, Stance};
use countersign_core::offer::Offer;
use countersign_core::policy::{Requirements, Ruling, Treatment, Verdict};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Thing {
    pub(super) kind: &'static str,
    pub(super) name: String,
}

/// A subject's level of access to a [`Thing`].
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Access {
    Open,
    /// A field, with its treatment.
    Shown(Treatment),
    /// Listed with a reason, but not usable.
    Refused(Ruling),
    Hidden(Ruling),
    /// What a card with this change needs besides its confirmation.
    Needs(Requirements),
    /// The hook's verdict on an event.
    Said(Stance, Option<Ruling>),
}

impl Access {
    /// Whether this allows anything that `other` does not. `None` counts as hidden.
    pub(super) fn exceeds(&self, other: Option<&Self>) -> bool {
        match (self, other) {
            (Self::Hidden(_), _) => false,
            (Self::Said(this, _), Some(Self::Said(other, _))) => this < other,
            (Self::Needs(this), Some(Self::Needs(other))) => !this.imply(other),
            // A call that becomes possible is reported as that call, or as its process.
            (Self::Needs(_), _) => false,
            (_, None | Some(Self::Hidden(_))) | (Self::Open, Some(Self::Refused(_))) => true,
            (Self::Shown(this), Some(Self::Shown(other))) => this.exceeds(*other),
            _ => false,
        }
    }

    /// Caps this access at `most`. On a tie, returns `self`.
    pub(super) fn within(self, most: Option<Self>) -> Self {
        most.filter(|most| self.exceeds(Some(most))).unwrap_or(self)
    }

    /// Whether this is a process that is refused only by the profile.
    pub(super) fn is_only_listed(&self) -> bool {
        let native = Ruling::native(PROFILE, "");
        matches!(self, Self::Refused(it) if it.policy == native.policy && it.rule == native.rule)
    }

    pub(super) fn ruling(&self) -> Option<&Ruling> {
        match self {
            Self::Refused(ruling) | Self::Hidden(ruling) => Some(ruling),
            Self::Said(_, ruling) => ruling.as_ref(),
            Self::Needs(all) => all.iter().next().map(|it| &it.ruling),
            Self::Open | Self::Shown(_) => None,
        }
    }

    /// The label for this access in reports, which depends on the kind of `thing`.
    pub(super) fn word(&self, thing: &Thing) -> String {
        match (self, thing.kind) {
            (Self::Open, "process") => "runnable".into(),
            (Self::Open, "input") => "settable".into(),
            (Self::Open, "call") => "allowed".into(),
            (Self::Open, "rows") => "unfiltered".into(),
            (Self::Refused(_), "rows") => "filtered".into(),
            (Self::Open, "row") => "kept".into(),
            (Self::Open, _) => "offered".into(),
            (Self::Shown(Treatment::Show), _) => "shown".into(),
            (Self::Shown(treatment), _) => format!("shown as {treatment}"),
            (Self::Said(stance, _), _) => stance.name().replace('_', " "),
            (Self::Needs(all), _) if all.is_empty() => "not needed".into(),
            (Self::Needs(all), _) => format!("needs {all}"),
            (Self::Hidden(_), "input") => "not settable".into(),
            (Self::Refused(_), _) => "refused".into(),
            (Self::Hidden(_), _) => "hidden".into(),
        }
    }
}

impl From<Verdict> for Access {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Allow => Self::Open,
            Verdict::Refuse(ruling, _) => Self::Refused(ruling),
            Verdict::Hide(ruling) => Self::Hidden(ruling),
        }
    }
}

impl From<&Offer<'_>> for Access {
    fn from(offer: &Offer<'_>) -> Self {
        match offer {
            Offer::Tool(_) | Offer::Process(_) => Self::Open,
            Offer::Unusable(refusal) => Self::Refused(Ruling::native("inputs", &refusal.message)),
            Offer::Withheld(verdict) => verdict.clone().into(),
        }
    }
}

impl From<Opinions> for Access {
    fn from(opinions: Opinions) -> Self {
        Self::Said(opinions.stance(), opinions.strongest().next().map(|it| it.ruling.clone()))
    }
}

pub(super) type Reach = BTreeMap<Thing, Access>;

pub(super) fn thing(kind: &'static str, name: String) -> Thing {
    Thing { kind, name }
}

pub(super) fn hidden(rule: &str, reason: &str) -> Access {
    Access::Hidden(Ruling::native(rule, reason))
}

/// The name of the built-in rule that denies what a profile lacks.
pub(super) const PROFILE: &str = "profile";
