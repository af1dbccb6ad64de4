//! A tool's definition.

use countersign_core::action::ActionKind;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// A tool, as a model is told of it. It serialises as an MCP tool.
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
