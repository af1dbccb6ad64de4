//! Lists what changed between two sides, and marks each change that needs review.
//!
//! Comparing a sample of people and calls can prove that a change widens access, but never that it
//! does not. So a change is unexamined unless it is known to narrow, or causes a reported widening.
//! Only `standard`'s settings are compared exactly, and those are unexamined where a doubt is left.

use std::collections::BTreeSet;

use countersign_analysis::{Area, Concealed, Doubt, is_standard};
use countersign_core::catalog::Catalog;
use countersign_engine::Error;
use countersign_policy::{Decision, Limits, Policy, PolicySource, Sandbox};
use serde_json::json;

use super::cards;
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
    /// The new side's own catalog, or else the given one.
    pub(super) catalog: Option<&'a Catalog>,
    pub(super) before: &'a Standings,
    pub(super) after: &'a Standings,
    /// What the exact comparison left open. `None` unless both sides have a `standard`.
    pub(super) doubts: Option<&'a [Doubt]>,
    pub(super) sandbox: &'a Sandbox,
}

impl Examiner<'_> {
    pub(super) fn changes(&self, progress: Progress<'_>) -> Result<Vec<Change>, Error> {
        let mut all = Vec::new();
        for pair in self.old.paired_with(self.new) {
            match pair {
                [Some(old), Some(new)] => all.extend(self.between(old, new, progress)?),
                // Their settings were compared together with those of the others.
                [old @ Some(one), new @ None] | [old @ None, new @ Some(one)]
                    if is_standard(one)
                        && *one.limits() == Limits::default()
                        && self.doubts.is_some() =>
                {
                    let unexamined = self.doubts.is_some_and(|it| !it.is_empty());
                    all.push(Change { unexamined, ..component(one.name(), old, new) });
                }
                [Some(old), None] => all.push(component(old.name(), Some(old), None)),
                [None, Some(new)] => {
                    let grants = |it| GRANTING.contains(&it) && !self.old.decides(it);
                    let unexamined = new.decisions().any(|it| grants(it) || self.may_loosen(it));
                    let added = component(new.name(), None, Some(new));
                    all.push(Change { unexamined, narrows: true, ..added });
                }
                [None, None] => {}
            }
        }
        let (Some(old), Some(new)) = (&self.old.set_up, &self.new.set_up) else { return Ok(all) };

        let mut compare = |of, old, new, passes: &dyn Fn(&Change) -> bool| {
            let each = changes::between(of, old, new).into_iter();
            all.extend(each.map(|change| Change {
                unexamined: !passes(&change),
                narrows: !passes(&change.reversed()),
                ..change
            }));
        };
        // If the application supplies its own catalog, removing a table may lift a restriction.
        let catalogs = old.declared.as_deref().zip(new.declared.as_deref());
        compare(
            "configuration",
            &old.configuration,
            &new.configuration,
            &narrowing::in_configuration,
        );
        compare("connector", &old.connector, &new.connector, &|change| {
            catalogs.is_some_and(|it| narrowing::in_connector(change, it.into()))
        });
        // Monitored policies' verdicts are never applied.
        compare("monitored", &old.monitored, &new.monitored, &|_| true);
        // A look-up is tied to an entity by its path, so a change to another table can untie it.
        for (key, was) in &old.lookups {
            let Some(is) = new.lookups.get(key).filter(|is| *is != was) else { continue };
            let path = vec![key.clone(), "(entities)".into()];
            all.push(Change::new("connector", path, Some(json!(was)), Some(json!(is))));
        }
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
        let doubts = self.doubts.filter(|_| is_standard(old) && is_standard(new));
        let count = settings.len().min(MAX_EXAMINED) as u64;
        for (index, change) in settings.into_iter().enumerate() {
            let examined = match doubts {
                Some(doubts) => (change.path.first().and_then(|key| Area::of(key)))
                    .is_some_and(|area| doubts.iter().all(|it| it.area != area)),
                None => index < MAX_EXAMINED && self.causes_any(&widened, new, &change)?,
            };
            all.push(Change { unexamined: !examined, ..change });
            progress(count.min(index as u64 + 1), count);
        }
        // Limits matter too: a policy that runs out of fuel or memory refuses the call.
        let limits = [old, new].map(|policy| json!({"(sandbox)": policy.limits()}));
        all.extend(changes::between(name, &limits[0], &limits[1]));
        Ok(all)
    }

    /// Whether one more policy that makes `decision` could allow more. A card relies on what it shows,
    /// and free-form JSON is withheld for a masked field within it, but not for a hidden one.
    fn may_loosen(&self, decision: Decision) -> bool {
        let entities = self.cases.iter().flat_map(|it| it.catalogs[1].entities());
        let is_nested = entities.flat_map(|it| &it.fields).any(|field| !field.inside.is_empty());
        let loosens = |it| cards::loosened_by(&it, self.catalog, &self.new.policies).is_some();
        match decision {
            Decision::Whitelist => is_nested || loosens(Concealed::Anything),
            Decision::RowFilter => self.catalog.is_none_or(|catalog| {
                catalog.entities().any(|it| loosens(Concealed::Rows(it.name.clone())))
            }),
            _ => false,
        }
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
