//! A question for the policies of one side, and what they answer in the real sandbox.

use std::collections::BTreeMap;

use countersign_core::budget::Budget;
use countersign_core::catalog::{Entity, Field, Process, ReadTool};
use countersign_core::evidence::{Named, tool_item};
use countersign_core::policy::{
    Call, Fault, Item, OtherChanges, PinnedFields, Requirements, Subject, Treatment, Verdict,
};
use countersign_core::redact::Redactor;
use countersign_core::view::View;
use countersign_policy::{PolicySet, budgets_of};
use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) enum Probe {
    Process(Process),
    Tool(ReadTool),
    Named(Named),
    /// Whether an input of this name can be set.
    Input(Process, String),
    Field(Entity, String),
    /// A row of the entity with this name.
    Row(String, PinnedFields),
    /// In order. Each is on a card of its own, unless it has the others beside it.
    Calls(Process, Vec<Repeated>),
    /// What those cards need besides their confirmation.
    Approval(Process, Vec<Repeated>),
}

/// One call, made `times` over in one minute.
pub(crate) struct Repeated {
    pub call: Call,
    pub time: Timestamp,
    /// Whether the time matters.
    pub is_timed: bool,
    pub times: u64,
}

/// What one side answers.
pub(crate) struct Answer {
    level: Level,
    pub words: String,
}

enum Level {
    Closed,
    Shown(Treatment),
    Needs(Requirements),
    Open,
}

impl Answer {
    pub(crate) fn exceeds(&self, old: &Self) -> bool {
        match (&self.level, &old.level) {
            (Level::Shown(new), Level::Shown(old)) => new.exceeds(*old),
            (Level::Needs(new), Level::Needs(old)) => !new.imply(old),
            (Level::Open | Level::Shown(_) | Level::Needs(_), Level::Closed) => true,
            _ => false,
        }
    }

    /// A value that `old` masks whole, and of which a shorter `last` shows the end, in words.
    pub(crate) fn short_value(&self, old: &Self) -> Option<String> {
        let (Level::Shown(new @ Treatment::Last(less)), Level::Shown(old @ Treatment::Last(more))) =
            (&self.level, &old.level)
        else {
            return None;
        };
        let length = Some(*less).filter(|less| less < more && *less < 100)? as usize + 1;
        let value = json!(String::from_iter("1234567890".chars().cycle().take(length)));
        let entity = Entity::new("", vec![Field::new("", "text")]);
        let [old, new] = [old, new].map(|treatment| {
            let whitelist = [(String::new(), *treatment)].into_iter().collect();
            json!(View::new(&entity, &whitelist).show("", &value, &Redactor::default()))
        });
        Some(format!("{value} was {old} and is {new}"))
    }

    fn closed(words: impl Into<String>) -> Self {
        Self { level: Level::Closed, words: words.into() }
    }

    /// The strictest of `verdicts`, where `open` is the word for none.
    fn of(verdicts: impl IntoIterator<Item = Verdict>, open: &str) -> Self {
        match verdicts.into_iter().fold(Verdict::Allow, Verdict::and) {
            Verdict::Allow => Self { level: Level::Open, words: open.into() },
            Verdict::Refuse(it, _) => Self::closed(format!("refused ({}/{})", it.policy, it.rule)),
            Verdict::Hide(it) => Self::closed(format!("hidden ({}/{})", it.policy, it.rule)),
        }
    }

    fn needing(all: Requirements) -> Self {
        let words = match all.iter().next() {
            Some(it) => format!("needs {all} ({}/{})", it.ruling.policy, it.ruling.rule),
            None => "not needed".into(),
        };
        Self { level: Level::Needs(all), words }
    }

    fn is_open(&self) -> bool {
        matches!(self.level, Level::Open)
    }
}

impl Probe {
    pub(crate) fn ask(&self, policies: &PolicySet, subject: &Subject) -> Result<Answer, Fault> {
        let offered = |item: Item<'_>, open: &str| {
            policies.runnability(subject, &[item]).answer.map(|it| Answer::of(it, open))
        };
        Ok(match self {
            Self::Process(process) => offered(Item::Process(process), "runnable")?,
            Self::Tool(tool) => offered(tool_item(tool), "offered")?,
            Self::Named(named) => offered(named.item(), "offered")?,
            Self::Input(process, name) => {
                let reserved = policies.reserved_names(subject, &[process]).answer?;
                match reserved.iter().any(|it| it.holds(name)) {
                    true => Answer::closed("not settable"),
                    false => Answer::of([], "settable"),
                }
            }
            Self::Field(entity, field) => {
                let whitelist = policies.whitelist(subject, entity).answer?;
                match View::new(entity, &whitelist).treatment(field) {
                    None => Answer::closed("hidden"),
                    Some(it @ Treatment::Show) => {
                        Answer { level: Level::Shown(it), words: "shown".into() }
                    }
                    Some(it) => Answer { level: Level::Shown(it), words: format!("shown as {it}") },
                }
            }
            Self::Row(entity, row) => {
                let verdicts = policies.row_filter(subject, entity, std::slice::from_ref(row));
                Answer::of(verdicts.answer?.unwrap_or_default(), "kept")
            }
            Self::Calls(process, calls) | Self::Approval(process, calls) => {
                let mut answer = offered(Item::Process(process), "allowed")?;
                if answer.is_open() {
                    answer = propose(calls, policies, subject)?;
                }
                if answer.is_open() && matches!(self, Self::Approval(..)) {
                    answer = Answer::needing(requirements(calls, policies, subject)?);
                }
                answer
            }
        })
    }

    /// The permission that the person needs, for the question to be about the settings.
    pub(crate) fn permission(&self) -> Option<&String> {
        match self {
            Self::Process(process) | Self::Calls(process, _) | Self::Approval(process, _) => {
                process.permission.as_ref()
            }
            _ => None,
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Process(_) => "process",
            Self::Tool(_) | Self::Named(Named::Tool(..)) => "tool",
            Self::Named(Named::Resource(_)) => "resource",
            Self::Named(Named::Skill(_)) => "skill",
            Self::Input(..) => "input",
            Self::Field(..) => "field",
            Self::Row(..) => "row",
            Self::Calls(..) => "call",
            Self::Approval(..) => "approval",
        }
    }

    /// All that a reader needs to ask it again.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Process(Process { name, .. })
            | Self::Tool(ReadTool { name, .. })
            | Self::Named(Named::Tool(name, _) | Named::Resource(name) | Named::Skill(name)) => {
                name.clone()
            }
            Self::Input(process, name) => format!("{}.{name}", process.name),
            Self::Field(entity, field) => format!("{}.{field}", entity.name),
            Self::Row(entity, row) => format!("{entity} {}", json!(row.fields)),
            Self::Calls(_, calls) | Self::Approval(_, calls) => {
                let parts = match &calls[..] {
                    [first, between @ .., last] if between.len() > 1 => {
                        vec![first.to_string(), format!("{} more", between.len()), last.to_string()]
                    }
                    _ => Vec::from_iter(calls.iter().map(Repeated::to_string)),
                };
                match calls.iter().all(|it| it.call.others == OtherChanges::default()) {
                    true => parts.join(", then "),
                    false => format!("{} on one card", parts.join(" and ")),
                }
            }
        }
    }

    /// The question as data.
    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::Input(process, name) => json!({"process": process.name, "input": name}),
            Self::Field(entity, field) => json!({"entity": entity.name, "field": field}),
            Self::Row(entity, row) => json!({"entity": entity, "row": row}),
            Self::Calls(_, calls) | Self::Approval(_, calls) => {
                let each = calls
                    .iter()
                    .map(|it| json!({"call": it.call, "time": it.time, "times": it.times}));
                json!({"calls": Vec::from_iter(each)})
            }
            Self::Process(it) if it.builtin.is_some() => {
                json!({"process": it.name, "entity": it.entity, "builtin": it.builtin})
            }
            other => Value::from_iter([(other.kind(), other.name())]),
        }
    }
}

/// Checks each call, and charges it to the budgets of the settings as a gateway would.
fn propose(calls: &[Repeated], policies: &PolicySet, subject: &Subject) -> Result<Answer, Fault> {
    let (budgets, mut spent) = (budgets_of(policies.policies()), BTreeMap::new());
    for Repeated { call, time, times, .. } in calls {
        let subject = subject.clone().at(*time);
        let answer = Answer::of([policies.call_check(&subject, call).answer?], "allowed");
        if !answer.is_open() {
            return Ok(answer);
        }
        let applies = |it: &Budget| it.process.as_ref() == Some(&call.name) && it.covers(&subject);
        for (index, budget) in budgets.iter().enumerate().filter(|(_, it)| applies(it)) {
            let each = budget.amount_in(&call.arguments.clone().into()).unwrap_or(u64::MAX);
            let amount =
                each.saturating_mul(call.records.len().max(1) as u64).saturating_mul(*times);
            let total: &mut u64 = spent.entry((index, budget.window_start(*time))).or_default();
            *total = total.saturating_add(amount);
            if *total > budget.limit {
                return Ok(Answer::closed(format!("refused (budget {})", budget.name)));
            }
        }
    }
    Ok(Answer::of([], "allowed"))
}

fn requirements(
    calls: &[Repeated],
    policies: &PolicySet,
    subject: &Subject,
) -> Result<Requirements, Fault> {
    calls.iter().try_fold(Requirements::default(), |all, it| {
        Ok(all.and(policies.approval(&subject.clone().at(it.time), &it.call).answer?))
    })
}

impl std::fmt::Display for Repeated {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { call, time, is_timed, times } = self;
        write!(out, "{} {}", call.name, json!(call.arguments))?;
        let fields = call.records.first().map(|it| &it.fields).filter(|it| !it.is_empty());
        match (call.records.len(), fields) {
            (0 | 1, None) => {}
            (1, Some(fields)) => write!(out, " on {}", json!(fields))?,
            (count, None) => write!(out, " on {count} records")?,
            (count, Some(fields)) => write!(out, " on {count} records like {}", json!(fields))?,
        }
        for (name, records) in &call.related {
            for fields in records.iter().filter_map(|it| it.fields.as_ref()) {
                if !fields.is_empty() {
                    write!(out, " with {name} {}", json!(fields))?;
                }
            }
        }
        if *times > 1 {
            write!(out, " {times} times")?;
        }
        if *is_timed { write!(out, " at {}", time.strftime("%a %Y-%m-%dT%H:%MZ")) } else { Ok(()) }
    }
}
