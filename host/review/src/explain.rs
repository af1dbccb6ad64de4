//! Why something is hidden from someone, by policy and rule.

use countersign_core::action::{PROCESS_TOOLS, READ_MORE};
use countersign_core::policy::{Ruling, Subject};
use countersign_engine::Error;
use countersign_files::did_you_mean;
use countersign_policy::PolicySet;
use serde::Serialize;
use serde_json::Value;

use super::ReviewContext;
use super::reach::Evaluator;
use crate::access::{Access, Reach, Thing, hidden, thing};
use crate::extras::Extras;

/// One subject's access to one process, tool, resource, skill, input or field.
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// `process`, `tool`, `resource`, `skill`, `input`, `field` or `rows`.
    pub kind: &'static str,
    /// Its name. A field's is `entity.field`, and an input's `process.input`.
    pub name: String,
    /// As in `runnable`, `hidden` or `shown as email`.
    pub standing: String,
    /// Whether the assistant can use it, or see it unmasked.
    pub open: bool,
    /// Every ruling against it. Each applies independently.
    pub because: Vec<Ruling>,
    /// The `standard` policy's entries that its calls or rows must pass, for this person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// One of `standard`'s `[[limits]]`, `[[approvals]]` or `[[rows]]`.
#[derive(Debug, PartialEq, Serialize)]
pub struct Condition {
    /// Where it is, as in `standard limits.0`.
    pub setting: String,
    pub entry: Value,
}

/// Explains everything called `name`, or without one, all that is not open.
pub fn explain(context: &ReviewContext, name: Option<&str>) -> Result<Vec<Explanation>, Error> {
    let ReviewContext { survey, subject, config, policies, switches, .. } = context;
    let extras = &Extras::of(config)?;
    let profile = extras.profiles.get(&subject.profile).ok_or_else(|| {
        let known = Vec::from_iter(extras.profiles.keys().map(String::as_str)).join(", ");
        Error::Invalid(format!("there is no profile `{}`, only {known}", subject.profile))
    })?;
    let (catalog, profile) = (&survey.catalog, Some(profile));
    let whole = Evaluator { policies, catalog, extras, profile, switches: Some(switches) };
    let (mut explained, mut reach) = explain_in(whole, subject, name)?;
    if let Some((evaluator, subject)) = context.own_tools.as_ref().map(|it| it.asked_by(subject)) {
        let (others, their_reach) = explain_in(evaluator, &subject, name)?;
        let is_new = |it: &Explanation| !reach.contains_key(&thing(it.kind, it.name.clone()));
        explained.extend(others.into_iter().filter(is_new));
        reach.extend(their_reach);
    }
    match name {
        Some(name) if explained.is_empty() => {
            let hint = did_you_mean(name, reach.keys().map(|thing| thing.name.as_str()));
            let hint = hint.unwrap_or_else(|| "a field is named as `entity.field`".into());
            Err(Error::Invalid(format!(
                "there is no process, tool, resource, skill, input or field `{name}`; {hint}"
            )))
        }
        _ => Ok(explained),
    }
}

/// Also returns all that `whole` knows of.
fn explain_in(
    whole: Evaluator<'_>,
    subject: &Subject,
    name: Option<&str>,
) -> Result<(Vec<Explanation>, Reach), Error> {
    let Evaluator { policies, catalog, switches, .. } = whole;
    let mut reach = whole.reach(subject)?;
    note_process_tools(whole, subject, &mut reach)?;
    note_read_more(whole, &mut reach);
    let each_alone = policies.policies().iter().map(|policy| {
        let policies = &PolicySet::new(vec![policy.clone()]);
        Ok((
            policy.name(),
            Evaluator { policies, switches: None, profile: None, ..whole }.reach(subject)?,
        ))
    });
    let each_alone = each_alone.collect::<Result<Vec<_>, Error>>()?;

    let wanted = reach
        .iter()
        .filter(|(thing, access)| name.map_or(!is_open(access), |name| thing.name == name));
    let explained = wanted.map(|(thing, access)| {
        let mut because: Vec<_> =
            each_alone.iter().filter_map(|(policy, it)| objection(policy, it, thing)).collect();
        let process = catalog.process(&thing.name).filter(|_| thing.kind == "process");
        because.extend(process.and_then(|process| switches?.against(process, &subject.facts)));
        let most = whole.ceiling(thing, subject, &reach);
        because.extend(most.as_ref().and_then(Access::ruling).cloned());
        let is_new = |ruling: &&Ruling| because.iter().all(|it| it.rule != ruling.rule);
        because.extend(access.ruling().filter(is_new).cloned());
        let (kind, name) = (thing.kind, thing.name.clone());
        Explanation {
            kind,
            name,
            standing: access.word(thing),
            open: is_open(access),
            because,
            conditions: conditions(policies, subject, thing),
        }
    });
    let explained = explained.collect();
    Ok((explained, reach))
}

pub(super) fn conditions(policies: &PolicySet, subject: &Subject, thing: &Thing) -> Vec<Condition> {
    let (lists, key): (&[&str], _) = match thing.kind {
        "process" => (&["limits", "approvals"], "process"),
        "rows" => (&["rows"], "entity"),
        _ => return Vec::new(),
    };
    let holds_one = |roles: &Value| {
        let mut roles = roles.as_array().into_iter().flatten().filter_map(Value::as_str);
        roles.any(|role| subject.facts.roles.contains(role))
    };
    let applies = |entry: &Value| {
        entry[key] == *thing.name
            && (entry["roles"].is_null() || holds_one(&entry["roles"]))
            && !holds_one(&entry["unless_roles"])
    };
    let standard = policies.policies().iter().filter(|it| it.manifest().name == "standard");
    let lists = standard.flat_map(|policy| lists.iter().map(move |&list| (policy, list)));
    let each = lists.flat_map(|(policy, list)| {
        let entries = policy.settings()[list].as_array().into_iter().flatten().enumerate();
        entries.filter(|(_, entry)| applies(entry)).map(move |(index, entry)| Condition {
            setting: format!("{} {list}.{index}", policy.name()),
            entry: entry.clone(),
        })
    });
    each.collect()
}

/// Adds the process tools, which bypass policies and are offered if any process is runnable.
fn note_process_tools(
    evaluator: Evaluator<'_>,
    subject: &Subject,
    reach: &mut Reach,
) -> Result<(), Error> {
    if evaluator.catalog.processes().next().is_none() {
        return Ok(());
    }
    let before_profile = Evaluator { profile: None, ..evaluator }.reach(subject)?;
    let runnable = |(thing, access): (&Thing, _)| thing.kind == "process" && is_open(access);
    let access = match before_profile.iter().any(runnable) {
        true => Access::Open,
        false => hidden("nothing-runnable", "No process is runnable."),
    };
    for tool in PROCESS_TOOLS {
        evaluator.note(thing("tool", tool.into()), access.clone(), subject, reach);
    }
    Ok(())
}

/// Adds `read_more`, which is offered with any read tool.
fn note_read_more(evaluator: Evaluator<'_>, reach: &mut Reach) {
    let tools = evaluator.catalog.tools();
    let each: Vec<_> = tools.filter_map(|it| reach.get(&thing("tool", it.name.clone()))).collect();
    let access = match each.iter().any(|access| is_open(access)) {
        true => Access::Open,
        false if each.is_empty() => return,
        false => hidden("nothing-readable", "No read tool is offered."),
    };
    reach.insert(thing("tool", READ_MORE.into()), access);
}

fn is_open(access: &Access) -> bool {
    matches!(access, Access::Open)
        || matches!(access, Access::Shown(treatment) if !treatment.is_mask())
}

/// The ruling of `policy` against `thing`. `reach` was computed with that policy alone.
fn objection(policy: &str, reach: &Reach, thing: &Thing) -> Option<Ruling> {
    let ruling = match reach.get(thing).filter(|access| !is_open(access))? {
        Access::Shown(mask) => {
            Ruling::native("whitelist", &format!("Its whitelist says `{mask}`."))
        }
        other => other.ruling()?.clone(),
    };
    Some(Ruling { policy: policy.into(), ..ruling })
}
