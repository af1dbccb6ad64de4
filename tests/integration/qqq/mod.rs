//! Runs and jobs, through the `qqq` connector, against a stand-in.

mod approvals;
mod catalog;
mod hidden;
mod ids;
mod jobs;
mod lists;
mod runs;
mod screens;
pub mod stand_in;

use countersign_gateway::{Card, Gateway, ToolResult};
use serde_json::{Value, json};

use self::stand_in::StandIn;
use crate::rig::{Folder, User};

pub const CONNECTOR: &str = "connector = 'qqq'\n[whoami]\nid = '/user'\n";

const SETTINGS: &str = r#"
reviewed = ["restock"]
writable = ["part"]
reserved.names = ["reportName"]
fields.part.name = "show"
"#;

struct Site {
    qqq: StandIn,
    folder: Folder,
    gateway: Gateway,
    ann: User,
}

impl Site {
    async fn start() -> Self {
        Self::with(CONNECTOR).await
    }

    async fn with(connector: &str) -> Self {
        let qqq = StandIn::start().await;
        let folder = folder(&qqq.upstream.url, connector);
        let gateway = folder.builder().unwrap().open().await.unwrap();
        let ann = User::add(&gateway, "ann", "ann-credential").await;
        Self { qqq, folder, gateway, ann }
    }

    async fn restart(&mut self) {
        self.gateway.shutdown().await;
        self.gateway = self.folder.builder().unwrap().open().await.unwrap();
        self.ann = self.ann.on(&self.gateway).await;
    }

    /// Confirms a first card, and forgets what that sent.
    async fn begun(&self) -> Card {
        let card = self.ann.confirm(&self.ann.propose(restock()).await).await;
        self.qqq.writes();
        card
    }

    async fn next(&self, run: &Card) -> Card {
        self.ann.propose(json!({"run": run.id})).await
    }

    async fn try_next(&self, run: &Card) -> ToolResult {
        self.ann.call("run_process", json!({"run": run.id})).await
    }

    /// The status in the first line of `get_run_status`, and its data.
    async fn status(&self, card: &Card) -> (String, Value) {
        let result = self.ann.call("get_run_status", json!({"card": card.id})).await;
        (result.head()["status"].as_str().unwrap().into(), result.data().unwrap())
    }

    #[track_caller]
    fn assert_nothing_sent(&self) {
        assert_eq!(self.qqq.writes(), [""; 0]);
    }
}

pub fn folder(url: &str, connector: &str) -> Folder {
    let config = format!(
        "[application]\nconnector = 'connector.toml'\nurl = '{url}'\n\
         [switches]\ntools_on = ['part']\n\
         [[policy]]\nbuiltin = 'standard'\nsettings = 'standard.toml'\n"
    );
    let folder = Folder::empty().with("countersign.toml", config);
    folder.with("connector.toml", connector).with("standard.toml", SETTINGS)
}

fn restock() -> Value {
    json!({"process": "restock", "inputs": {"reason": "running low"}, "ids": ["p1", "p2"]})
}
