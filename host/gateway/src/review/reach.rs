//! All that one subject's assistant could run, set and see, decided without a gateway.

use std::collections::BTreeMap;

use countersign_core::catalog::{Catalog, FieldRef, Input, Kind, Parameter, Process};
use countersign_core::form::Form;
use countersign_core::hook::{Opinions, Stance};
use countersign_core::policy::{
    Decided, Fault, Item, Ruling, Subject, Treatment, Verdict, Whitelist,
};
use countersign_core::switch::{SwitchKind, Switches};
use countersign_core::view::View;
use countersign_sandbox::{Decision, PolicySet};
use serde::Serialize;

use crate::decision::tool_item;

/// How many items go in one question, so that no catalog is too large for a policy's memory.
pub(super) const AT_ONCE: usize = 500;

/// Something that can be offered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Thing {
    pub(super) kind: &'static str,
    pub(super) name: String,
}

/// How much of a thing is offered.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Access {
    Open,
    /// A field, shown like this.
    Shown(Treatment),
    /// Named with a reason, but not usable.
    Refused(Ruling),
    Hidden(Ruling),
    /// What a hook would say of an event.
    Said(Stance, Option<Ruling>),
}

impl Access {
    /// Whether this offers anything that `other` does not. A thing that is absent is hidden.
    pub(super) fn exceeds(&self, other: Option<&Self>) -> bool {
        match (self, other) {
            (Self::Hidden(_), _) => false,
            (Self::Said(this, _), Some(Self::Said(other, _))) => this < other,
            (_, None | Some(Self::Hidden(_))) | (Self::Open, Some(Self::Refused(_))) => true,
            (Self::Shown(this), Some(Self::Shown(other))) => this.and(*other) != *this,
            _ => false,
        }
    }

    pub(super) fn ruling(&self) -> Option<&Ruling> {
        match self {
            Self::Refused(ruling) | Self::Hidden(ruling) => Some(ruling),
            Self::Said(_, ruling) => ruling.as_ref(),
            Self::Open | Self::Shown(_) => None,
        }
    }

    /// One word for it, as befits the `thing`.
    pub(super) fn word(&self, thing: &Thing) -> String {
        match (self, thing.kind) {
            (Self::Open, "process") => "runnable".into(),
            (Self::Open, "input") => "settable".into(),
            (Self::Open, "call") => "allowed".into(),
            (Self::Open, _) => "offered".into(),
            (Self::Shown(Treatment::Show), _) => "shown".into(),
            (Self::Shown(treatment), _) => format!("shown as {treatment}"),
            (Self::Said(stance, _), _) => stance.name().replace('_', " "),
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

impl From<Opinions> for Access {
    fn from(opinions: Opinions) -> Self {
        Self::Said(opinions.stance(), opinions.strongest().next().map(|it| it.ruling.clone()))
    }
}

pub(super) type Reach = BTreeMap<Thing, Access>;

/// Policies, and what they are asked about.
#[derive(Clone, Copy)]
pub(super) struct Bench<'a> {
    pub(super) policies: &'a PolicySet,
    pub(super) catalog: &'a Catalog,
    /// The rest of a whole set-up. Without it the policies are judged as one part of some set-up,
    /// in which others allow all that these have no opinion on.
    pub(super) switches: Option<&'a Switches>,
}

impl Bench<'_> {
    pub(super) fn reach(&self, subject: &Subject) -> Result<Reach, Fault> {
        let mut views = BTreeMap::new();
        for entity in self.catalog.entities() {
            let everything =
                || entity.fields.iter().map(|it| (it.name.clone(), Treatment::Show)).collect();
            let ask = || self.policies.whitelist(subject, entity);
            let whitelist: Whitelist = self.decide(Decision::Whitelist, ask, everything)?;
            views.insert(entity.name.as_str(), View::new(entity, &whitelist));
        }
        let mut reach = Reach::new();
        for (entity, view) in &views {
            for field in &view.entity().fields {
                let off = || hidden("whitelist", "Its whitelist leaves the field out.");
                let access = view.treatment(&field.name).map_or_else(off, Access::Shown);
                reach.insert(thing("field", format!("{entity}.{}", field.name)), access);
            }
        }
        self.tools(subject, &views, &mut reach)?;
        for some in Vec::from_iter(self.catalog.processes()).chunks(AT_ONCE) {
            self.processes(some, subject, &views, &mut reach)?;
        }
        Ok(reach)
    }

    fn tools(
        &self,
        subject: &Subject,
        views: &BTreeMap<&str, View<'_>>,
        reach: &mut Reach,
    ) -> Result<(), Fault> {
        let tenant = subject.facts.tenant.as_deref();
        let verdicts =
            self.runnability(subject, &Vec::from_iter(self.catalog.tools().map(tool_item)))?;
        for (tool, verdict) in self.catalog.tools().zip(verdicts) {
            let is_clear = |it: &FieldRef| {
                views.get(it.entity.as_str()).is_some_and(|view| view.is_clear(&it.field))
            };
            let offers = |it: &Parameter| {
                views.get(tool.entity.as_str()).is_some_and(|view| view.offers(it))
                    && it.covers_elsewhere.iter().all(is_clear)
            };
            let access = if self
                .switches
                .is_some_and(|it| !it.is_on(SwitchKind::Tools, &tool.entity, tenant))
            {
                hidden("switched-off", "Its entity's read tools are not switched on.")
            } else if verdict == Verdict::Allow
                && tool.parameters.iter().any(|it| it.input.required && !offers(it))
            {
                hidden(
                    "whitelist",
                    "It needs an argument that covers a field which is masked or hidden.",
                )
            } else {
                verdict.into()
            };
            reach.insert(thing("tool", tool.name.clone()), access);
        }
        Ok(())
    }

    fn processes(
        &self,
        processes: &[&Process],
        subject: &Subject,
        views: &BTreeMap<&str, View<'_>>,
        reach: &mut Reach,
    ) -> Result<(), Fault> {
        let verdicts = self
            .runnability(subject, &Vec::from_iter(processes.iter().copied().map(Item::Process)))?;
        let reserved = self.policies.reserved_names(subject, processes).answer?;
        for ((process, verdict), reserved) in processes.iter().zip(verdicts).zip(reserved) {
            let objection =
                self.switches.and_then(|switches| switches.against(process, &subject.facts));
            let mut access = match (verdict, objection) {
                (Verdict::Allow | Verdict::Refuse(..), Some(ruling)) => Access::Hidden(ruling),
                (verdict, _) => verdict.into(),
            };
            if access == Access::Open {
                let is_clear = |set: &countersign_core::catalog::FieldRef| {
                    views.get(set.entity.as_str()).is_some_and(|view| view.is_clear(&set.field))
                };
                match Form::new(process, reserved, &is_clear) {
                    Ok(form) => note_inputs(&process.name, process.inputs(), form.inputs(), reach),
                    Err(refusal) => {
                        access = Access::Refused(Ruling::native("inputs", &refusal.message))
                    }
                }
            }
            reach.insert(thing("process", process.name.clone()), access);
        }
        Ok(())
    }

    fn runnability(&self, subject: &Subject, items: &[Item<'_>]) -> Result<Vec<Verdict>, Fault> {
        let ask = || self.policies.runnability(subject, items);
        self.decide(Decision::Runnability, ask, || vec![Verdict::Allow; items.len()])
    }

    fn decide<T>(
        &self,
        decision: Decision,
        ask: impl FnOnce() -> Decided<T>,
        no_objection: impl FnOnce() -> T,
    ) -> Result<T, Fault> {
        let has_opinion = self
            .policies
            .policies()
            .iter()
            .any(|policy| policy.decisions().any(|it| it == decision));
        if has_opinion || self.switches.is_some() { ask().answer } else { Ok(no_objection()) }
    }
}

/// Notes which of the `declared` inputs beneath `path` are `settable`, members of objects included.
fn note_inputs(path: &str, declared: &[Input], settable: &[Input], reach: &mut Reach) {
    fn members(kind: &Kind) -> &[Input] {
        match kind {
            Kind::Object(members) => members,
            Kind::List(item) => members(item),
            _ => &[],
        }
    }
    for input in declared {
        let path = format!("{path}.{}", input.name);
        let kept = settable.iter().find(|it| it.name == input.name);
        if let Some(kept) = kept {
            note_inputs(&path, members(&input.kind), members(&kept.kind), reach);
        }
        let closed = || {
            hidden(
                "inputs",
                "It is reserved, cannot be shown, or sets a field that is masked or hidden.",
            )
        };
        reach.insert(thing("input", path), kept.map_or_else(closed, |_| Access::Open));
    }
}

pub(super) fn thing(kind: &'static str, name: String) -> Thing {
    Thing { kind, name }
}

fn hidden(rule: &str, reason: &str) -> Access {
    Access::Hidden(Ruling::native(rule, reason))
}
