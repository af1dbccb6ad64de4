//! Policy questions and answers, in a form that can be stored, replayed and compared.
//!
//! The audit log stores them. Replay and monitoring evaluate them against other policies.

use serde::{Deserialize, Serialize};

use crate::action::ActionKind;
use crate::catalog::{Catalog, Entity, ReadTool};
use crate::digest::Digest;
use crate::hook;
use crate::policy::{
    Call, Decided, Fault, Item, Limits, PinnedFields, Requirements, Reserved, Run, Subject,
    Verdict, Whitelist,
};

/// Every policy decision of one call, with all of its inputs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Evidence {
    /// The audit chain holds this record's digest. The salt stops erased values being guessed from
    /// it.
    pub salt: String,
    pub subject: Subject,
    /// The stored catalog in which the questions' names are found.
    pub catalog: Digest,
    pub decisions: Vec<Decision>,
}

impl Evidence {
    /// Keeps, in order, the decisions that fit in `max_bytes` of JSON. Returns how many did not.
    pub fn shorten_to(&mut self, max_bytes: usize) -> usize {
        fn size(value: &impl Serialize) -> usize {
            serde_json::to_vec(value).map_or(usize::MAX, |json| json.len() + 1)
        }
        let all = std::mem::take(&mut self.decisions);
        let (count, mut room) = (all.len(), max_bytes.saturating_sub(size(self)));
        for decision in all {
            if let Some(left) = room.checked_sub(size(&decision)) {
                room = left;
                self.decisions.push(decision);
            }
        }
        count - self.decisions.len()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Decision {
    pub question: Question,
    pub answer: Answer,
    pub runs: Vec<Run>,
    /// What the answer would have been with each monitored policy, in the entry's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub monitored: Vec<Answer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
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
    /// What a card with this change needs besides its person's confirmation.
    Approval(Call),
    /// Which of these rows of this entity are kept. With none, whether any could be hidden.
    RowFilter(String, Vec<PinnedFields>),
    /// What the policies say about this coding-agent event.
    AgentHook(Box<hook::Event>),
}

/// Something that policies know by its name alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Named {
    /// A conversation tool, or one of a host's own.
    Tool(String, ActionKind),
    Resource(String),
    Skill(String),
}

impl Named {
    pub fn item(&self) -> Item<'_> {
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

/// One short line per item asked about. It holds no policy message, and so no user data.
pub type Answer = Result<Vec<String>, Fault>;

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
    /// The call that it is about, if any.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::CallCheck(call) | Self::Approval(call) => Some(call),
            _ => None,
        }
    }

    /// Where two answers to this question differ.
    pub fn differences(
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
    pub fn subjects(&self, catalog: &Catalog) -> Vec<String> {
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
            Self::Approval(call) => vec![format!("approval of {}", call.name)],
            Self::RowFilter(entity, rows) if rows.is_empty() => vec![format!("rows of {entity}")],
            Self::RowFilter(entity, rows) => {
                rows.iter().map(|row| format!("row {entity} {}", row.id)).collect()
            }
            Self::AgentHook(event) => vec![event.to_string()],
        }
    }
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
    /// Recorded because a replay under other limits could reach another verdict.
    #[serde(default, skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub limits: Limits,
}

impl PolicyDigests {
    #[doc(hidden)]
    pub fn new(
        name: &str,
        [component, settings]: [Digest; 2],
        monitor: bool,
        limits: Limits,
    ) -> Self {
        Self { name: name.into(), component, settings, monitor, limits }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub fn tool_item(tool: &ReadTool) -> Item<'_> {
    Item::Tool { name: &tool.name, action: ActionKind::Read, entity: Some(&tool.entity) }
}

pub fn lines<T>(decided: &Decided<T>, summarise: impl FnOnce(&T) -> Vec<String>) -> Answer {
    decided.answer.as_ref().map(summarise).map_err(Clone::clone)
}

/// `allow`, or as in `hide standard/not-reviewed`.
pub fn of_verdicts<'a>(verdicts: impl IntoIterator<Item = &'a Verdict>) -> Vec<String> {
    let line = |verdict: &Verdict| match verdict {
        Verdict::Allow => "allow".into(),
        Verdict::Refuse(ruling, _) => format!("refuse {}/{}", ruling.policy, ruling.rule),
        Verdict::Hide(ruling) => format!("hide {}/{}", ruling.policy, ruling.rule),
    };
    verdicts.into_iter().map(line).collect()
}

/// A verdict for each of `asked` rows. For none, `filtered` or `all`.
pub fn of_rows(verdicts: Option<&Vec<Verdict>>, asked: usize) -> Vec<String> {
    match verdicts {
        _ if asked == 0 => vec![if verdicts.is_some() { "filtered" } else { "all" }.into()],
        Some(verdicts) => of_verdicts(verdicts),
        None => of_verdicts(std::iter::repeat_n(&Verdict::Allow, asked)),
    }
}

/// `none`, or as in `require standard/needs-approval (role finance)`, with commas between several.
pub fn of_requirements(requirements: &Requirements) -> Vec<String> {
    let each = requirements.iter().map(|it| {
        let alone = Requirements::from_iter([it.clone()]);
        format!("{}/{} ({alone})", it.ruling.policy, it.ruling.rule)
    });
    vec![match requirements.is_empty() {
        true => "none".into(),
        false => format!("require {}", Vec::from_iter(each).join(", ")),
    }]
}

/// Each rule that a line of [`of_requirements`] cites, as `policy/rule`.
pub fn required_by(line: &str) -> impl Iterator<Item = &str> {
    let each = line.strip_prefix("require ").into_iter().flat_map(|it| it.split("), "));
    each.filter_map(|it| Some(it.split_once(" (")?.0))
}

pub fn of_reserved(each: &[Reserved]) -> Vec<String> {
    let line = |it: &Reserved| {
        Vec::from_iter(it.names.iter().chain(&it.patterns).map(String::as_str)).join(", ")
    };
    each.iter().map(line).map(|line| if line.is_empty() { "none".into() } else { line }).collect()
}

/// For each declared field its treatment, or `hide`.
pub fn of_whitelist(entity: &Entity, whitelist: &Whitelist) -> Vec<String> {
    let treatments = entity.fields.iter().map(|field| whitelist.get(&field.name));
    treatments.map(|treatment| treatment.map_or("hide".into(), |it| it.to_string())).collect()
}
