//! A catalog, a person and settings, the same on every run.

use std::sync::Arc;

use countersign_core::catalog::{Input, Kind, Process, Screen};
use countersign_core::policy::{Facts, Subject};
use serde_json::{Value, json};

/// How many processes the engines are compared on.
pub const PROCESSES: usize = 1000;

const ENTITIES: usize = 60;
const WRITABLE: usize = 50;
const PERMISSIONS: usize = 22;
const HELD_PERMISSIONS: usize = 20;

pub struct Workload {
    /// Three screens and eight inputs each, on average. Every rule of `standard` stops some of them.
    pub processes: Vec<Process>,
    pub subject: Subject,
    /// For `standard`. Three processes in four are reviewed.
    pub settings: Value,
}

impl Workload {
    pub fn new(processes: usize) -> Self {
        let processes: Vec<_> = (0..processes).map(process).collect();
        let reviewed =
            processes.iter().enumerate().filter(|(n, _)| n % 4 != 0).map(|(_, it)| &it.name);
        let writable: Vec<_> = (0..WRITABLE).map(entity).collect();
        let settings = json!({"reviewed": reviewed.collect::<Vec<_>>(), "writable": writable});

        let mut facts = Facts::default();
        facts.tenant = Some("north".into());
        facts.permissions = (0..HELD_PERMISSIONS).map(permission).collect();
        let subject = Subject {
            time: None,
            id: "4711".into(),
            application: None,
            account: None,
            channel: "assistant".into(),
            assistant: "desk".into(),
            profile: "interactive".into(),
            facts: Arc::new(facts),
        };
        Self { processes, subject, settings }
    }
}

/// Each trait recurs at a different prime, so that they mix.
fn process(n: usize) -> Process {
    let every = |period: usize| n.is_multiple_of(period);
    let verb =
        if every(41) { "reset_password" } else { ["approve", "archive", "send_reminder"][n % 3] };
    let mut process = Process::new(format!("{verb}_{n}"), "");
    process.entity = Some(entity(n % ENTITIES));
    process.permission = Some(permission(n % PERMISSIONS));
    process.builtin = every(13).then(|| "bulk_edit".into());
    process.hidden = every(13) || every(17);
    process.reachable = !every(19);
    process.owner = every(37).then(|| "assistant".into());
    process.denied_channels.extend(every(31).then(|| "assistant".into()));

    let form = |name: &str, inputs: usize| {
        Screen::form(
            name,
            (0..inputs).map(|field| Input::new(format!("field_{field}"), Kind::TEXT)).collect(),
        )
    };
    let mut review = form("review", 0);
    review.components = vec![if every(11) { "widget" } else { "validation_review_screen" }.into()];
    process.screens = vec![form("details", 2 + n % 7), form("options", n / 7 % 7), review];
    process
}

fn entity(n: usize) -> String {
    format!("table_{n}")
}

fn permission(n: usize) -> String {
    format!("run_group_{n}")
}
