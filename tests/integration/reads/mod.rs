//! The eight read tools, through a connector file and real HTTP, on the tests' own application.

mod field_rule;
mod rights;
mod shapes;
pub mod tracker;

use std::collections::BTreeMap;

use countersign_gateway::Gateway;
use serde_json::{Value, json};

use self::tracker::{GRANTS, PROJECTS, Tracker, credential_of};
use crate::rig::{Folder, User};

pub const TOOLS_ON: &str = r#"tools_on = ["task", "artifact", "project", "node", "credential"]"#;

/// A gateway in front of the tracker, with all of its people.
pub struct Office {
    pub tracker: Tracker,
    pub gateway: Gateway,
    pub folder: Folder,
    pub people: BTreeMap<&'static str, User>,
}

impl Office {
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    /// Starts once `prepare` has changed the files.
    pub async fn with(prepare: impl FnOnce(&Folder)) -> Self {
        let tracker = Tracker::start().await;
        let config = crate::rig::CONFIG.replace(r#"tools_on = ["ticket"]"#, TOOLS_ON);
        let application = format!("connector = \"connector.toml\"\nurl = \"{}\"", tracker.url);
        let folder = Folder::empty()
            .with("countersign.toml", format!("[application]\n{application}\n{config}"))
            .with("connector.toml", include_str!("connector.toml"))
            .with("standard.toml", include_str!("standard.toml"));
        prepare(&folder);
        let gateway = folder.builder().unwrap().open().await.unwrap_or_else(|it| panic!("{it}"));
        let mut people = BTreeMap::new();
        for name in GRANTS.map(|grant| grant.name) {
            people.insert(name, User::add(&gateway, name, &credential_of(name)).await);
        }
        Self { tracker, gateway, folder, people }
    }

    /// Every entry of the audit log.
    pub async fn log(&self) -> Vec<Value> {
        let select = sqlx::query_scalar::<_, String>("SELECT entry FROM audit ORDER BY seq");
        let entries = select.fetch_all(&mut crate::state::database(&self.folder).await).await;
        entries.unwrap().iter().map(|entry| entry.parse().unwrap()).collect()
    }
}

/// Each tool, and each read on a record of every project and tenant.
fn every_call() -> Vec<(&'static str, Value)> {
    let lists = ["list_tasks", "list_projects", "list_nodes", "list_credentials"];
    let mut calls: Vec<_> = lists.map(|tool| (tool, json!({}))).into();
    for (project, tenant, _) in PROJECTS {
        let task = format!("{project}-1");
        calls.extend([
            ("list_tasks", json!({"project": project})),
            ("read_project", json!({"id": project})),
            ("read_task", json!({"id": task})),
            ("read_task", json!({"id": format!("{project}-2")})),
            ("read_task_artifact", json!({"id": task, "artifact": format!("{project}-plan.md")})),
            ("read_node", json!({"id": format!("{tenant}-node")})),
        ]);
    }
    calls
}

/// All that `user`'s assistant is told by [`every_call`].
async fn transcript(user: &User) -> String {
    let mut texts = Vec::new();
    for (tool, arguments) in every_call() {
        texts.push(user.call(tool, arguments).await.text());
    }
    texts.join("\n")
}

fn ids(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()).collect()
}
