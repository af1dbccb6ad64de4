//! A tool's definition, and a call of one.

use countersign_core::action::ActionKind;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

/// A tool's definition for a model. It serialises as an MCP tool.
///
/// It holds no text fetched from the application, since no envelope surrounds it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tool {
    /// The name to call.
    pub name: String,
    /// What it does.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub input_schema: Value,
    /// What a call could do.
    pub kind: ActionKind,
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let writes = self.kind == ActionKind::Write;
        let mut tool = serializer.serialize_struct("Tool", 4)?;
        tool.serialize_field("name", &self.name)?;
        tool.serialize_field("description", &self.description)?;
        tool.serialize_field("inputSchema", &self.input_schema)?;
        tool.serialize_field(
            "annotations",
            &json!({
                "readOnlyHint": matches!(self.kind, ActionKind::Resolve | ActionKind::Read),
                "destructiveHint": writes,
                "idempotentHint": !writes,
                "openWorldHint": self.kind != ActionKind::Resolve,
            }),
        )?;
        tool.end()
    }
}

/// A tool call, with the host's metadata. The model chooses only the first two fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    #[serde(default)]
    pub arguments: Value,
    /// An idempotency key. For a day, a write or a question with the same one is a repeat.
    pub key: Option<String>,
    /// The call's id in the conversation.
    pub id: Option<String>,
    /// The task that the conversation serves.
    pub task: Option<String>,
    /// The round of the conversation.
    pub round: Option<u64>,
    /// Whether the person makes the call, and not their assistant.
    #[serde(skip)]
    pub(crate) by_person: bool,
}

impl ToolCall {
    /// A call of `tool`, with no metadata.
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self { tool: tool.into(), arguments, ..Self::default() }
    }
}
