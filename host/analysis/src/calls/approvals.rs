//! `[[approvals]]`: which cards need a second person, or a passkey.
//!
//! Among the cards that go without some role or passkey, an entry that asks for it is a limit: its
//! `above` is a `max_sum`, and with no `above` it allows no card. So each is searched as one.

use std::collections::BTreeMap;

use super::bound::Bound;
use super::{escapes, limits};
use crate::Scope;
use crate::candidate::Findings;
use crate::probe::Probe;
use crate::processes::Runnable;
use crate::search::{Rule, Undecided, Work};
use crate::settings::Settings;
use crate::values::decimal;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Need<'a> {
    Role(&'a str),
    Passkey,
}

/// By process, and by what they ask for.
type Approvals<'a> = BTreeMap<(&'a str, Need<'a>), Vec<Rule<Bound>>>;

pub(crate) fn search(
    sides: [&[Settings]; 2],
    scope: Scope<'_>,
    work: &Work,
    found: &mut Findings,
) -> Result<(), Undecided> {
    let (old, new) = (approvals(sides[0])?, approvals(sides[1])?);
    let (limits, runnable) = (limits(sides[1])?, Runnable::of(sides[1]));
    for (key @ (name, _), rules) in &old {
        // A card that a limit refuses needs no approval.
        let rivals = Vec::from_iter(new.get(key).into_iter().chain(limits.get(name)).flatten());
        for ended in escapes(name, rules, &rivals, &runnable, scope, work, Probe::Approval) {
            found.note(&format!("approvals of {name}"), ended);
        }
    }
    Ok(())
}

fn approvals(side: &[Settings]) -> Result<Approvals<'_>, Undecided> {
    let mut all = Approvals::new();
    for entry in side.iter().flat_map(|it| &it.approvals) {
        let role = entry.role.as_deref().map(Need::Role);
        for need in role.into_iter().chain(entry.passkey.then_some(Need::Passkey)) {
            let test = match entry.input.clone().zip(entry.above.as_ref()) {
                Some((input, most)) => {
                    Bound::Sum(input, decimal(most).ok_or("an approval cannot be read")?)
                }
                None => Bound::Never,
            };
            let rule = Rule { guard: entry.guard(), test };
            all.entry((entry.process.as_str(), need)).or_default().push(rule);
        }
    }
    Ok(all)
}
