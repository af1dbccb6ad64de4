//! Regorus, compiled for its virtual machine, which is kept between decisions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use countersign_core::catalog::Process;
use regorus::languages::rego::compiler::Compiler;
use regorus::rvm::vm::RegoVM;
use regorus::{Engine, Value};

use crate::rules::{self, BARRED, BULK_ACTIONS, CARD_COMPONENTS, VERDICTS};
use crate::workload::Workload;

pub struct Rego {
    one: RegoVM,
    all: RegoVM,
    /// Built once, and shared by every input.
    person: [(&'static str, Value); 2],
}

impl Rego {
    pub fn new(Workload { subject, settings, .. }: &Workload) -> Result<Self> {
        let data = object([
            ("reviewed", set(rules::setting(settings, "reviewed"))),
            ("writable", set(rules::setting(settings, "writable"))),
            ("barred", barred()),
            ("bulk_actions", set(BULK_ACTIONS)),
            ("card_components", set(CARD_COMPONENTS)),
        ]);
        let machine = |rule: &str| {
            let mut engine = Engine::new();
            engine.add_policy("rules.rego".into(), include_str!("../rules.rego").into())?;
            let policy = engine.compile_with_entrypoint(&rule.into())?;
            let mut machine = RegoVM::new();
            machine.load_program(Compiler::compile_from_policy(&policy, &[rule])?);
            machine.set_data(data.clone())?;
            machine.set_max_instructions(usize::MAX);
            anyhow::Ok(machine)
        };
        let person = [
            ("channel", subject.channel.as_str().into()),
            ("permissions", set(subject.facts.permissions.iter().map(String::as_str))),
        ];
        Ok(Self { one: machine("data.standard.one")?, all: machine("data.standard.all")?, person })
    }

    pub fn input(&self, process: &Process) -> Value {
        self.asking("process", facts(process))
    }

    pub fn decide(&mut self, input: Value) -> Result<&'static str> {
        self.one.set_input(input);
        verdict(&self.one.execute()?)
    }

    pub fn decide_all(&mut self, processes: &[Process]) -> Result<Vec<&'static str>> {
        let processes = Vec::from_iter(processes.iter().map(facts));
        self.all.set_input(self.asking("processes", processes.into()));
        self.all.execute()?.as_array()?.iter().map(verdict).collect()
    }

    fn asking(&self, key: &'static str, question: Value) -> Value {
        object(self.person.iter().cloned().chain([(key, question)]))
    }
}

/// Each pattern as the text to seek among names that stand a line each, to be replaced by nothing.
fn barred() -> Value {
    let sought = |pattern| format!("\n{pattern}\n").replace("\n*", "").replace("*\n", "");
    BTreeMap::from(BARRED.map(|pattern| (Value::from(sought(pattern)), Value::from("")))).into()
}

fn facts(process: &Process) -> Value {
    let always = [
        ("name", process.name.as_str().into()),
        ("changed", list(rules::changed(process))),
        ("hidden", process.hidden.into()),
        ("reachable", process.reachable.into()),
        ("data_access", process.data_access.as_str().into()),
        ("denied_channels", list(process.denied_channels.iter().map(String::as_str))),
    ];
    let sometimes = [
        ("builtin", &process.builtin),
        ("owner", &process.owner),
        ("permission", &process.permission),
    ];
    let given = sometimes.into_iter().filter_map(|(key, it)| Some((key, it.as_deref()?.into())));
    let screens = rules::screens(process).map(|(key, texts)| (key, list(texts)));
    object(always.into_iter().chain(given).chain(screens))
}

fn verdict(answer: &Value) -> Result<&'static str> {
    let answer = answer.as_string()?;
    VERDICTS.into_iter().find(|it| *it == &**answer).context("an unknown verdict")
}

fn object(members: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    BTreeMap::from_iter(members.into_iter().map(|(key, value)| (Value::from(key), value))).into()
}

fn list<'a>(texts: impl IntoIterator<Item = &'a str>) -> Value {
    Vec::from_iter(texts.into_iter().map(Value::from)).into()
}

fn set<'a>(texts: impl IntoIterator<Item = &'a str>) -> Value {
    BTreeSet::from_iter(texts.into_iter().map(Value::from)).into()
}
