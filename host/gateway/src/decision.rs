//! Questions for policies, and their answers, in a form that can be stored, asked again and compared.
//!
//! The audit log keeps them, and replay and monitoring put them to other policies.

use std::sync::Arc;

use countersign_core::action::ActionKind;
use countersign_core::catalog::{Catalog, Entity, ReadTool};
use countersign_core::digest::Digest;
use countersign_core::hook;
use countersign_core::policy::{
    Call, Decided, Fault, Item, Reserved, Ruling, Run, Subject, Verdict, Whitelist,
};
use countersign_core::text::Untrusted;
use countersign_sandbox::{Decision as Interface, Policy, PolicySet};
use serde::{Deserialize, Serialize};

/// Every decision of one turn, with all that it was computed from.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The chain holds this record's digest. Without a salt, that would let an erased amount be guessed.
    pub(crate) salt: String,
    pub(crate) subject: Subject,
    /// The stored catalog in which the questions' names are found.
    pub(crate) catalog: Digest,
    pub(crate) decisions: Vec<Decision>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub(crate) question: Question,
    pub(crate) answer: Answer,
    pub(crate) runs: Vec<Run>,
    /// What the answer would have been with each monitored policy, in the entry's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) monitored: Vec<Answer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    /// Which of these read tools are offered.
    Tools(Vec<String>),
    /// Which of these things, which no catalog has, are offered.
    Named(Vec<Named>),
    /// Which of these processes are runnable.
    Processes(Vec<String>),
    /// Which names these processes reserve.
    ReservedNames(Vec<String>),
    /// Which fields of this entity are shown.
    Whitelist(String),
    /// Whether this call may go ahead.
    CallCheck(Call),
    /// What is to be said of this moment in a coding agent's work.
    AgentHook(Box<hook::Event>),
}

/// Something that policies know by its name alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Named {
    /// A conversation tool, or one of a host's own.
    Tool(String, ActionKind),
    Resource(String),
    Skill(String),
}

impl Named {
    pub(crate) fn item(&self) -> Item<'_> {
        match self {
            Self::Tool(name, action) => Item::Tool { name, action: *action, entity: None },
            Self::Resource(id) => Item::Resource(id),
            Self::Skill(name) => Item::Skill(name),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Tool(name, _) => format!("tool {name}"),
            Self::Resource(id) => format!("resource {id}"),
            Self::Skill(name) => format!("skill {name}"),
        }
    }
}

/// One short line for each thing asked about. It holds no message, and so no value.
pub(crate) type Answer = Result<Vec<String>, Fault>;

/// One line of an answer, with the rule that objected and its words. Only the line is ever stored.
pub(crate) struct Said {
    pub(crate) line: String,
    pub(crate) objection: Option<(Ruling, Untrusted)>,
}

impl From<&Verdict> for Said {
    fn from(verdict: &Verdict) -> Self {
        let message = match verdict {
            Verdict::Refuse(_, message) => message.clone(),
            Verdict::Allow | Verdict::Hide(_) => Untrusted::default(),
        };
        Self {
            line: of_verdicts([verdict]).concat(),
            objection: verdict.ruling().cloned().zip(Some(message)),
        }
    }
}

fn said<T>(decided: Decided<T>, spell: impl FnOnce(T) -> Vec<Said>) -> Decided<Vec<Said>> {
    Decided { answer: decided.answer.map(spell), runs: decided.runs }
}

/// One thing that two sets of policies decide differently.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Difference {
    /// What was decided, as in `process close_tasks` or `field customer.email`.
    pub about: String,
    /// The answer that was given.
    pub was: String,
    /// The other answer.
    pub would_be: String,
}

impl Question {
    /// Puts the question to `policies`. `None` if `catalog` lacks something that it names.
    pub(crate) fn ask(
        &self,
        policies: &PolicySet,
        subject: &Subject,
        catalog: &Catalog,
    ) -> Option<Answer> {
        let answer = self.put_to(policies, subject, catalog)?.answer;
        Some(answer.map(|said| said.into_iter().map(|it| it.line).collect()))
    }

    /// Like [`Question::ask`], with the policies' messages and what they spent.
    pub(crate) fn put_to(
        &self,
        policies: &PolicySet,
        subject: &Subject,
        catalog: &Catalog,
    ) -> Option<Decided<Vec<Said>>> {
        let processes = |names: &[String]| {
            names.iter().map(|it| catalog.process(it)).collect::<Option<Vec<_>>>()
        };
        let runnability = |items: Vec<Item<'_>>| {
            said(policies.runnability(subject, &items), |all| all.iter().map(Said::from).collect())
        };
        let bare = |lines: Vec<String>| -> Vec<Said> {
            lines.into_iter().map(|line| Said { line, objection: None }).collect()
        };
        Some(match self {
            Self::Tools(names) => runnability(
                names.iter().map(|it| catalog.tool(it).map(tool_item)).collect::<Option<_>>()?,
            ),
            Self::Named(named) => runnability(named.iter().map(Named::item).collect()),
            Self::Processes(names) => {
                runnability(processes(names)?.into_iter().map(Item::Process).collect())
            }
            Self::ReservedNames(names) => {
                said(policies.reserved_names(subject, &processes(names)?), |it| {
                    bare(of_reserved(&it))
                })
            }
            Self::Whitelist(name) => {
                let entity = catalog.entity(name)?;
                said(policies.whitelist(subject, entity), |it| bare(of_whitelist(entity, &it)))
            }
            Self::CallCheck(call) => {
                said(policies.call_check(subject, call), |it| vec![Said::from(&it)])
            }
            Self::AgentHook(event) => said(policies.agent_hook(event), |opinions| {
                let objection =
                    opinions.strongest().next().map(|it| (it.ruling.clone(), it.message.clone()));
                vec![Said { line: opinions.summary(), objection }]
            }),
        })
    }

    /// The interface that answers it.
    pub(crate) fn interface(&self) -> Interface {
        match self {
            Self::Tools(_) | Self::Named(_) | Self::Processes(_) => Interface::Runnability,
            Self::ReservedNames(_) => Interface::ReservedNames,
            Self::Whitelist(_) => Interface::Whitelist,
            Self::CallCheck(_) => Interface::CallCheck,
            Self::AgentHook(_) => Interface::AgentHook,
        }
    }

    /// Where two answers to this question differ.
    pub(crate) fn differences(
        &self,
        catalog: &Catalog,
        was: &Answer,
        would_be: &Answer,
    ) -> Vec<Difference> {
        if was == would_be {
            return Vec::new();
        }
        let line = |answer: &Answer, index: usize| match answer {
            Ok(lines) => lines.get(index).cloned().unwrap_or_default(),
            Err(fault) => format!("fault: `{}` {}", fault.policy, fault.kind.in_brief()),
        };
        let each = self.subjects(catalog).into_iter().enumerate();
        each.map(|(index, about)| Difference {
            about,
            was: line(was, index),
            would_be: line(would_be, index),
        })
        .filter(|difference| difference.was != difference.would_be)
        .collect()
    }

    /// What each line of an answer is about.
    pub(crate) fn subjects(&self, catalog: &Catalog) -> Vec<String> {
        let each = |kind: &str, names: &[String]| {
            names.iter().map(|name| format!("{kind} {name}")).collect()
        };
        match self {
            Self::Tools(names) => each("tool", names),
            Self::Named(named) => named.iter().map(Named::describe).collect(),
            Self::Processes(names) => each("process", names),
            Self::ReservedNames(names) => each("reserved names of", names),
            Self::Whitelist(entity) => {
                let fields = catalog.entity(entity).into_iter().flat_map(|entity| &entity.fields);
                fields.map(|field| format!("field {entity}.{}", field.name)).collect()
            }
            Self::CallCheck(call) => vec![format!("call of {}", call.name)],
            Self::AgentHook(event) => vec![event.to_string()],
        }
    }
}

/// Those of `policies` whose place `candidate` takes: the one with its name, or else each with its
/// manifest's name. Beside an earlier version of itself, a looser one would seem to change nothing.
pub(crate) fn replaced_by<'a>(
    candidate: &Policy,
    policies: impl IntoIterator<Item = &'a Policy>,
) -> Vec<&'a Policy> {
    let (named, mut others): (Vec<_>, Vec<_>) =
        policies.into_iter().partition(|it| it.name() == candidate.name());
    others.retain(|it| it.manifest().name == candidate.manifest().name);
    if named.is_empty() { others } else { named }
}

/// Fails if `candidate` could be meant for the place of more than one of `policies`.
pub(crate) fn require_one_place(candidate: &Policy, policies: &[Policy]) -> Result<(), String> {
    let names = Vec::from_iter(replaced_by(candidate, policies).into_iter().map(Policy::name));
    if names.len() < 2 {
        return Ok(());
    }
    let (name, names) = (candidate.name(), names.join("` or `"));
    Err(format!(
        "policy `{name}` could replace `{names}`; give it the name of the one that is meant"
    ))
}

/// `policies` as they would be with `candidate`, which stands beside them unless it replaces one.
/// It then takes that one's name and position too, so that the same verdict reads the same.
pub(crate) fn with_candidate(policies: &PolicySet, candidate: &Policy) -> PolicySet {
    let replaced = replaced_by(candidate, policies.policies());
    let each = policies.policies().iter().map(|policy| {
        let is_replaced = replaced.iter().any(|it| it.name() == policy.name());
        if is_replaced { candidate.named(policy.name()) } else { policy.clone() }
    });
    PolicySet::new(each.chain(replaced.is_empty().then(|| candidate.clone())).collect())
}

/// A policy, by the digests under which its component and its settings are stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PolicyDigests {
    /// What the configuration calls it.
    pub name: String,
    /// The digest of its component.
    pub component: Digest,
    /// The digest of its settings, as compact JSON with sorted keys.
    pub settings: Digest,
    /// Whether it is only monitored, and its verdicts are never applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub monitor: bool,
    /// A replay under other limits could come to another verdict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) limits: countersign_sandbox::Limits,
}

impl PolicyDigests {
    pub(crate) fn of<'a>(policies: impl IntoIterator<Item = (&'a Policy, bool)>) -> Arc<[Self]> {
        let each = policies.into_iter().map(|(policy, monitor)| Self {
            name: policy.name().into(),
            component: policy.digest(),
            settings: policy.settings_digest(),
            monitor,
            limits: *policy.limits(),
        });
        each.collect()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn tool_item(tool: &ReadTool) -> Item<'_> {
    Item::Tool { name: &tool.name, action: ActionKind::Read, entity: Some(&tool.entity) }
}

pub(crate) fn lines<T>(decided: &Decided<T>, summarise: impl FnOnce(&T) -> Vec<String>) -> Answer {
    decided.answer.as_ref().map(summarise).map_err(Clone::clone)
}

/// `allow`, or as in `hide standard/not-reviewed`.
pub(crate) fn of_verdicts<'a>(verdicts: impl IntoIterator<Item = &'a Verdict>) -> Vec<String> {
    let line = |verdict: &Verdict| match verdict {
        Verdict::Allow => "allow".into(),
        Verdict::Refuse(ruling, _) => format!("refuse {}/{}", ruling.policy, ruling.rule),
        Verdict::Hide(ruling) => format!("hide {}/{}", ruling.policy, ruling.rule),
    };
    verdicts.into_iter().map(line).collect()
}

pub(crate) fn of_reserved(each: &[Reserved]) -> Vec<String> {
    let line = |it: &Reserved| {
        Vec::from_iter(it.names.iter().chain(&it.patterns).map(String::as_str)).join(", ")
    };
    each.iter().map(line).map(|line| if line.is_empty() { "none".into() } else { line }).collect()
}

/// For each declared field its treatment, or `hide`.
pub(crate) fn of_whitelist(entity: &Entity, whitelist: &Whitelist) -> Vec<String> {
    let treatments = entity.fields.iter().map(|field| whitelist.get(&field.name));
    treatments.map(|treatment| treatment.map_or("hide".into(), |it| it.to_string())).collect()
}
