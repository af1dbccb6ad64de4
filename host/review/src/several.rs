//! Compares two set-ups of which at least one has several applications.
//!
//! Each application is compared with the one of its name. The gateway's own tools are compared under
//! every policy, so a change to one application's policy can widen there too.

use std::collections::{BTreeMap, BTreeSet};

use countersign_engine::Error;
use countersign_gateway::Config;
use countersign_policy::Sandbox;
use serde_json::{Value, json};

use crate::cases::{self, Case};
use crate::changes::Change;
use crate::context::Survey;
use crate::diff::{Diff, compare, require_valid};
use crate::extras::Part;
use crate::operator::Progress;
use crate::options::DiffOptions;
use crate::shift::{DiffVerdict, Shift};
use crate::side::Side;

/// What a single `[application]` is called if none of the other side's is like it.
const UNNAMED: &str = "(single)";

/// What `undecided` and `unjudged` call the gateway's own tools.
pub const GATEWAY: &str = "(gateway)";

/// Each application's configuration on the old and on the new side, by its name.
type Pairs = BTreeMap<String, [Option<Config>; 2]>;

pub(super) async fn diff(
    options: &DiffOptions,
    wholes: [&Config; 2],
    sandbox: &Sandbox,
    progress: Progress<'_>,
) -> Result<Diff, Error> {
    let pairs = pairs(wholes, options.application.as_deref())?;
    let described = described_by_catalog(options, &pairs)?;
    let scenarios = cases::of_scenarios(options, sandbox).await?;
    let mut all = Diff { verdict: DiffVerdict::Equal, ..Diff::default() };
    for (name, pair) in &pairs {
        let catalog = options.catalog.as_deref().filter(|_| described == Some(name));
        let survey = catalog.map(Survey::of_file).transpose()?;
        let own = of_application(options, name, pair, survey, &scenarios, sandbox, progress);
        all.add(Some(name), own.map_err(|error| within(name, error))?);
    }

    let of_gateway = |whole: &Config| {
        let config = if whole.has_several() { whole.of_gateway()? } else { whole.clone() };
        Side::of(&config, Part::Gateway, sandbox)
    };
    let (old, new) = (of_gateway(wholes[0])?, of_gateway(wholes[1])?);
    let mut common = compare(options, [&old, &new], None, Vec::new(), sandbox, progress)?;
    if wholes.iter().any(|it| !it.has_several()) {
        // Tools' names, people's ids and what policies look up all change.
        let [old, new] = wholes.map(|it| it.has_several().then(|| names_in(it)));
        common.flag(Change::new("configuration", vec!["applications".into()], old, new));
    }
    for change in &mut common.changes {
        let owner = wholes.iter().rev().find_map(|it| it.owner_of_policy(&change.of));
        change.application = owner.map(String::from);
    }
    all.add(None, common);
    moved_policies(wholes, &pairs)?.into_iter().for_each(|change| all.flag(change));
    Ok(Diff { applications: pairs.into_keys().collect(), ..all })
}

fn of_application(
    options: &DiffOptions,
    name: &str,
    [old, new]: &[Option<Config>; 2],
    survey: Option<Survey>,
    scenarios: &[Case],
    sandbox: &Sandbox,
    progress: Progress<'_>,
) -> Result<Diff, Error> {
    let itself = |old: &str, new: &str| Shift {
        application: None,
        kind: "application",
        name: name.into(),
        old: old.into(),
        new: new.into(),
        people: ["everyone".into()].into(),
        profiles: BTreeSet::new(),
        example: None,
    };
    let Some(new) = new else {
        let narrowed = vec![itself("served", "absent")];
        return Ok(Diff { verdict: DiffVerdict::Narrower, narrowed, ..Diff::default() });
    };
    let new = Side::of(new, Part::Application, sandbox)?;
    require_valid(&new)?;
    // A scenario that names no application may be about any.
    let own = scenarios.iter().filter(|it| it.application.as_deref().is_none_or(|it| it == name));
    let own = own.cloned().map(|case| Case {
        offerings: case.offerings.map(|it| it.within(Part::Application)),
        ..case
    });
    let since =
        |old: Side| compare(options, [&old, &new], survey, own.collect(), sandbox, progress);
    match old {
        Some(old) => since(Side::of(old, Part::Application, sandbox)?),
        None => {
            let mut added = since(new.emptied())?;
            added.widened.insert(0, itself("absent", "served"));
            Ok(Diff {
                verdict: DiffVerdict::Wider,
                changes: Vec::new(),
                narrowed: Vec::new(),
                ..added
            })
        }
    }
}

/// A single `[application]` is paired with the other side's at its address, or else of its connector.
fn pairs(wholes: [&Config; 2], chosen: Option<&str>) -> Result<Pairs, Error> {
    let mut pairs = Pairs::new();
    for (side, whole) in wholes.into_iter().enumerate() {
        for own in whole.applications() {
            let name = match own.name() {
                Some(name) => name.into(),
                None => counterpart(&own, wholes[1 - side])?.unwrap_or(UNNAMED.into()),
            };
            pairs.entry(name).or_default()[side] = Some(own);
        }
    }
    if let Some(name) = chosen.filter(|it| !pairs.contains_key(*it)) {
        let known = Vec::from_iter(pairs.into_keys()).join(", ");
        return Err(Error::Invalid(format!(
            "neither side has an application `{name}`, only {known}"
        )));
    }
    pairs.retain(|name, _| chosen.is_none_or(|it| it == name));
    Ok(pairs)
}

fn counterpart(single: &Config, several: &Config) -> Result<Option<String>, Error> {
    let (own, others) = (single.file().json()?, several.file().json()?);
    let others = others["applications"].as_object().into_iter().flatten();
    Ok(["url", "url_env", "connector"].into_iter().find_map(|key| {
        let value = own["application"].get(key)?;
        others.clone().find(|(_, table)| table[key] == *value).map(|(name, _)| name.clone())
    }))
}

/// The application that `--catalog` is of: the only one, or the only one that describes itself.
fn described_by_catalog<'a>(
    options: &DiffOptions,
    pairs: &'a Pairs,
) -> Result<Option<&'a String>, Error> {
    if options.catalog.is_none() {
        return Ok(None);
    }
    let mut names = Vec::new();
    for (name, [_, new]) in pairs {
        let declared = new.as_ref().map(Config::declared_catalog).transpose()?;
        names.extend((pairs.len() == 1 || matches!(declared, Some(None))).then_some(name));
    }
    match names[..] {
        [name] => Ok(Some(name)),
        _ => Err(Error::Invalid(format!(
            "--catalog is of one application; give --application, with one of {}",
            Vec::from_iter(pairs.keys().cloned()).join(", ")
        ))),
    }
}

/// Each policy that is still enforced, but no longer in an application that had it.
fn moved_policies(wholes: [&Config; 2], pairs: &Pairs) -> Result<Vec<Change>, Error> {
    let enforced = |config: &Config| -> Result<Vec<(Value, Value)>, Error> {
        let document = config.file().json()?;
        let tables = document["policy"].as_array().into_iter().flatten();
        let each = tables.filter(|table| table["monitor"] != true).map(|table| {
            let source = ["builtin", "file", "folder", "settings"].map(|key| table[key].clone());
            (json!(source), table.get("application").cloned().unwrap_or("(all)".into()))
        });
        Ok(each.collect())
    };
    let (anywhere, mut moved) = (enforced(wholes[1])?, Vec::new());
    for (name, pair) in pairs {
        let [Some(old), Some(new)] = pair else { continue };
        let kept = enforced(new)?;
        for (source, was) in enforced(old)? {
            let now = anywhere.iter().find(|it| it.0 == source);
            if let Some((_, is)) = now.filter(|_| kept.iter().all(|it| it.0 != source)) {
                let words = source.as_array().into_iter().flatten().filter_map(Value::as_str);
                let (of, key) =
                    (Vec::from_iter(words).join(" with "), vec!["(application)".into()]);
                let change = Change::new(&of, key, Some(was), Some(is.clone()));
                moved.push(Change { application: Some(name.clone()), ..change });
            }
        }
    }
    Ok(moved)
}

fn names_in(whole: &Config) -> Value {
    whole.applications().iter().filter_map(Config::name).collect()
}

/// Names the application in an `error` that has no file to tell it by.
fn within(name: &str, error: Error) -> Error {
    match error {
        Error::Invalid(problem) => Error::Invalid(format!("{name}: {problem}")),
        other => other,
    }
}

impl Diff {
    /// Adds the comparison of one `application`, or last that of the gateway's own tools.
    fn add(&mut self, application: Option<&str>, part: Self) {
        let name = || application.map(String::from);
        let own = |shift| Shift { application: name(), ..shift };
        let said = |line| format!("{}: {line}", application.unwrap_or(GATEWAY));
        self.widened.extend(part.widened.into_iter().map(own));
        self.narrowed.extend(part.narrowed.into_iter().map(own));
        self.undecided.extend(part.undecided.into_iter().map(said));
        self.unjudged.extend(part.unjudged.into_iter().map(said));
        for change in part.changes {
            self.add_change(Change {
                application: name().or(change.application.clone()),
                ..change
            });
        }
        self.people.extend(part.people);
        self.profiles.extend(part.profiles);
        self.things += part.things;
        self.calls += part.calls;
        self.raise_to(part.verdict);
    }

    /// A change that several parts saw is listed once. It is unexamined if it was so in any.
    fn add_change(&mut self, mut change: Change) {
        let is_same = |it: &mut Change| {
            (change.application.is_none() || it.application == change.application)
                && (&it.of, &it.key, &it.old, &it.new)
                    == (&change.of, &change.key, &change.old, &change.new)
        };
        let same = Vec::from_iter(self.changes.extract_if(.., is_same));
        change.unexamined |= same.iter().any(|it| it.unexamined);
        self.changes.push(change);
    }

    /// Adds a `change` that needs review.
    fn flag(&mut self, change: Change) {
        self.changes.push(change);
        self.raise_to(DiffVerdict::NeedsReview);
    }

    fn raise_to(&mut self, verdict: DiffVerdict) {
        use DiffVerdict::{Equal, Narrower, NeedsReview, Wider};
        let is_either = |it: &DiffVerdict| [self.verdict, verdict].contains(it);
        self.verdict = [Wider, NeedsReview, Narrower].into_iter().find(is_either).unwrap_or(Equal);
    }
}
