//! The harness: its steps, its expectations, its files, its Rust API and `policy test`.

mod api;
mod caching;
mod command;
#[path = "../../../examples/rstest/refunds.rs"]
mod example;
mod expecting;
mod false_passes;
mod files;
mod mutating;
mod paging;
mod shipped;
mod steps;

use std::sync::LazyLock;

use countersign_gateway::harness::{Harness, Report, Scenario};

use crate::rig::Folder;

pub static HARNESS: LazyLock<Harness> = LazyLock::new(|| Harness::without_cache().unwrap());

const DESK: &str = r#"
[[policy]]
builtin = "standard"
settings.reviewed = ["close", "tag", "discard", "open", "pay", "jam"]
settings.writable = ["task"]
settings.fields.task = { title = "show", state = "show", tags = "show" }
settings.limits = [{ process = "pay", input = "/amount", max = 5, unless_roles = ["finance"] }]

[people]
ann = {}
bob = { id = "17", roles = ["finance"] }

[entities.task]
title = "title"
fields = { title = "text", state = "text", tags = "list", cost = "decimal" }

[rows.task]
1 = { title = "Paint", state = "open", tags = ["home"], cost = 19.90 }
2 = { title = "Sweep", state = "open", tags = [], cost = "{null}" }

[tools]
list_tasks = { list = "task", filters = ["state", "tags"] }
read_task = { read = "task" }

[processes]
close = { entity = "task", filters = ["state"], effect.set.state = "closed" }
tag = { entity = "task", inputs.tag = "text", effect.add.tags = "{tag}" }
discard = { entity = "task", effect.delete = true }
open = { inputs.title = "text", effect.create = { entity = "task", fields.title = "{title}" } }
pay = { inputs.amount = "decimal" }
jam = { refuses = "Out of paper." }
unreviewed = {}
"#;

const CONNECTOR: &str = r#"
[whoami]
get = "/me"
id = "id"
name = "name"

[entities.note]
url = "/notes/{id}"
get = "/notes/{id}"
fields.text = "text"

[tools.read_note]
description = "Reads a note."
read = "note"
"#;

const CONNECTED: &str = r#"
connector = "_connector.toml"
policy = [{ builtin = "standard", settings.fields.note.text = "show" }]
people = { ann = {}, bob = {} }
"#;

/// A folder in which `case.toml` extends `base` with `text`, which starts on its second line.
fn extending(base: &str, text: &str) -> Folder {
    Folder::empty()
        .with("_base.toml", base)
        .with("_connector.toml", CONNECTOR)
        .with("case.toml", format!("extends = \"_base.toml\"\n{text}"))
}

fn scenario(folder: &Folder) -> Scenario {
    Scenario::load(folder.path().join("case.toml")).unwrap()
}

async fn run(folder: &Folder) -> Report {
    HARNESS.run(&scenario(folder)).await.unwrap()
}

/// Runs `steps`, each an inline table on a line of its own, at the desk.
async fn at_the_desk(steps: &str) -> Report {
    run(&extending(DESK, &format!("step = [\n{steps}\n]"))).await
}
