use serde::{Deserialize, Serialize};

use super::{FieldRef, Input};
use crate::text::Untrusted;

/// A tool that reads one entity and changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReadTool {
    /// The name that the assistant calls.
    pub name: String,
    /// What the model is told, outside any envelope. Never text fetched from the application.
    pub description: String,
    /// The entity of its rows.
    pub entity: String,
    /// The entities of the lists nested in its rows, such as comments.
    pub related: Vec<String>,
    /// Its arguments.
    pub parameters: Vec<Parameter>,
}

impl ReadTool {
    /// A tool with no arguments.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        entity: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            entity: entity.into(),
            related: Vec::new(),
            parameters: Vec::new(),
        }
    }
}

/// An argument of a read tool, or a key of a process's filter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name and type.
    pub input: Input,
    /// What the model is told, outside any envelope. Never text fetched from the application.
    pub description: Option<String>,
    /// The fields that it filters, sorts or searches. It is offered only if all are unmasked.
    pub covers: Vec<String>,
    /// Like `covers`, for other entities' fields, as when a task search also reads comments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covers_elsewhere: Vec<FieldRef>,
    /// How a card says it, before the value: "labelled", "in project".
    pub phrase: Untrusted,
    /// Whether the rows are checked against it. A card marks a filter that is not.
    pub checked: bool,
}

impl Parameter {
    /// A parameter that covers no field and is not checked.
    pub fn new(input: Input) -> Self {
        let phrase = format!("{} is", input.label.raw()).into();
        let (covers, covers_elsewhere) = Default::default();
        Self { input, description: None, covers, covers_elsewhere, phrase, checked: false }
    }
}
