//! Lists what changed between two sides, and marks each change whose effect nothing showed.
//!
//! What is runnable or visible can be listed for a catalog. What a `call-check` allows cannot: it
//! shows only in the calls that are tried. So a change that may touch one must earn its pass.

use std::collections::BTreeSet;

use countersign_sandbox::{Policy, PolicySource, Sandbox};
use serde_json::{Value, json};

use super::cases::{Case, Standings, reaches, standings};
use super::changes::{self, Change};
use super::reach::Thing;
use super::side::{Side, decides_runnability, judges_calls};
use crate::Error;
use crate::operator::Progress;

/// Each changed setting is judged by deciding everything once more. Those beyond stay unexamined.
const MOST_EXAMINED: usize = 100;

/// Connector keys that are only words for people.
const WORDING: [&str; 4] = ["description", "label", "phrase", "plural"];

pub(super) struct Examiner<'a> {
    pub(super) old: &'a Side,
    pub(super) new: &'a Side,
    pub(super) cases: &'a [Case],
    pub(super) before: &'a Standings,
    pub(super) after: &'a Standings,
    pub(super) sandbox: &'a Sandbox,
    /// Whether each side was judged over what its own connector declares.
    pub(super) own_catalogs: bool,
}

impl Examiner<'_> {
    pub(super) fn changes(&self, progress: Progress<'_>) -> Result<Vec<Change>, Error> {
        let mut all = Vec::new();
        for old in self.old.policies.policies() {
            match self.new.counterpart(old) {
                Some(new) => all.extend(self.between(old, new, progress)?),
                None => {
                    let unexamined = self.may_hide_the_unlisted(old)
                        || (judges_calls(old)
                            && !self.a_call_shows(self.old.with(old.name(), None))?);
                    all.push(Change { unexamined, ..component(old.name(), Some(old), None) });
                }
            }
        }
        // A further policy can only narrow.
        let added =
            self.new.policies.policies().iter().filter(|it| self.old.counterpart(it).is_none());
        all.extend(added.map(|new| component(new.name(), None, Some(new))));

        if let (Some(old), Some(new)) = (&self.old.set_up, &self.new.set_up) {
            for ((of, old), new) in
                ["configuration", "connector"].iter().zip(&old.documents).zip(&new.documents)
            {
                let each = changes::between(of, old, new).into_iter();
                all.extend(each.map(|change| Change {
                    unexamined: !is_accounted_for(&change, self.own_catalogs),
                    ..change
                }));
            }
        }
        Ok(all)
    }

    fn between(
        &self,
        old: &Policy,
        new: &Policy,
        progress: Progress<'_>,
    ) -> Result<Vec<Change>, Error> {
        let (name, in_doubt) = (new.name(), judges_calls(old) || judges_calls(new));
        let mut all = Vec::new();
        if old.digest() != new.digest() {
            // The new code under the old settings, so that no setting's effect is taken for its own.
            let shown = match self.reload(new, old.settings().clone()) {
                Some(policy) => self.a_call_shows(self.old.with(old.name(), Some(policy)))?,
                None => false,
            };
            all.push(Change {
                unexamined: in_doubt && !shown,
                ..component(name, Some(old), Some(new))
            });
        }
        let settings = changes::between(name, old.settings(), new.settings());
        let count = settings.len().min(MOST_EXAMINED) as u64;
        for (index, change) in settings.into_iter().enumerate() {
            let shown = in_doubt && index < MOST_EXAMINED && self.undoing_shows(new, &change)?;
            all.push(Change { unexamined: in_doubt && !shown, ..change });
            progress(count.min(index as u64 + 1), count);
        }
        if self.may_hide_the_unlisted(old) {
            all.iter_mut().for_each(|change| change.unexamined = true);
        }
        let limits = [old, new].map(|policy| json!({"(sandbox)": policy.limits()}));
        all.extend(changes::between(name, &limits[0], &limits[1]));
        Ok(all)
    }

    /// Whether `policy` may have been hiding resources or skills that could not be listed.
    fn may_hide_the_unlisted(&self, policy: &Policy) -> bool {
        decides_runnability(policy) && self.new.unlisted().is_some()
    }

    /// Whether each part of this `change` to `policy`'s settings is the cause of some difference
    /// between the two sides: taken back by itself, it changes something that they disagree on.
    fn undoing_shows(&self, policy: &Policy, change: &Change) -> Result<bool, Error> {
        let between_sides: BTreeSet<_> = differences(self.before, self.after).collect();
        for part in change.parts() {
            let undone = part.undone(policy.settings()).and_then(|it| self.reload(policy, it));
            let Some(undone) = undone else { return Ok(false) };
            let without = standings(&self.new.with(policy.name(), Some(undone)), 1, self.cases)?;
            if !differences(&without, self.after).any(|it| between_sides.contains(&it)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `side` decides some call otherwise than the old side does.
    fn a_call_shows(&self, side: Side) -> Result<bool, Error> {
        let standings = standings(&side, 0, self.cases)?;
        Ok(differences(&standings, self.before).any(|(_, thing)| thing.kind == "call"))
    }

    fn reload(&self, policy: &Policy, settings: Value) -> Option<Policy> {
        self.sandbox.load(PolicySource { settings, ..policy.source().clone() }).ok()
    }
}

/// Each thing of which either offers more than the other, after its person's place in both.
/// Another rule for the same verdict shows nothing.
fn differences(one: &Standings, other: &Standings) -> impl Iterator<Item = (usize, Thing)> {
    let mut found = Vec::new();
    for (place, (one, other)) in reaches(one).zip(reaches(other)).enumerate() {
        for (these, those) in [(one, other), (other, one)] {
            let more = these.iter().filter(|(thing, access)| access.exceeds(those.get(*thing)));
            found.extend(more.map(|(thing, _)| (place, thing.clone())));
        }
    }
    found.into_iter()
}

fn component(name: &str, old: Option<&Policy>, new: Option<&Policy>) -> Change {
    let digest = |policy: &Policy| json!(policy.digest());
    Change::new(name, vec!["(component)".into()], old.map(digest), new.map(digest))
}

/// Whether a change to the configuration or the connector is harmless, or shows among the shifts.
/// Any other, such as a route or a limit, changes what is sent without changing what is offered.
fn is_accounted_for(change: &Change, own_catalogs: bool) -> bool {
    let came_or_went = own_catalogs && (change.old.is_none() || change.new.is_none());
    match Vec::from_iter(change.path.iter().map(String::as_str)).as_slice() {
        ["switches", ..] | ["conversation", "tools"] => true,
        ["(pinned)", _] => change.old.is_none(),
        ["entities" | "tools" | "processes", _] => came_or_went,
        ["entities", _, "fields", _] if came_or_went => {
            change.old.as_ref().is_none_or(|it| it["for_policies"] != true)
        }
        // Deeper down, these words may be the names of a body's members.
        ["entities" | "tools" | "processes", _, key]
        | [_, _, "fields" | "filters" | "inputs", _, key] => WORDING.contains(key),
        _ => false,
    }
}
