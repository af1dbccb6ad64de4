//! The `mcp` connector, in front of the mock.

mod loading;
mod pins;
mod reading;
mod reviewing;
mod writing;

use countersign_gateway::Gateway;
use serde_json::{Value, json};

use super::mock::{Mock, tool};
use crate::rig::{Folder, User};

const CONFIG: &str = r#"
[application]
connector = "connector.toml"
account = "shared"
url = "URL"

[switches]
tools_on = ["file", "city", "log", "weather"]

[limits]
run_wait_seconds = 0

[[policy]]
builtin = "standard"
settings = "standard.toml"
"#;

const SETTINGS: &str = r#"
reviewed = ["commit", "report", "query", "edit", "forget"]
writable = ["file", "city"]
fields.file.text = "show"
fields.city.size = "show"
fields.log.text = "show"
fields.commit.text = "show"
fields.weather = { degrees = "show", owner = "email" }
"#;

fn definitions() -> Vec<Value> {
    let mut all =
        ["commit", "log", "read", "open", "all", "weather", "edit", "forget"].map(tool).to_vec();
    let properties = json!({"path": {}, "edits": {}, "dryRun": {}});
    all[6]["inputSchema"] =
        json!({"type": "object", "properties": properties, "required": ["path"]});
    all
}

fn files(url: &str) -> Folder {
    let pin = |it: &Value| format!("{} = '''{it}'''\n", it["name"]);
    let pins: String = definitions().iter().map(pin).collect();
    Folder::empty()
        .with("countersign.toml", CONFIG.replace("URL", url))
        .with("connector.toml", format!("{}\n[pins]\n{pins}", include_str!("connector.toml")))
        .with("standard.toml", SETTINGS)
}

/// The files for `mock` as a child, which is given `MOCK_TOKEN` if `account` has a credential.
fn files_for_child(mock: &Mock, account: &str) -> Folder {
    let folder = files("URL");
    folder.replace("countersign.toml", "\"shared\"\nurl = \"URL\"", &format!("\"{account}\""));
    folder.replace("countersign.toml", "[switches]", "mcp.allow_unconfined = true\n[switches]");
    let credential = if account == "shared" { "" } else { "credential_env = 'MOCK_TOKEN'" };
    let (command, write) = (json!(mock.command()), json!([mock.folder()]));
    let server = format!("[server]\ncommand = {command}\nwrite = {write}\n{credential}");
    folder.replace("connector.toml", "[server]", &server);
    folder
}

fn mock(replies: Value) -> Mock {
    Mock::new(json!({"tools": definitions(), "replies": replies}))
}

/// A step that answers with `isError`.
fn error(words: &str) -> Value {
    json!({"result": {"isError": true, "content": [{"type": "text", "text": words}]}})
}

struct Guarded {
    mock: Mock,
    folder: Folder,
    gateway: Gateway,
    ann: User,
}

impl Guarded {
    async fn start(replies: Value) -> Self {
        let mock = mock(replies);
        let folder = files(mock.serve().as_str());
        let gateway = folder.builder().unwrap().open().await.unwrap();
        let ann = User::add(&gateway, "ann", "").await;
        Self { mock, folder, gateway, ann }
    }

    async fn restart(&mut self) {
        self.gateway.shutdown().await;
        self.gateway = self.folder.builder().unwrap().open().await.unwrap();
        self.ann = self.ann.on(&self.gateway).await;
    }

    /// The arguments of each call of `tool`.
    fn sent(&self, tool: &str) -> Vec<Value> {
        let calls = self.mock.calls().into_iter().filter(|it| it["name"] == tool);
        calls.map(|it| it["arguments"].clone()).collect()
    }

    /// What the assistant reads of the only record of a card, once that is confirmed.
    async fn run(&self, proposal: Value) -> Value {
        let card = self.ann.confirm(&self.ann.propose(proposal).await).await;
        self.ann.data("get_run_status", json!({"card": card.id})).await["records"][0].clone()
    }
}

fn commit() -> Value {
    json!({"process": "commit", "inputs": {"message": "Fix"}})
}
