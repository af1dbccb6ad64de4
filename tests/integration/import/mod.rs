//! `countersign import`: the draft, and what a gateway makes of it.

mod bad_input;
mod changing_gets;
mod command;
mod credentials;
mod drafting;
mod lists;
mod mcp;
mod parents;
mod posts;
mod using;
mod writes;

use countersign_gateway::{ConfigError, Gateway};
use countersign_import::{Draft, Fate, Part, vouch_marker};
use serde_json::{Map, Value, json};

use crate::rig::{Folder, User};
use crate::upstream::Upstream;

const SHOP: &str = include_str!("shop.yaml");

fn import(document: impl AsRef<[u8]>, part: &Part) -> Result<Draft, ConfigError> {
    Draft::from_openapi(&Folder::empty().with("api", document).path().join("api"), part)
}

/// The draft of a whole document, once a real gateway has started from it.
async fn draft(document: impl ToString) -> Draft {
    let draft = import(document.to_string(), &Part::default()).unwrap_or_else(|it| panic!("{it}"));
    let opened = files(&draft).builder().unwrap().open().await;
    opened.unwrap_or_else(|error| panic!("{error}\n{}", draft.connector));
    draft
}

fn files(draft: &Draft) -> Folder {
    Folder::empty()
        .with("connector.toml", &draft.connector)
        .with("standard.toml", &draft.settings)
        .with("countersign.toml", &draft.configuration)
}

/// A gateway in front of a scripted application, with all of a draft allowed.
struct Served {
    upstream: Upstream,
    ann: User,
    _kept: (Gateway, Folder),
}

impl Served {
    /// Switches on the draft's entities, and the reads by POST that are `vouched` for.
    async fn start(draft: &Draft, vouched: &[&str]) -> Self {
        let (upstream, folder) = (Upstream::start().await, files(draft));
        let text = vouched.iter().fold(draft.connector.clone(), |text, tool| {
            text.replace(&format!("\n{}", vouch_marker(tool)), "\n")
        });
        let declared: Value = toml::from_str(&text).unwrap();
        let tools = declared["tools"].as_object().into_iter().flat_map(|it| it.values());
        let entities: Vec<_> = tools.filter_map(|it| it.get("list").or(it.get("read"))).collect();
        folder.write("connector.toml", text);
        folder.write("standard.toml", draft.settings.split_once('\n').unwrap().1.replace("# ", ""));
        folder.replace("countersign.toml", "http://application.invalid", &upstream.url);
        folder.replace("countersign.toml", "= []", &format!("= {}", json!(entities)));
        let gateway = folder.builder().unwrap().open().await.unwrap();
        let ann = User::add(&gateway, "ann", "credential-of-ann").await;
        Self { upstream, ann, _kept: (gateway, folder) }
    }

    /// Each request so far, as its line and its body.
    fn sent(&self) -> Vec<String> {
        let requests = self.upstream.take().into_iter();
        requests.map(|it| format!("{} {}", it.line, it.body).trim_end().to_owned()).collect()
    }
}

/// The draft of a document with these `paths`.
fn drafted(paths: Value) -> Draft {
    import(document(paths, json!({})).to_string(), &Part::default()).unwrap()
}

/// An object with properties of these types, such as `id:integer title due:date`.
fn object(properties: &str) -> Value {
    let property = |text: &str| match text.split_once(':').unwrap_or((text, "string")) {
        (name, format @ ("date" | "date-time" | "uuid")) => {
            (name.to_owned(), json!({"type": "string", "format": format}))
        }
        (name, kind) => (name.to_owned(), json!({"type": kind})),
    };
    json!({"properties": properties.split(' ').map(property).collect::<Map<_, _>>()})
}

fn parameter(place: &str, name: &str, kind: &str, description: &str) -> Value {
    json!({"name": name, "in": place, "schema": {"type": kind}, "description": description})
}

fn connector(draft: &Draft) -> Value {
    toml::from_str(&draft.connector).unwrap()
}

/// Each operation's name, or why it has none.
fn fates(draft: &Draft) -> Vec<&str> {
    let fates = draft.operations.iter().map(|operation| match &operation.fate {
        Fate::Name(text) | Fate::Skipped(text) => text.as_str(),
        Fate::NotChosen => "-",
    });
    fates.collect()
}

/// An OpenAPI 3.1 document.
fn document(paths: Value, schemas: Value) -> Value {
    json!({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}})
}

fn content(schema: Value) -> Value {
    json!({"content": {"application/json": {"schema": schema}}})
}

/// An operation that answers with `schema`.
fn giving(schema: Value) -> Value {
    json!({"responses": {"200": content(schema)}})
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn note() -> Value {
    json!({"properties": {"id": {"type": "integer"}, "text": {"type": "string"}}})
}
