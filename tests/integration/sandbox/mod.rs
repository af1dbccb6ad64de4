//! The sandbox's guards, each tripped by a guest beside one that passes.

mod application;
mod cache;
mod composition;
mod isolation;
mod limits;
mod loading;
mod settings;

use std::sync::{Arc, LazyLock};

use countersign_core::catalog::{Entity, Field, Process};
use countersign_core::policy::{Call, Decided, Facts, FaultKind, Item, Subject, Verdict};
use countersign_sandbox::{
    Limits, LoadError, Policy, PolicySet, PolicySource, Sandbox, SandboxOptions,
};
use serde_json::{Value, json};

pub static SANDBOX: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::new(SandboxOptions::default()).unwrap());

pub fn source(name: &str, component: Arc<[u8]>) -> PolicySource {
    PolicySource { name: name.into(), component, settings: Value::Null, limits: Limits::default() }
}

pub fn subject(facts: Value) -> Subject {
    let facts: Facts = serde_json::from_value(facts).unwrap();
    Subject {
        id: "7".into(),
        channel: "assistant".into(),
        facts: Arc::new(facts),
        ..Subject::default()
    }
}

fn try_load(component: Arc<[u8]>, settings: Value, limits: Value) -> Result<Policy, LoadError> {
    SANDBOX.load(PolicySource {
        settings,
        limits: serde_json::from_value(limits).unwrap(),
        ..source("guest", component)
    })
}

fn limited(component: Arc<[u8]>, limits: Value) -> PolicySet {
    PolicySet::new(vec![try_load(component, Value::Null, limits).unwrap()])
}

pub fn alone(component: Arc<[u8]>) -> PolicySet {
    limited(component, json!({}))
}

fn standard() -> Arc<[u8]> {
    countersign_sandbox::builtin("standard").unwrap().into()
}

fn anyone() -> Subject {
    subject(json!({}))
}

pub fn call(arguments: Value) -> Call {
    serde_json::from_value(
        json!({"kind": "process", "name": "pay", "arguments": arguments, "records": []}),
    )
    .unwrap()
}

pub fn check(policies: &PolicySet) -> Decided<Verdict> {
    policies.call_check(&anyone(), &call(json!({})))
}

pub fn judge(policies: &PolicySet, processes: usize) -> Decided<Vec<Verdict>> {
    policies.runnability(&anyone(), &vec![Item::Process(&Process::new("pay", "Pay")); processes])
}

fn customer() -> Entity {
    Entity::new("customer", ["name", "email", "phone"].map(|name| Field::new(name, "text")).into())
}

/// What went wrong, having checked that the fault names the policy and that its run is reported.
#[track_caller]
pub fn fault<Answer: std::fmt::Debug>(decided: Decided<Answer>) -> FaultKind {
    let fault = decided.answer.unwrap_err();
    assert_eq!(&*fault.policy, "guest");
    assert_eq!(decided.runs.last().unwrap().policy, fault.policy);
    fault.kind
}
