//! What the assistant of someone with one role can read and change, under each profile.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::budget::{Budget, Measure};
use countersign_core::catalog::{Entity, Process, Takes};
use countersign_core::policy::{Facts, Subject};
use countersign_core::text::Untrusted;
use countersign_engine::Error;
use jiff::Timestamp;
use serde::Serialize;

use super::Reviewed;
use crate::access::{Access, Reach, thing};
use crate::context::made_up;
use crate::explain::{Condition, conditions};
use crate::reach::Evaluator;

/// What one role is offered under some profiles, which are alike for it.
#[derive(Debug, PartialEq, Serialize)]
pub struct RoleAccess {
    /// `None` for someone without a role.
    pub role: Option<String>,
    pub profiles: Vec<String>,
    pub reads: Vec<Readable>,
    pub changes: Vec<Changeable>,
    pub conversation_tools: Vec<String>,
    pub resources: Vec<String>,
    pub skills: Vec<String>,
    pub budgets: Vec<BudgetLine>,
}

/// An entity that a tool reads, or whose records a process can select.
#[derive(Debug, PartialEq, Serialize)]
pub struct Readable {
    pub entity: String,
    pub tools: Vec<String>,
    /// Each field that is not hidden, with its treatment.
    pub fields: BTreeMap<String, String>,
    pub hidden_fields: Vec<String>,
    /// Whether a policy may hide some of its rows.
    pub rows_filtered: bool,
    /// The standard policy's `[[rows]]` on it and on its parents.
    pub row_rules: Vec<Condition>,
}

/// A process that can be proposed.
#[derive(Debug, PartialEq, Serialize)]
pub struct Changeable {
    pub process: String,
    pub label: Untrusted,
    pub entity: Option<String>,
    pub takes: Takes,
    /// The application's permission that it also needs.
    pub permission: Option<String>,
    /// Whether the connector declares its reverse.
    pub reversible: bool,
    pub inputs: Vec<String>,
    /// The inputs that cannot be set.
    pub closed_inputs: Vec<String>,
    pub limits: Vec<Condition>,
    pub approvals: Vec<Condition>,
}

/// One of the configuration's budgets.
#[derive(Debug, PartialEq, Serialize)]
pub struct BudgetLine {
    pub name: String,
    pub counts: Measure,
    pub limit: String,
    pub window: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
}

/// What someone with `role` and every permission is offered `at` that time.
pub(super) fn of_role(
    reviewed: &Reviewed,
    role: Option<String>,
    at: Timestamp,
) -> Result<Vec<RoleAccess>, Error> {
    let Reviewed { in_force: policies, catalog, extras, switches, .. } = reviewed;
    let mut facts = Facts::default();
    facts.roles.extend(role.clone());
    let application = reviewed.config.name().map(String::from);
    let person = Subject { application, ..made_up("anyone", facts, [&**catalog]).at(at) };
    let mut all = Vec::<RoleAccess>::new();
    for (name, profile) in &extras.profiles {
        let subject = Subject { profile: name.clone(), ..person.clone() };
        let (profile, switches) = (Some(profile), Some(switches));
        let mut reach = match reviewed.own_tools.as_ref().map(|it| it.asked_by(&subject)) {
            Some((evaluator, subject)) => evaluator.reach(&subject)?,
            None => Reach::new(),
        };
        reach.extend(Evaluator { policies, catalog, extras, profile, switches }.reach(&subject)?);
        let mut access = Offered { reviewed, subject, reach }.summary(role.clone());
        let is_alike = |other: &&mut RoleAccess| {
            access.profiles.clone_from(&other.profiles);
            access == **other
        };
        match all.iter_mut().find(is_alike) {
            Some(alike) => alike.profiles.push(name.clone()),
            None => all.push(RoleAccess { profiles: vec![name.clone()], ..access }),
        }
    }
    Ok(all)
}

/// What one subject is offered.
struct Offered<'a> {
    reviewed: &'a Reviewed,
    subject: Subject,
    reach: Reach,
}

impl Offered<'_> {
    fn summary(&self, role: Option<String>) -> RoleAccess {
        let Reviewed { catalog, extras, config, own_tools, .. } = self.reviewed;
        let processes = catalog.processes().filter(|it| self.is_open("process", &it.name));
        let changes: Vec<_> = processes.map(|it| self.changeable(it)).collect();
        let tools =
            own_tools.iter().map(|it| &it.extras).chain([extras]).flat_map(|it| it.tools.keys());
        let tools =
            BTreeSet::from_iter(tools).into_iter().filter(|name| self.is_open("tool", name));
        let budgets = config.settings().budgets.into_iter().filter(|it| it.covers(&self.subject));
        RoleAccess {
            role,
            profiles: Vec::new(),
            reads: catalog.entities().filter_map(|it| self.readable(it, &changes)).collect(),
            changes,
            conversation_tools: tools.cloned().collect(),
            resources: self.names("resource", "", true),
            skills: self.names("skill", "", true),
            budgets: budgets.map(|it| BudgetLine::of(&it)).collect(),
        }
    }

    fn readable(&self, entity: &Entity, changes: &[Changeable]) -> Option<Readable> {
        let (Reviewed { catalog, in_force, .. }, name) = (self.reviewed, &entity.name);
        let tools = catalog.tools().filter(|it| it.entity == *name || it.related.contains(name));
        let tools = tools.map(|it| it.name.clone()).filter(|it| self.is_open("tool", it));
        let tools: Vec<_> = tools.collect();
        // A proposal's `where` can test any whitelisted field, with no read tool.
        let selects = |it: &Changeable| it.takes != Takes::None && it.entity.as_ref() == Some(name);
        if tools.is_empty() && !changes.iter().any(selects) {
            return None;
        }
        let (mut fields, mut hidden_fields) = (BTreeMap::new(), Vec::new());
        for field in entity.fields.iter().map(|it| &it.name) {
            match self.reach.get(&thing("field", format!("{name}.{field}"))) {
                Some(Access::Shown(how)) => drop(fields.insert(field.clone(), how.to_string())),
                _ => hidden_fields.push(field.clone()),
            }
        }
        let parent_of = |it: &&Entity| catalog.entity(it.parent.as_deref()?);
        let family =
            std::iter::successors(Some(entity), parent_of).take(catalog.entities().count());
        let rules_on =
            |it: &Entity| conditions(in_force, &self.subject, &thing("rows", it.name.clone()));
        Some(Readable {
            entity: name.clone(),
            tools,
            fields,
            hidden_fields,
            rows_filtered: !self.is_open("rows", name),
            row_rules: family.flat_map(rules_on).collect(),
        })
    }

    fn changeable(&self, process: &Process) -> Changeable {
        let itself = thing("process", process.name.clone());
        let all = conditions(&self.reviewed.in_force, &self.subject, &itself);
        let is_approval = |it: &Condition| {
            it.setting.rsplit(' ').next().is_some_and(|key| key.starts_with("approvals."))
        };
        let (approvals, limits) = all.into_iter().partition(is_approval);
        let inputs = format!("{}.", process.name);
        Changeable {
            process: process.name.clone(),
            label: process.label.clone(),
            entity: process.entity.clone(),
            takes: process.takes,
            permission: process.permission.clone(),
            reversible: process.reverse.is_some(),
            inputs: self.names("input", &inputs, true),
            closed_inputs: self.names("input", &inputs, false),
            limits,
            approvals,
        }
    }

    fn is_open(&self, kind: &'static str, name: &str) -> bool {
        self.reach.get(&thing(kind, name.into())) == Some(&Access::Open)
    }

    /// The things of `kind` under `prefix` that are `open`, or that are not, without that prefix.
    fn names(&self, kind: &'static str, prefix: &str, open: bool) -> Vec<String> {
        let from = self.reach.range(thing(kind, prefix.into())..);
        let under = from.map_while(|(it, access)| {
            Some((it.name.strip_prefix(prefix).filter(|_| it.kind == kind)?, access))
        });
        under.filter(|it| (*it.1 == Access::Open) == open).map(|it| it.0.into()).collect()
    }
}

impl BudgetLine {
    fn of(budget: &Budget) -> Self {
        Self {
            name: budget.name.clone(),
            counts: budget.measure,
            limit: budget.limit_in_full(),
            window: format!("{:#}", budget.window),
            process: budget.process.clone(),
            input: budget.input.clone(),
        }
    }
}
