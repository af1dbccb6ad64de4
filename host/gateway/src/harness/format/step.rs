//! A step as written in a scenario, and its validated form.
//!
//! To add a kind of step, add a key to [`StepTable`], a line to [`StepTable::action`], a variant to
//! [`Action`] and a match arm in `steps.rs`.

use countersign_core::action::{PROCESS_TOOLS, READ_MORE, RUN_PROCESS, WITHDRAW_CARD};
use countersign_core::card::LeaveOut;
use countersign_core::hook::Event;
use countersign_files::Place;
use countersign_hook::EventSpec;
use indexmap::IndexMap;
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::backend::Backend;
use super::catalog::check_rows;
use super::names::entity;
use super::shipped::{Shipped, overrides};
use super::{Checked, PersonTable, Reply, ReplyTable, Rows, numbered};
use crate::harness::expect::Expect;
use crate::harness::policy::{Policy, PolicyTable};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StepTable {
    name: Option<String>,
    r#as: Option<String>,
    expect: Map<String, Value>,

    call: Option<String>,
    arguments: Option<Map<String, Value>>,
    run: Option<String>,
    inputs: Option<Map<String, Value>>,
    ids: Option<Vec<String>>,
    filter: Option<Map<String, Value>>,
    r#where: Option<Vec<Value>>,
    except: Option<Vec<String>>,
    changes: Option<Vec<Value>>,
    replaces: Option<String>,
    undo: Option<String>,
    withdraw: Option<String>,
    more: Option<String>,
    list: Option<Listed>,
    confirm: Option<String>,
    leave_out: Option<Vec<LeaveOut>>,
    approve: Option<String>,
    reject: Option<String>,
    look: Option<String>,
    passkey: bool,
    wait: Option<String>,
    change: Option<Rows>,
    remove: Option<IndexMap<String, Vec<String>>>,
    people: Option<IndexMap<String, PersonTable>>,
    reply: Option<Vec<ReplyTable>>,
    swap: Option<PolicyTable>,
    unload: Option<String>,
    hook: Option<EventSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Listed {
    Tools,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) name: Option<String>,
    pub(crate) person: Option<String>,
    pub(crate) action: Action,
    /// Whether the person signs their answer with a passkey.
    pub(crate) passkey: bool,
    pub(crate) expect: Expect,
    pub(crate) place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Call { tool: String, arguments: Value },
    ListTools,
    Card { card: String, answer: Answer, leave_out: Vec<LeaveOut> },
    Wait(SignedDuration),
    Change(Rows),
    Remove(IndexMap<String, Vec<String>>),
    People(IndexMap<String, PersonTable>),
    Reply(Vec<Reply>),
    Swap(Box<Policy>),
    Unload(String),
    Hook(Box<Event>),
}

/// What a person does with a card.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Answer {
    Confirm,
    Approve,
    Reject,
    Look,
}

/// The people and the application that a step can name.
#[derive(Clone, Copy)]
pub(crate) struct StepContext<'a> {
    pub(crate) people: &'a IndexMap<String, PersonTable>,
    pub(crate) backend: &'a Backend,
    pub(crate) shipped: Option<&'a Shipped>,
}

impl StepTable {
    /// Validates the step, checking its names against `cast`.
    pub(crate) fn check(mut self, cast: StepContext<'_>, place: Place) -> Checked<Step> {
        let (name, person) = (self.name.take(), self.r#as.take());
        if let Some(person) = &person {
            place.at("as").one_of("person", person, cast.people.keys().map(String::as_str))?;
        }
        let expect = Expect::new(std::mem::take(&mut self.expect), &place.at("expect"))?;
        self.refuse_strays(&place)?;
        for (key, is_given) in [("swap", self.swap.is_some()), ("unload", self.unload.is_some())] {
            if is_given && cast.shipped.is_some() {
                return Err(overrides(key, &place));
            }
        }
        let has_approver = self.approve.is_none() || person.is_some();
        place.at("approve").ensure(has_approver, "say who approves, with `as`")?;
        Ok(Step {
            name,
            person,
            expect,
            passkey: self.passkey,
            action: self.action(cast, &place)?,
            place,
        })
    }

    fn refuse_strays(&self, place: &Place) -> Checked {
        let (call, run) = (("call", self.call.is_some()), ("run", self.run.is_some()));
        let run_or_undo = ("run", run.1 || self.undo.is_some());
        let companions = [
            ("arguments", self.arguments.is_some(), call),
            (
                "passkey",
                self.passkey,
                ("confirm", self.confirm.is_some() || self.approve.is_some()),
            ),
            ("inputs", self.inputs.is_some(), run),
            ("ids", self.ids.is_some(), run_or_undo),
            ("filter", self.filter.is_some(), run),
            ("where", self.r#where.is_some(), run),
            ("except", self.except.is_some(), run_or_undo),
            ("leave_out", self.leave_out.is_some(), ("confirm", self.confirm.is_some())),
            ("replaces", self.replaces.is_some(), ("run", run.1 || self.changes.is_some())),
        ];
        match companions.into_iter().find(|(_, is_given, (_, fits))| *is_given && !fits) {
            Some((key, _, (kind, _))) => {
                Err(place.at(key).error(format_args!("`{key}` is only for a step with `{kind}`")))
            }
            None => Ok(()),
        }
    }

    fn action(self, cast: StepContext<'_>, place: &Place) -> Checked<Action> {
        let leave_out = &self.leave_out.unwrap_or_default();
        let card =
            |answer| move |card| Ok(Action::Card { card, answer, leave_out: leave_out.clone() });
        let call =
            |tool| Ok(Action::Call { tool, arguments: self.arguments.unwrap_or_default().into() });
        let own = |tool: &str, arguments| Ok(Action::Call { tool: tool.into(), arguments });
        let replaces = self.replaces.as_deref().map(card_named);
        let (ids, except) = (self.ids.clone(), self.except.clone());
        let run = |process: String| {
            let arguments = json!({
                "process": process,
                "inputs": self.inputs,
                "ids": self.ids,
                "filter": self.filter,
                "where": self.r#where,
                "except": self.except,
                "replaces": replaces,
            });
            own(RUN_PROCESS, arguments)
        };
        let changes = |changes| own(RUN_PROCESS, json!({"changes": changes, "replaces": replaces}));
        let undo = |card: String| {
            own(RUN_PROCESS, json!({"undo": card_named(&card), "ids": ids, "except": except}))
        };
        let withdraw = |card: String| own(WITHDRAW_CARD, json!({"card": card_named(&card)}));
        let more = |name| own(READ_MORE, json!({"cursor": format!("{{cursor {name}}}")}));
        let swap = |table: PolicyTable| Ok(Action::Swap(table.check(place.at("swap"))?.into()));
        let kinds = [
            ("call", self.call.map(call)),
            ("run", self.run.map(run)),
            ("changes", self.changes.map(changes)),
            ("undo", self.undo.map(undo)),
            ("withdraw", self.withdraw.map(withdraw)),
            ("more", self.more.map(more)),
            ("list", self.list.map(|Listed::Tools| Ok(Action::ListTools))),
            ("confirm", self.confirm.map(card(Answer::Confirm))),
            ("approve", self.approve.map(card(Answer::Approve))),
            ("reject", self.reject.map(card(Answer::Reject))),
            ("look", self.look.map(card(Answer::Look))),
            ("wait", self.wait.map(|it| wait(&it, place.at("wait")))),
            ("change", self.change.map(|it| change(it, cast, place.at("change")))),
            ("remove", self.remove.map(|it| remove(it, cast, place.at("remove")))),
            ("people", self.people.map(|it| people(it, cast, place.at("people")))),
            ("reply", self.reply.map(|it| reply(it, cast, place.at("reply")))),
            ("swap", self.swap.map(swap)),
            ("unload", self.unload.map(|name| Ok(Action::Unload(name)))),
            ("hook", self.hook.map(|it| hook(it, place.at("hook")))),
        ];

        let all = Vec::from_iter(kinds.iter().map(|(key, _)| *key)).join("`, `");
        let mut given = kinds.into_iter().filter_map(|(key, action)| Some((key, action?)));
        match (given.next(), given.next()) {
            (Some((_, action)), None) => action,
            (Some((first, _)), Some((second, _))) => Err(place.at(second).error(format_args!(
                "a step does one thing, and this has both `{first}` and `{second}`"
            ))),
            (None, _) => Err(place
                .error("this step does nothing")
                .with_help(Some(format_args!("give it one of `{all}`")))),
        }
    }
}

impl Action {
    /// The process that a call is about.
    pub fn process(&self) -> Option<&str> {
        match self {
            Self::Call { tool, arguments } if PROCESS_TOOLS.contains(&tool.as_str()) => {
                arguments["process"].as_str()
            }
            _ => None,
        }
    }

    /// The label in reports for a step with no name.
    pub fn summary(&self) -> String {
        match self {
            Self::Call { tool, .. } => match self.process() {
                Some(process) if tool == RUN_PROCESS => format!("run {process}"),
                _ => format!("call {tool}"),
            },
            Self::ListTools => "list tools".into(),
            Self::Card { card, answer: Answer::Confirm, .. } => format!("confirm {card}"),
            Self::Card { card, answer: Answer::Approve, .. } => format!("approve {card}"),
            Self::Card { card, answer: Answer::Reject, .. } => format!("reject {card}"),
            Self::Card { card, answer: Answer::Look, .. } => format!("look at {card}"),
            Self::Wait(time) => format!("wait {time:#}"),
            Self::Change(_) => "change rows".into(),
            Self::Remove(_) => "remove rows".into(),
            Self::People(_) => "change people".into(),
            Self::Reply(_) => "add replies".into(),
            Self::Swap(policy) => format!("swap {}", policy.name()),
            Self::Unload(name) => format!("unload {name}"),
            Self::Hook(event) => format!("hook {event}"),
        }
    }
}

/// Stands for the id of the card that `name` names, which is known only when the step runs.
fn card_named(name: &str) -> String {
    format!("{{card {name}}}")
}

fn hook(sketch: EventSpec, place: Place) -> Checked<Action> {
    sketch.event().map(|event| Action::Hook(event.into())).map_err(|problem| place.error(problem))
}

fn wait(text: &str, place: Place) -> Checked<Action> {
    let time = text.parse::<SignedDuration>().ok().filter(|time| !time.is_negative());
    time.map(Action::Wait).ok_or_else(|| {
        place.error("this is not a time to wait").with_help(Some("write `90s`, `16m` or `48h`"))
    })
}

fn change(rows: Rows, cast: StepContext<'_>, place: Place) -> Checked<Action> {
    check_rows(&rows, &cast.backend.in_memory(&place)?.catalog, &place)?;
    Ok(Action::Change(rows))
}

fn remove(
    ids: IndexMap<String, Vec<String>>,
    cast: StepContext<'_>,
    place: Place,
) -> Checked<Action> {
    for name in ids.keys() {
        entity(&cast.backend.in_memory(&place)?.catalog, name, &place.at(name))?;
    }
    Ok(Action::Remove(ids))
}

fn people(
    tables: IndexMap<String, PersonTable>,
    cast: StepContext<'_>,
    place: Place,
) -> Checked<Action> {
    for (name, table) in &tables {
        let place = place.at(name);
        place.one_of("person", name, cast.people.keys().map(String::as_str))?;
        if table.id.is_some() || table.whoami || table.names_assistant() {
            return Err(place.error(
                "a step changes a person's facts, and not who they are or their assistant",
            ));
        }
        if cast.people.get(name).is_some_and(|person| person.whoami) {
            return Err(place.error("this person's facts come from whoami, so add a `reply`"));
        }
        cast.shipped.map_or(Ok(()), |shipped| shipped.check_person(table, &place))?;
    }
    Ok(Action::People(tables))
}

fn reply(tables: Vec<ReplyTable>, cast: StepContext<'_>, place: Place) -> Checked<Action> {
    if let Backend::Memory(_) = cast.backend {
        return Err(place.error("replies are only for a scenario with a `connector`"));
    }
    let replies = numbered(tables, place).map(|(it, place)| it.check(cast.people, &place));
    replies.collect::<Checked<_>>().map(Action::Reply)
}
