//! Searches each area of the settings, and has the sandbox confirm what was found.

use std::collections::HashSet;
use std::sync::Arc;

use countersign_core::policy::Subject;
use countersign_policy::{Decision, Policy, PolicySet};
use serde_json::{Value, json};

use crate::candidate::{Candidate, Findings};
use crate::probe::Probe;
use crate::search::Work;
use crate::settings::{Area, Settings, is_standard};
use crate::{Scope, calls, fields, names, processes, rows};

/// What the new settings allow beyond the old. If both lists are empty, that is nothing.
#[derive(Debug, Default)]
pub struct Comparison {
    pub widenings: Vec<Widening>,
    pub doubts: Vec<Doubt>,
}

/// Something that the sandbox allowed under the new policies, and not as freely under the old.
#[derive(Debug)]
pub struct Widening {
    /// `process`, `tool`, `resource`, `skill`, `input`, `field`, `row`, `call` or `approval`.
    pub kind: &'static str,
    pub name: String,
    /// Each side's answer, with the rule that decided it.
    pub old: String,
    pub new: String,
    /// A value that shows the difference, where the answers alone would suggest a narrowing.
    pub short_value: Option<String>,
    /// The person, in words.
    pub person: String,
    /// Their assistant's profile, if it can matter.
    pub profile: Option<String>,
    /// The person and the question, as data.
    pub example: Value,
}

/// Something that may be allowed now, and was not before.
#[derive(Debug)]
pub struct Doubt {
    pub area: Area,
    pub reason: String,
    /// It cannot happen with the application as it is known.
    pub is_hypothetical: bool,
}

/// Something of which less may be shown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concealed {
    /// A field, after its entity.
    Field(String, String),
    /// Some rows of this entity.
    Rows(String),
    /// It is not known what.
    Anything,
}

/// Compares the settings of the `standard` policies among `old` with those among `new`. The other
/// policies take part only in confirming. `None` unless both have a `standard`.
pub fn compare(old: &PolicySet, new: &PolicySet, scope: Scope<'_>) -> Option<Comparison> {
    let mut all = Comparison::default();
    let mut seen = HashSet::new();
    for (area, found) in search(old, new, scope)? {
        let undecided = found.undecided.into_iter().map(|(topic, why)| format!("{topic}: {why}"));
        for reason in undecided.filter(|it| seen.insert(it.clone())) {
            all.doubts.push(Doubt { area, reason, is_hypothetical: false });
        }
        for mut candidate in found.candidates {
            if let Probe::Row(entity, _) = &candidate.probe {
                candidate.is_hypothetical |=
                    scope.is_whole_catalog && scope.entity(entity).is_none();
            }
            let permission = candidate.probe.permission().cloned();
            candidate.subject = candidate.subject.at(scope.from);
            Arc::make_mut(&mut candidate.subject.facts).permissions.extend(permission);
            if seen.insert(topic(&candidate)) {
                match confirm(area, &candidate, [old, new]) {
                    Ok(widening) => all.widenings.push(widening),
                    Err(doubt) => all.doubts.push(doubt),
                }
            }
        }
    }
    Some(all)
}

/// Whether [`compare`] would find anything. It runs nothing in the sandbox.
pub fn may_widen(old: &PolicySet, new: &PolicySet, scope: Scope<'_>) -> bool {
    let is_empty = |(_, it): &(Area, Findings)| it.candidates.is_empty() && it.undecided.is_empty();
    !search(old, new, scope).is_some_and(|all| all.iter().all(is_empty))
}

/// What the `new` settings may show less of than the `old` ones, to anyone.
pub fn concealed(old: &PolicySet, new: &PolicySet, scope: Scope<'_>) -> Vec<Concealed> {
    let mut all = Vec::new();
    for (area, found) in search(new, old, scope).into_iter().flatten() {
        if matches!(area, Area::Fields | Area::Rows) && !found.undecided.is_empty() {
            all.push(Concealed::Anything);
        }
        all.extend(found.candidates.into_iter().filter_map(|it| match it.probe {
            Probe::Field(entity, field) => Some(Concealed::Field(entity.name, field)),
            Probe::Row(entity, _) => Some(Concealed::Rows(entity)),
            _ => None,
        }));
    }
    all.sort();
    all.dedup();
    all
}

fn search(
    old: &PolicySet,
    new: &PolicySet,
    scope: Scope<'_>,
) -> Option<[(Area, Findings); Area::ALL.len()]> {
    if ![old, new].iter().all(|side| side.policies().iter().any(is_standard)) {
        return None;
    }
    let may_mask =
        |it: &Policy| !is_standard(it) && it.decisions().any(|it| it == Decision::Whitelist);
    let has_other_whitelist = old.policies().iter().any(may_mask);
    let settings = Settings::of_each(old).ok().zip(Settings::of_each(new).ok());
    Some(Area::ALL.map(|area| {
        let (work, mut found) = (Work::default(), Findings::default());
        let sides = settings.as_ref().map(|(old, new)| [&old[..], &new[..]]);
        let sides = sides.ok_or("they have a key that cannot be compared");
        let ended = sides.and_then(|sides| match area {
            Area::Processes => processes::search(sides, scope, &work, &mut found),
            Area::Reserved => names::search_reserved(sides, scope, &work, &mut found),
            Area::Restricted => names::search_restricted(sides, scope, &work, &mut found),
            Area::Fields => fields::search(sides, has_other_whitelist, scope, &work, &mut found),
            Area::Rows => {
                rows::search(sides, scope, &work, &mut found);
                Ok(())
            }
            Area::Limits => calls::search(sides, scope, &work, &mut found),
            Area::Approvals => calls::approvals::search(sides, scope, &work, &mut found),
        });
        found.note(&format!("the settings of {area:?}").to_lowercase(), ended.map(|()| None));
        (area, found)
    }))
}

fn confirm(area: Area, candidate: &Candidate, sides: [&PolicySet; 2]) -> Result<Widening, Doubt> {
    let Candidate { subject, probe, is_hypothetical } = candidate;
    let doubt = |why: String, is_hypothetical| Doubt {
        area,
        reason: format!("{}: {why}", topic(candidate)),
        is_hypothetical,
    };
    let (old, new) = match sides.map(|side| probe.ask(side, subject)) {
        [Ok(old), Ok(new)] => (old, new),
        [Err(fault), _] | [_, Err(fault)] => return Err(doubt(fault.to_string(), false)),
    };
    if !new.exceeds(&old) {
        let why = format!(
            "the settings seem to allow more, but the sandbox says {} → {}",
            old.words, new.words
        );
        // What the catalog says of a process or a field holds for every person.
        return Err(doubt(why, matches!(probe, Probe::Process(_) | Probe::Field(..))));
    }
    if *is_hypothetical {
        return Err(doubt(
            format!("{} → {}, if the set-up ever has it", old.words, new.words),
            true,
        ));
    }
    let mut example = probe.to_json();
    example["person"] = json!(subject);
    Ok(Widening {
        kind: probe.kind(),
        name: probe.name(),
        short_value: new.short_value(&old),
        old: old.words,
        new: new.words,
        person: in_words(subject),
        profile: (area == Area::Restricted).then(|| subject.profile.clone()),
        example,
    })
}

fn topic(Candidate { subject, probe, .. }: &Candidate) -> String {
    format!("{} {}, for {}", probe.kind(), probe.name(), in_words(subject))
}

fn in_words(subject: &Subject) -> String {
    let (facts, roles) = (&subject.facts, Vec::from_iter(subject.facts.roles.iter().cloned()));
    let roles = match &roles[..] {
        [] => "no role".into(),
        [only] => format!("role {only}"),
        _ => format!("roles {}", roles.join(" + ")),
    };
    let id = Some(("id", subject.id_in_application())).filter(|(_, id)| *id != "someone");
    let tenant = facts.tenant.as_deref().map(|it| ("tenant", it));
    let attributes = facts.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let others = id.into_iter().chain(tenant).chain(attributes);
    let others = Vec::from_iter(others.map(|(name, value)| format!("{name} {}", json!(value))));
    if others.is_empty() { roles } else { format!("{roles} with {}", others.join(" and ")) }
}
