//! What a card shows, watches and sends, and what it says afterwards.

mod editing;
mod host_tools;
pub mod leaving_out;
mod overwriting;
mod reasons;
mod setting;
mod summaries;

use std::sync::{Arc, Mutex};

use countersign_gateway::{Card, Gateway};
use serde_json::{Value, json};

use crate::rig::{Folder, User};
use crate::upstream::{Reply, Upstream};

const CONNECTOR: &str = r#"
whoami = { get = "/me", id = "id", name = "name" }

[entities.page]
url = "/pages/{id}"
get = "/pages/{id}"
list = [{ get = "/pages" }]
filters.state = { equals = "state" }

[entities.page.fields]
title = "title"
state = "state"
body = { cut = 60 }
email = "email"
tags = "tags[]"
due = { type = "date_time" }
owner = { type = "integer" }

[processes.edit]
entity = "page"
takes = "many"
filters = ["state"]
inputs.title = { sets = "title" }
inputs.text = { sets = "body" }
inputs.tags = { items = "text", sets = "tags" }
inputs.due = { type = "date_time", sets = "due" }
request = "PATCH /pages/{id}"
body = { title = "{title}", body = "{text}", tags = "{tags}", due = "{due}" }
"#;

const SETTINGS: &str = r#"
reviewed = ["edit"]
writable = ["page"]

[fields.page]
title = "show"
state = "show"
body = "show"
email = "email"
tags = "show"
due = "show"
owner = "show"
"#;

/// A gateway in front of an application whose page 1 takes whatever it is sent.
struct Wiki {
    upstream: Upstream,
    page: Arc<Mutex<Value>>,
    gateway: Gateway,
    folder: Folder,
    ann: User,
}

impl Wiki {
    async fn start() -> Self {
        Self::with(|_| {}).await
    }

    /// With a further process, called `other`.
    async fn with_other(process: &str) -> Self {
        Self::with(|folder| {
            folder.append("connector.toml", &format!("[processes.other]\n{process}"));
            folder.replace("standard.toml", r#"["edit""#, r#"["other", "edit""#);
        })
        .await
    }

    async fn with(prepare: impl FnOnce(&Folder)) -> Self {
        let upstream = Upstream::start().await;
        let page = Arc::new(Mutex::new(json!({
            "id": 1, "title": "Old", "state": "open", "body": "", "email": "carol@example.org",
            "tags": [], "due": null, "owner": 3,
        })));
        let (read, written) = (page.clone(), page.clone());
        upstream.on("GET /me", Reply::json(json!({"id": 7, "name": "ann"})));
        upstream.handle("GET /pages/1", move |_| Reply::json(read.lock().unwrap().clone()));
        upstream.handle("PATCH /pages/1", move |request| {
            let sent: Value = request.body.parse().unwrap();
            let sent = sent.get("page").unwrap_or(&sent).as_object().unwrap().clone();
            written.lock().unwrap().as_object_mut().unwrap().extend(sent);
            Reply::empty(204)
        });
        let config = format!(
            r#"
            application = {{ connector = "connector.toml", url = "{}" }}
            switches.tools_on = ["page"]
            policy = [{{ builtin = "standard", settings = "standard.toml" }}]
            "#,
            upstream.url
        );
        let tool = "[tools.read_page]\ndescription = 'Reads a page.'\nread = 'page'";
        let folder = Folder::empty()
            .with("countersign.toml", config)
            .with("connector.toml", format!("{CONNECTOR}{tool}"))
            .with("standard.toml", SETTINGS);
        prepare(&folder);
        let gateway = folder.builder().unwrap_or_else(|error| panic!("{error}"));
        let gateway = gateway.open().await.unwrap_or_else(|error| panic!("{error}"));
        let ann = User::add(&gateway, "ann", "credential-of-ann").await;
        Self { upstream, page, gateway, folder, ann }
    }

    /// Changes the page, as a colleague would.
    fn set(&self, field: &str, value: impl Into<Value>) {
        self.page.lock().unwrap()[field] = value.into();
    }

    /// What the assistant reads of the page's `field`.
    async fn read(&self, field: &str) -> Value {
        self.ann.data("read_page", json!({"id": "1"})).await[field].clone()
    }

    /// Proposes and confirms, and gives each record's outcome.
    async fn run(&self, arguments: Value) -> Vec<String> {
        self.ann.outcomes(&self.ann.confirm(&self.ann.propose(arguments).await).await).await
    }

    /// Takes the requests that are no GET, each as its line and its body.
    fn writes(&self) -> Vec<String> {
        let writes = self.upstream.take().into_iter().filter(|it| !it.line.starts_with("GET "));
        writes.map(|it| format!("{} {}", it.line, it.body).trim_end().to_owned()).collect()
    }
}

fn on_page(process: &str, inputs: Value) -> Value {
    json!({"process": process, "ids": ["1"], "inputs": inputs})
}

/// The first record's changes, each as its field, its before and its after.
fn changes(card: &Card) -> Value {
    card.shown.records[0].changes.iter().map(|it| json!([it.field, it.before, it.after])).collect()
}
