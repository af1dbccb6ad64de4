//! The `rest` connector, through a real gateway, against a scripted application.

mod accounts;
mod bodies;
mod defaults;
mod downloads;
mod editing;
mod following;
mod free_form;
mod hidden_rows;
mod identity;
mod jobs;
mod lists;
mod loading;
mod partial_lists;
mod reading;
mod related;
mod routes;
mod sentences;
mod tracing;
mod whole_lists;
mod writing;

use countersign_gateway::{Card, Code, Gateway};
use serde_json::{Value, json};

use crate::rig::{Folder, User};
use crate::upstream::{Reply, Request, Upstream};

const CREDENTIAL: &str = "credential-of-ann";

/// A gateway in front of the application in `connector.toml`, and one person.
struct Notes {
    upstream: Upstream,
    gateway: Gateway,
    folder: Folder,
    ann: User,
}

impl Notes {
    async fn start() -> Self {
        Self::with(|_, _| {}).await
    }

    /// Starts once `prepare` has changed the files or the script.
    async fn with(prepare: impl FnOnce(&Folder, &Upstream)) -> Self {
        let upstream = application().await;
        let folder = files(&upstream.url);
        prepare(&folder, &upstream);
        let gateway = folder.builder().unwrap_or_else(|error| panic!("{error}"));
        let gateway = gateway.open().await.unwrap();
        let ann = User::add(&gateway, "ann", CREDENTIAL).await;
        upstream.take();
        Self { upstream, gateway, folder, ann }
    }

    /// Starts with `from` in the connector file changed to `to`.
    async fn changing(from: &str, to: &str) -> Self {
        Self::with(|folder, _| folder.replace("connector.toml", from, to)).await
    }

    /// Starts with one line in `[limits]`.
    async fn limited(line: &str) -> Self {
        Self::with(|folder, _| folder.append("countersign.toml", &format!("[limits]\n{line}")))
            .await
    }

    /// Takes the requests received, whoami's aside.
    fn requests(&self) -> Vec<Request> {
        self.upstream.take().into_iter().filter(|it| it.line != "GET /api/me").collect()
    }

    fn lines(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.line).collect()
    }

    /// Like [`Self::lines`], without the retries of a read.
    fn distinct_lines(&self) -> Vec<String> {
        let mut lines = self.lines();
        lines.dedup();
        lines
    }

    /// Takes the requests that are no GET, each as its line and its body.
    fn writes(&self) -> Vec<String> {
        let writes = self.requests().into_iter().filter(|it| !it.line.starts_with("GET "));
        writes.map(|it| format!("{} {}", it.line, it.body).trim_end().to_owned()).collect()
    }

    /// The code and the whole text of a call that must be refused.
    async fn refusal(&self, tool: &str, arguments: Value) -> (Code, String) {
        let result = self.ann.call(tool, arguments).await;
        (result.code().unwrap_or_else(|| panic!("not refused: {}", result.text())), result.text())
    }

    /// Proposes and confirms.
    async fn run(&self, arguments: Value) -> Card {
        self.ann.confirm(&self.ann.propose(arguments).await).await
    }
}

/// An application that knows Ann, and has note 1.
pub async fn application() -> Upstream {
    let upstream = Upstream::start().await;
    let me = json!({"id": 7, "login": "ann", "company": {"id": "acme"}});
    upstream.on("GET /api/me", Reply::json(me));
    upstream.on("GET /api/notes/1", Reply::json(note(1)));
    upstream
}

pub fn files(url: &str) -> Folder {
    let config = format!(
        r#"
        application = {{ connector = "connector.toml", url = "{url}", link_url = "https://notes.example" }}
        switches.tools_on = ["note", "file", "folder", "hook"]
        policy = [{{ builtin = "standard", settings = "standard.toml" }}]
        "#
    );
    Folder::empty()
        .with("countersign.toml", config)
        .with("connector.toml", include_str!("connector.toml"))
        .with("standard.toml", include_str!("standard.toml"))
}

pub fn note(id: usize) -> Value {
    json!({"id": id, "serial": id, "kind": "note", "title": format!("Note {id}"), "state": "open", "tags": []})
}

/// Note `id`, with `changes`.
pub fn note_with(id: usize, changes: Value) -> Value {
    let mut note = note(id);
    note.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    note
}

/// The ids in a list of rows, as one text.
fn ids(rows: &Value) -> String {
    let ids = rows.as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap());
    ids.collect::<Vec<_>>().join(" ")
}
