//! `countersign import openapi`: the draft, and what a gateway makes of it.

mod bad_input;
mod changing_gets;
mod command;
mod drafting;
mod using;

use countersign_gateway::ConfigError;
use countersign_import::{Draft, Fate, Part};
use serde_json::{Value, json};

use crate::rig::Folder;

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
