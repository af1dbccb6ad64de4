//! Lists what changed between two sides, and marks each change that needs review.
//!
//! Comparing a sample of people and calls can prove that a change widens access, but never that it
//! does not. So a change is unexamined unless it is known to narrow, or causes a reported widening.

use std::collections::BTreeSet;

use countersign_engine::Error;
use countersign_policy::{Decision, Policy, PolicySource, Sandbox};
use serde_json::json;

use super::cases::{Case, Standings, reaches, standings};
use super::changes::{self, Change};
use super::narrowing;
use super::side::Side;
use crate::access::Thing;
use crate::operator::Progress;

/// Tracing a setting to a widening re-evaluates everything, so only this many are traced per
/// policy.
const MAX_EXAMINED: usize = 100;

/// These decisions deny by default, so adding the first policy that makes one grants access.
const GRANTING: [Decision; 2] = [Decision::Runnability, Decision::Whitelist];

pub(super) struct Examiner<'a> {
    pub(super) old: &'a Side,
    pub(super) new: &'a Side,
    pub(super) cases: &'a [Case],
    pub(super) before: &'a Standings,
    pub(super) after: &'a Standings,
    pub(super) sandbox: &'a Sandbox,
}

impl Examiner<'_> {
    pub(super) fn changes(&self, progress: Progress<'_>) -> Result<Vec<Change>, Error> {
        let mut all = Vec::new();
        for pair in self.old.paired_with(self.new) {
            match pair {
                [Some(old), Some(new)] => all.extend(self.between(old, new, progress)?),
                [Some(old), None] => all.push(component(old.name(), Some(old), None)),
                [None, Some(new)] => {
                    let grants = |it| GRANTING.contains(&it) && !self.old.decides(it);
                    let lifts_a_cut =
                        |it: Decision| it == Decision::Whitelist && self.may_cut_beside(None);
                    let unexamined = new.decisions().any(|it| grants(it) || lifts_a_cut(it));
                    all.push(Change { unexamined, ..component(new.name(), None, Some(new)) });
                }
                [None, None] => {}
            }
        }
        let (Some(old), Some(new)) = (&self.old.set_up, &self.new.set_up) else { return Ok(all) };

        let mut compare = |of, old, new, narrows: &dyn Fn(&Change) -> bool| {
            let each = changes::between(of, old, new).into_iter();
            all.extend(each.map(|change| Change { unexamined: !narrows(&change), ..change }));
        };
        // If the application supplies its own catalog, removing a table may lift a restriction.
        let declares_all = old.declared.is_some() && new.declared.is_some();
        compare(
            "configuration",
            &old.configuration,
            &new.configuration,
            &narrowing::in_configuration,
        );
        compare("connector", &old.connector, &new.connector, &|change| {
            declares_all && narrowing::in_connector(change)
        });
        // Monitored policies' verdicts are never applied.
        compare("monitored", &old.monitored, &new.monitored, &|_| true);
        Ok(all)
    }

    fn between(
        &self,
        old: &Policy,
        new: &Policy,
        progress: Progress<'_>,
    ) -> Result<Vec<Change>, Error> {
        let (name, mut all) = (new.name(), Vec::new());
        if self.new.set_up.is_some() && old.name() != name {
            let (was, is) = (Some(old.name().into()), Some(name.into()));
            all.push(Change {
                unexamined: false,
                ..Change::new(name, vec!["(name)".into()], was, is)
            });
        }
        if old.digest() != new.digest() {
            all.push(component(name, Some(old), Some(new)));
        }
        let widened: BTreeSet<_> = gains(self.before, self.after).collect();
        let settings = changes::between(name, old.settings(), new.settings());
        let is_cut_elsewhere = self.may_cut_beside(Some(old.name()));
        let count = settings.len().min(MAX_EXAMINED) as u64;
        for (index, change) in settings.into_iter().enumerate() {
            let examined = narrowing::in_settings(&change, [old, new], is_cut_elsewhere)
                || index < MAX_EXAMINED && self.causes_any(&widened, new, &change)?;
            all.push(Change { unexamined: !examined, ..change });
            progress(count.min(index as u64 + 1), count);
        }
        // Limits matter too: a policy that runs out of fuel or memory refuses the call.
        let limits = [old, new].map(|policy| json!({"(sandbox)": policy.limits()}));
        all.extend(changes::between(name, &limits[0], &limits[1]));
        Ok(all)
    }

    /// Whether an old policy other than `name` may truncate a field.
    fn may_cut_beside(&self, name: Option<&str>) -> bool {
        let old = self.old.paired_with(self.new).into_iter().filter_map(|[old, _]| old);
        old.filter(|it| Some(it.name()) != name).any(narrowing::may_cut)
    }

    /// Whether reverting `change` in `policy`'s settings narrows any of the `widened` items.
    fn causes_any(
        &self,
        widened: &BTreeSet<(usize, &Thing)>,
        policy: &Policy,
        change: &Change,
    ) -> Result<bool, Error> {
        let undone = change.undone(policy.settings()).filter(|_| !widened.is_empty());
        let undone = undone.map(|settings| PolicySource { settings, ..policy.source().clone() });
        let Some(Ok(undone)) = undone.map(|source| self.sandbox.load(source)) else {
            return Ok(false);
        };
        let without = standings(&self.new.with(&undone), 1, self.cases)?;
        Ok(gains(&without, self.after).any(|it| widened.contains(&it)))
    }
}

/// Each item to which `after` gives more access than `before`, with the index of its [`Reach`].
fn gains<'a>(before: &Standings, after: &'a Standings) -> impl Iterator<Item = (usize, &'a Thing)> {
    reaches(before).zip(reaches(after)).enumerate().flat_map(|(place, (before, after))| {
        let more = after.iter().filter(move |(thing, access)| access.exceeds(before.get(*thing)));
        more.map(move |(thing, _)| (place, thing))
    })
}

fn component(name: &str, old: Option<&Policy>, new: Option<&Policy>) -> Change {
    let digest = |policy: &Policy| json!(policy.digest());
    Change::new(name, vec!["(component)".into()], old.map(digest), new.map(digest))
}
