//! The cases that a diff evaluates, and their results under one side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::evidence::Question;
use countersign_core::policy::{
    Call, Facts, Fault, FaultKind, Item, OtherChanges, PinnedFields, Ruling, Subject, Verdict,
};
use countersign_core::profile::{Base, Profile};
use countersign_engine::Error;
use countersign_files::TomlFile;
use countersign_gateway::tooling::{START, Suite};
use countersign_policy::{Decision, Sandbox};
use serde_json::json;

use super::DiffOptions;
use super::reach::Evaluator;
use super::side::Side;
use crate::access::{Access, Reach, Thing, thing};
use crate::context::{Survey, made_up};
use crate::extras::Extras;

/// A set of people, with the catalogs and calls to evaluate for them.
pub(super) struct Case {
    /// `[old, new]`.
    pub(super) catalogs: [Arc<Catalog>; 2],
    /// `[old, new]`.
    pub(super) offerings: [Extras; 2],
    pub(super) people: BTreeMap<String, Subject>,
    /// Recorded policy questions, each with the person's name and the subject at the time.
    pub(super) calls: Vec<(String, Subject, Question)>,
}

impl Case {
    /// The profiles of either side.
    pub(super) fn profiles(&self) -> BTreeSet<&String> {
        self.offerings.iter().flat_map(|it| it.profiles.keys()).collect()
    }

    fn admit(&mut self, people: impl IntoIterator<Item = (String, Facts)>) {
        // A case is about one application, which its own people name.
        let application = self.people.values().find_map(|it| it.application.clone());
        for (name, facts) in people {
            let subject = made_up(&name, facts, self.catalogs.iter().map(|it| &**it));
            self.people.insert(name, Subject { application: application.clone(), ..subject });
        }
    }

    /// If this is a scenario of one side's own set-up, gives each side its own catalog and documents.
    fn follow(&mut self, sides: [&Side; 2]) {
        let [Some(old), Some(new)] = sides.map(Side::declared) else { return };
        if ![&old, &new].iter().any(|it| it.digest() == self.catalogs[0].digest()) {
            return;
        }
        let is_removed = |call: &Call| match call.kind.as_str() {
            "process" => old.process(&call.name).is_some() && new.process(&call.name).is_none(),
            _ => old.tool(&call.name).is_some() && new.tool(&call.name).is_none(),
        };
        self.calls.retain(|(_, _, question)| match question {
            Question::CallCheck(call) | Question::Approval(call) => !is_removed(call),
            Question::RowFilter(entity, _) => new.entity(entity).is_some(),
            _ => true,
        });
        self.catalogs = [old, new];
        if sides.iter().any(|side| json!(side.extras().named()) == json!(self.offerings[0].named()))
        {
            self.offerings = sides.map(Side::extras);
        }
    }

    /// Sets each side's profiles and tools. A set-up has its own profiles. A single policy gets
    /// every conversation tool if the case has none, and each profile that either side names.
    fn fit_to(&mut self, sides: [&Side; 2]) {
        for (extras, side) in self.offerings.iter_mut().zip(sides) {
            if let Some(set_up) = &side.set_up {
                extras.profiles.clone_from(&set_up.extras.profiles);
                continue;
            }
            if extras.tools.is_empty() {
                extras.tools = Extras::of_any_set_up().tools;
            }
            for name in sides.iter().flat_map(|side| side.restricted_to("profiles")) {
                extras.profiles.entry(name).or_insert_with(|| Profile::new(Base::Interactive));
            }
        }
    }
}

/// Access by case index and person, then by profile. The `None` profile holds recorded calls.
pub(super) type Standings = BTreeMap<(usize, String), BTreeMap<Option<String>, Reach>>;

/// Builds one case for the given catalog, and one for each scenario.
pub(super) async fn gather(
    options: &DiffOptions,
    survey: Option<Survey>,
    sides: [&Side; 2],
    sandbox: &Sandbox,
) -> Result<Vec<Case>, Error> {
    let named = named_people(options)?;
    let catalogs = sides
        .map(|side| survey.as_ref().map(|it| Arc::clone(&it.catalog)).or_else(|| side.declared()));
    let mut cases = of_scenarios(options, sandbox).await?;
    cases.iter_mut().for_each(|case| case.follow(sides));
    let catalogs = match catalogs {
        [Some(old), Some(new)] => Some([old, new]),
        _ if cases.is_empty() && sides.iter().any(|side| side.needs_catalog()) => {
            return Err(Error::Invalid(
                "there is no catalog to compare over; give --catalog or --scenarios".into(),
            ));
        }
        // The conversation tools and what they read need no catalog.
        _ => sides.iter().any(|side| side.converses()).then(Default::default),
    };
    if let Some(catalogs) = catalogs {
        let people = survey.map(|survey| survey.people).unwrap_or_default();
        let offerings = sides.map(Side::extras);
        let mut case = Case { catalogs, offerings, people, calls: Vec::new() };
        if named.is_empty() {
            case.admit([("no role".into(), Facts::default())]);
            case.admit(sides.iter().flat_map(|side| side.roles()).map(holder_of));
        }
        cases.insert(0, case);
    }
    for case in &mut cases {
        case.admit(named.clone());
        case.fit_to(sides);
    }
    Ok(cases)
}

/// Evaluates every case under `side`, with the old (`which` = 0) or new (1) catalogs.
pub(super) fn standings(side: &Side, which: usize, cases: &[Case]) -> Result<Standings, Error> {
    let mut all = Standings::new();
    for (index, case) in cases.iter().enumerate() {
        let switches = side.set_up.as_ref().map(|set_up| &set_up.switches);
        let (catalog, extras) = (&case.catalogs[which], &case.offerings[which]);
        let evaluator =
            Evaluator { policies: &side.policies, catalog, extras, switches, profile: None };
        for (name, subject) in &case.people {
            for wanted in case.profiles() {
                let time = subject.time.or(Some(START));
                let subject = Subject { profile: wanted.clone(), time, ..subject.clone() };
                let reach = match extras.profiles.get(wanted) {
                    // A token whose profile is not configured can do nothing.
                    None => Reach::new(),
                    profile => Evaluator { profile, ..evaluator }.reach(&subject)?,
                };
                all.entry((index, name.clone())).or_default().insert(Some(subject.profile), reach);
            }
        }
        for (name, subject, question) in &case.calls {
            let mut judged = judge_again(side, subject, question)?;
            if let Some(hidden) = hidden_process(side, subject, question, catalog)? {
                judged.iter_mut().for_each(|(_, access)| *access = hidden.clone());
            }
            if !judged.is_empty() {
                all.entry((index, name.clone()))
                    .or_default()
                    .entry(None)
                    .or_default()
                    .extend(judged);
            }
        }
    }
    Ok(all)
}

/// Why `side` hides the process that `question` is about, if it does. Its rules then do not matter.
fn hidden_process(
    side: &Side,
    subject: &Subject,
    question: &Question,
    catalog: &Catalog,
) -> Result<Option<Access>, Error> {
    let (Question::CallCheck(call) | Question::Approval(call)) = question else { return Ok(None) };
    let process = catalog.process(&call.name).filter(|_| call.kind == "process");
    let Some(process) = process.filter(|_| side.decides(Decision::Runnability)) else {
        return Ok(None);
    };
    let verdicts = side.policies.runnability(subject, &[Item::Process(process)]).answer?;
    Ok(verdicts.into_iter().find(|it| matches!(it, Verdict::Hide(_))).map(Access::from))
}

/// What `side` answers to a recorded `question`, unless that is about what is offered.
fn judge_again(
    side: &Side,
    subject: &Subject,
    question: &Question,
) -> Result<Vec<(Thing, Access)>, Error> {
    Ok(match question {
        Question::CallCheck(call) => {
            let access = match side.policies.call_check(subject, call).answer {
                // The scenario's own policies did not look these records up.
                Err(Fault { kind: FaultKind::Unread(_), .. }) => Access::Refused(Ruling::native(
                    "not-recorded",
                    "A related record was not read.",
                )),
                answer => answer?.into(),
            };
            vec![(thing("call", describe(call, subject)), access)]
        }
        Question::Approval(call) => {
            let checked = side.policies.call_check(subject, call).answer;
            let needs = match (checked, side.policies.approval(subject, call).answer) {
                // A call that is refused gets no card.
                (Ok(refusal @ Verdict::Refuse(..)), _) => refusal.into(),
                // A change to the rule that looks them up is unexamined.
                (_, Err(Fault { kind: FaultKind::Unread(_), .. })) => Access::Refused(
                    Ruling::native("not-recorded", "A related record was not read."),
                ),
                (_, answer) => Access::Needs(answer?),
            };
            vec![(thing("approval", describe(call, subject)), needs)]
        }
        Question::RowFilter(entity, rows) => {
            let verdicts = side.policies.row_filter(subject, entity, rows).answer?;
            let verdicts = verdicts.unwrap_or_else(|| vec![Verdict::Allow; rows.len()]);
            let name = |row: &PinnedFields| format!("{entity} {} {}", row.id, json!(row.fields));
            rows.iter()
                .zip(verdicts)
                .map(|(row, it)| (thing("row", name(row)), it.into()))
                .collect()
        }
        Question::AgentHook(event) => {
            vec![(thing("call", event.to_string()), side.policies.agent_hook(event).answer?.into())]
        }
        _ => Vec::new(),
    })
}

/// Every [`Reach`], in the same order for any standings of the same cases.
pub(super) fn reaches(standings: &Standings) -> impl Iterator<Item = &Reach> {
    standings.values().flat_map(BTreeMap::values)
}

/// Says all that tells `call` from another of its scenario.
fn describe(call: &Call, subject: &Subject) -> String {
    let mut words = format!("{} {}", call.name, json!(call.arguments));
    words.extend(call.records.iter().map(|it| format!(" on {} {}", it.id, json!(it.fields))));
    for (name, records) in &call.related {
        let read = records.iter().filter_map(|it| Some((it.id.as_ref()?, it.fields.as_ref()?)));
        words.extend(read.map(|(id, fields)| format!(" with {name} {id} {}", json!(fields))));
    }
    match &call.others {
        OtherChanges::Known(others) => {
            words.extend(
                others.iter().map(|it| format!(" beside {} {}", it.process, json!(it.arguments))),
            );
        }
        OtherChanges::Later => words += " among other changes",
    }
    words.extend(subject.time.filter(|it| *it != START).map(|time| format!(" at {time}")));
    words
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

/// One case per scenario. Each runs under its own policies, only to record its policy questions.
async fn of_scenarios(options: &DiffOptions, sandbox: &Sandbox) -> Result<Vec<Case>, Error> {
    let mut cases = Vec::new();
    for path in paths(options) {
        for scenario in Suite::load(&path)?.scenarios() {
            let survey = scenario.survey(sandbox).await?;
            let people = BTreeMap::from_iter(survey.people);
            let mut calls = Vec::new();
            for evidence in survey.evidence {
                let known = people.iter().find(|(_, subject)| subject.id == evidence.subject.id);
                // Only hook events have no person.
                let name = known.map_or("a coding agent", |(name, _)| name);
                let asked = evidence.decisions.into_iter().map(|decision| decision.question);
                calls.extend(
                    asked.map(|question| (name.to_owned(), evidence.subject.clone(), question)),
                );
            }
            let extras = Extras::of(&survey.config)?;
            cases.push(Case {
                offerings: [extras.clone(), extras],
                catalogs: [Arc::clone(&survey.catalog), survey.catalog],
                people,
                calls,
            });
        }
    }
    Ok(cases)
}

/// Uses both sides' scenarios, so a change cannot pass by deleting the scenario that exposes it.
fn paths(options: &DiffOptions) -> BTreeSet<PathBuf> {
    if let Some(named) = &options.scenarios {
        return [named.clone()].into();
    }
    let beside = [&options.old, &options.new].into_iter().filter_map(|side| match &side.source {
        folder if folder.is_dir() => Some(folder.join("scenarios")),
        file if file.is_file() => Some(file.with_file_name("scenarios")),
        _ => None,
    });
    beside.filter(|path| path.is_dir()).collect()
}
