//! What two policies, or two set-ups, decide differently.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::policy::{Call, Facts, Subject};
use serde::Serialize;
use serde_json::json;

use super::Change;
use super::examine::Examiner;
use super::ground::{Survey, made_up};
use super::reach::{Access, Bench, Reach, Thing, thing};
use super::side::{Side, SideChoice};
use crate::Error;
use crate::config::TomlFile;
use crate::decision::Question;
use crate::operator::Progress;

/// What to compare, and over what.
#[derive(Clone, Debug)]
pub struct DiffOptions {
    /// What is in force.
    pub old: SideChoice,
    /// What is proposed.
    pub new: SideChoice,
    /// A saved catalog, or a connector file. Set-ups have their own.
    pub catalog: Option<PathBuf>,
    /// A TOML file of people and their facts.
    pub people: Option<PathBuf>,
    /// Roles, each held by one made-up person.
    pub roles: Vec<String>,
    /// Scenarios, whose catalogs, people and calls are judged too.
    pub scenarios: Option<PathBuf>,
    /// Where compiled policies are kept from run to run.
    pub cache: Option<PathBuf>,
}

/// The differences, widening first.
#[derive(Debug, Default, Serialize)]
pub struct Diff {
    /// What becomes runnable, settable, visible or allowed.
    pub widened: Vec<Shift>,
    /// What stops being so.
    pub narrowed: Vec<Shift>,
    /// Each component, setting or other key that changed.
    pub changes: Vec<Change>,
    /// Whom the comparison covers.
    pub people: BTreeSet<String>,
    /// How many processes, tools, inputs and fields it covers.
    pub things: usize,
    /// How many calls it covers.
    pub calls: usize,
}

/// One thing that stands otherwise for some people.
#[derive(Debug, Serialize)]
pub struct Shift {
    /// `process`, `tool`, `input`, `field` or `call`.
    pub kind: &'static str,
    /// Its name.
    pub name: String,
    /// As it stood, with the rule that said so.
    pub old: String,
    /// As it would stand.
    pub new: String,
    /// For whom.
    pub people: BTreeSet<String>,
}

impl Diff {
    /// Whether a reviewer must look: something widens, or may.
    pub fn needs_review(&self) -> bool {
        !self.widened.is_empty() || self.changes.iter().any(|change| change.unexamined)
    }
}

/// Some people, and what they are judged over.
pub(super) struct Case {
    /// The old side's and the new side's.
    pub(super) catalogs: [Arc<Catalog>; 2],
    pub(super) people: BTreeMap<String, Subject>,
    /// What was asked of policies, each with its person's name, and as they were then.
    pub(super) calls: Vec<(String, Subject, Question)>,
}

impl Case {
    fn admit(&mut self, people: impl IntoIterator<Item = (String, Facts)>) {
        for (name, facts) in people {
            let subject = made_up(&name, facts, self.catalogs.iter().map(|it| &**it));
            self.people.insert(name, subject);
        }
    }
}

/// How everything stands for each person of each case.
pub(super) type Standings = BTreeMap<(usize, String), Reach>;

/// Compares the two sides over the given catalog, people and calls. It is no proof beyond them.
pub async fn diff(options: DiffOptions, progress: Progress<'_>) -> Result<Diff, Error> {
    let sandbox = crate::pipeline::sandbox(options.cache.clone())?;
    let old = options.old.load(None, &sandbox)?;
    let new =
        options.new.load(old.policies.policies().first().map(|policy| policy.name()), &sandbox)?;
    if old.set_up.is_some() != new.set_up.is_some() {
        return Err(Error::Invalid("compare two policies or two set-ups, not one of each".into()));
    }
    let named = named_people(&options)?;
    let mut cases = Vec::from_iter(given_case(&options, [&old, &new], named.is_empty())?);
    cases.extend(super::scenarios::cases(&options, &sandbox).await?);
    cases.iter_mut().for_each(|case| case.admit(named.clone()));
    if cases.is_empty() && [&old, &new].iter().any(|side| side.needs_catalog()) {
        return Err(Error::Invalid(
            "there is no catalog to compare over; give --catalog or --scenarios".into(),
        ));
    }

    let (before, after) = (standings(&old, 0, &cases)?, standings(&new, 1, &cases)?);
    let examiner = Examiner {
        old: &old,
        new: &new,
        cases: &cases,
        before: &before,
        after: &after,
        sandbox: &sandbox,
        own_catalogs: options.catalog.is_none() && old.declared().and(new.declared()).is_some(),
    };
    let things: BTreeSet<&Thing> =
        before.values().chain(after.values()).flat_map(Reach::keys).collect();
    let calls = things.iter().filter(|thing| thing.kind == "call").count();
    Ok(Diff {
        widened: shifts(&before, &after, |old, new| new.is_some_and(|new| new.exceeds(old))),
        narrowed: shifts(&before, &after, |old, new| {
            old.is_some_and(|old| old.exceeds(new)) && !new.is_some_and(|new| new.exceeds(old))
        }),
        changes: examiner.changes(progress)?,
        people: after.keys().map(|(_, person)| person.clone()).collect(),
        things: things.len() - calls,
        calls,
    })
}

/// Judges every case under `side`, with the old (0) or the new (1) catalogs.
pub(super) fn standings(side: &Side, which: usize, cases: &[Case]) -> Result<Standings, Error> {
    let mut all = Standings::new();
    for (index, case) in cases.iter().enumerate() {
        let switches = side.set_up.as_ref().map(|set_up| &set_up.switches);
        let bench = Bench { policies: &side.policies, catalog: &case.catalogs[which], switches };
        for (name, subject) in &case.people {
            all.insert((index, name.clone()), bench.reach(subject)?);
        }
        for (name, subject, question) in &case.calls {
            let (call, access): (_, Access) = match question {
                Question::CallCheck(call) => {
                    (describe(call), side.policies.call_check(subject, call).answer?.into())
                }
                Question::AgentHook(event) => {
                    (event.to_string(), side.policies.agent_hook(event).answer?.into())
                }
                // The rest are about the catalog, all of which was decided above.
                _ => continue,
            };
            all.entry((index, name.clone())).or_default().insert(thing("call", call), access);
        }
    }
    Ok(all)
}

fn shifts(
    before: &Standings,
    after: &Standings,
    moved: impl Fn(Option<&Access>, Option<&Access>) -> bool,
) -> Vec<Shift> {
    let mut found = BTreeMap::<_, BTreeSet<String>>::new();
    for (((_, person), before), after) in before.iter().zip(after.values()) {
        for thing in before.keys().chain(after.keys()) {
            let (old, new) = (before.get(thing), after.get(thing));
            if moved(old, new) {
                found
                    .entry((thing, in_words(old, thing), in_words(new, thing)))
                    .or_default()
                    .insert(person.clone());
            }
        }
    }
    let each = found.into_iter();
    each.map(|((thing, old, new), people)| Shift {
        kind: thing.kind,
        name: thing.name.clone(),
        old,
        new,
        people,
    })
    .collect()
}

fn in_words(access: Option<&Access>, thing: &Thing) -> String {
    let Some(access) = access else { return "absent".into() };
    match access.ruling().filter(|_| !matches!(thing.kind, "field" | "input")) {
        Some(ruling) => format!("{} ({}/{})", access.word(thing), ruling.policy, ruling.rule),
        None => access.word(thing),
    }
}

fn describe(call: &Call) -> String {
    let records =
        call.records.iter().map(|record| format!(" on {} {}", record.id, json!(record.fields)));
    format!("{} {}{}", call.name, json!(call.arguments), records.collect::<String>())
}

/// The catalog that was named or that the set-ups declare. If `nobody_named`, its people are one
/// for each role that the settings know, and one with none.
fn given_case(
    options: &DiffOptions,
    sides: [&Side; 2],
    nobody_named: bool,
) -> Result<Option<Case>, Error> {
    let named = options.catalog.as_deref().map(Survey::of_file).transpose()?;
    let catalogs = sides
        .map(|side| named.as_ref().map(|it| Arc::clone(&it.catalog)).or_else(|| side.declared()));
    let [Some(old), Some(new)] = catalogs else { return Ok(None) };
    let people = named.map(|survey| survey.people).unwrap_or_default();
    let mut case = Case { catalogs: [old, new], people, calls: Vec::new() };
    if nobody_named {
        case.admit([("no role".into(), Facts::default())]);
        case.admit(sides.iter().flat_map(|side| side.roles()).map(holder_of));
    }
    Ok(Some(case))
}

/// The people of `--people` and `--role`, who are judged over every catalog.
fn named_people(options: &DiffOptions) -> Result<BTreeMap<String, Facts>, Error> {
    let mut people: BTreeMap<String, Facts> = match &options.people {
        Some(path) => TomlFile::read(path)?.parse()?,
        None => BTreeMap::new(),
    };
    people.extend(options.roles.iter().cloned().map(holder_of));
    Ok(people)
}

fn holder_of(role: String) -> (String, Facts) {
    let mut facts = Facts::default();
    let name = format!("role {role}");
    facts.roles.insert(role);
    (name, facts)
}
