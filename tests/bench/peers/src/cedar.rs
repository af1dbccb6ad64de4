//! Cedar. The person and the settings are entities that are built once, and a process is a context.

use std::collections::{HashMap, HashSet};

use anyhow::{Context as _, Result, ensure};
use cedar_policy::{
    Authorizer, Context, Entities, Entity, EntityUid, PolicyId, PolicySet, Request,
    RestrictedExpression as Fact,
};
use countersign_core::catalog::Process;

use crate::rules::{self, BARRED, BULK_ACTIONS, CARD_COMPONENTS, VERDICTS};
use crate::workload::Workload;

pub struct Cedar {
    authorizer: Authorizer,
    policies: PolicySet,
    /// Each policy's place in [`VERDICTS`].
    ranks: HashMap<PolicyId, usize>,
    entities: Entities,
    person: EntityUid,
    action: EntityUid,
    settings: EntityUid,
}

impl Cedar {
    pub fn new(workload: &Workload) -> Result<Self> {
        let policies: PolicySet = source().parse()?;
        let ranks = policies.policies().map(|policy| {
            let verdict = policy.annotation("rule").unwrap_or("allow");
            let rank = VERDICTS.iter().position(|it| *it == verdict).context("an unknown rule")?;
            Ok((policy.id().clone(), rank))
        });

        let (person, settings): (EntityUid, EntityUid) =
            (r#"Person::"asking""#.parse()?, r#"Settings::"standard""#.parse()?);
        let of_person = [
            ("channel", text(&workload.subject.channel)),
            ("permissions", set(workload.subject.facts.permissions.iter().map(String::as_str))),
        ];
        let of_settings = [
            ("reviewed", set(rules::setting(&workload.settings, "reviewed"))),
            ("writable", set(rules::setting(&workload.settings, "writable"))),
            ("bulk_actions", set(BULK_ACTIONS)),
            ("card_components", set(CARD_COMPONENTS)),
        ];
        let entities = [entity(&person, of_person)?, entity(&settings, of_settings)?];
        Ok(Self {
            authorizer: Authorizer::new(),
            ranks: ranks.collect::<Result<_>>()?,
            policies,
            entities: Entities::from_entities(entities, None)?,
            person,
            action: r#"Action::"run""#.parse()?,
            settings,
        })
    }

    pub fn request(&self, process: &Process) -> Result<Request> {
        let always = [
            ("name", text(&process.name)),
            ("lower_name", lower(&process.name)),
            ("hidden", Fact::new_bool(process.hidden)),
            ("reachable", Fact::new_bool(process.reachable)),
            ("data_access", text(&process.data_access)),
            ("denied_channels", set(process.denied_channels.iter().map(String::as_str))),
        ];
        let sometimes = [
            ("entity", process.entity.as_deref().map(text)),
            ("lower_entity", process.entity.as_deref().map(lower)),
            ("creates", process.creates.as_deref().map(text)),
            ("lower_creates", process.creates.as_deref().map(lower)),
            ("builtin", process.builtin.as_deref().map(text)),
            ("owner", process.owner.as_deref().map(text)),
            ("permission", process.permission.as_deref().map(text)),
        ];
        let facts = always
            .into_iter()
            .chain(sometimes.into_iter().filter_map(|(name, fact)| Some((name, fact?))))
            .chain(rules::screens(process).map(|(name, texts)| (name, set(texts))));
        let context = Context::from_pairs(facts.map(|(name, fact)| (name.into(), fact)))?;
        let [person, action, settings] =
            [&self.person, &self.action, &self.settings].map(EntityUid::clone);
        Ok(Request::new(person, action, settings, context, None)?)
    }

    pub fn decide(&self, request: &Request) -> Result<&'static str> {
        let response = self.authorizer.is_authorized(request, &self.policies, &self.entities);
        ensure!(response.diagnostics().errors().next().is_none(), "{response:?}");
        let first = response.diagnostics().reason().map(|policy| self.ranks[policy]).min();
        Ok(VERDICTS[first.context("no policy applied")?])
    }
}

/// Cedar has no functions, so each `BARS(name)` is written out.
fn source() -> String {
    let names = ["context.lower_name", "context.lower_entity", "context.lower_creates"];
    names.into_iter().fold(include_str!("../rules.cedar").into(), |source: String, name| {
        let tests = BARRED.map(|pattern| match pattern.contains('*') {
            true => format!("{name} like {pattern:?}"),
            false => format!("{name} == {pattern:?}"),
        });
        source.replace(&format!("BARS({name})"), &format!("({})", tests.join(" || ")))
    })
}

fn entity<const N: usize>(id: &EntityUid, facts: [(&str, Fact); N]) -> Result<Entity> {
    let facts = facts.map(|(name, fact)| (name.into(), fact));
    Ok(Entity::new(id.clone(), facts.into(), HashSet::new())?)
}

fn text(text: &str) -> Fact {
    Fact::new_string(text.into())
}

fn lower(text: &str) -> Fact {
    Fact::new_string(text.to_lowercase())
}

fn set<'a>(texts: impl IntoIterator<Item = &'a str>) -> Fact {
    Fact::new_set(texts.into_iter().map(text))
}
