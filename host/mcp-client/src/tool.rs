//! Tools, their calls and their results.

use countersign_core::digest::Digest;
use rmcp::model::ServerResult;
use serde_json::{Map, Value};

use crate::Failure;

/// The members of a definition that its digest covers.
const PINNED: [&str; 6] =
    ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];

/// A tool as the server defines it. All of it is outside text.
#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    /// Its name, title, description, schemas and annotations, as in `tools/list`.
    pub definition: Value,
    /// `Digest::of_json(&definition)`.
    pub digest: Digest,
}

/// One call of a tool.
#[derive(Clone, Debug)]
pub struct Call<'a> {
    pub tool: &'a str,
    /// The digest of the reviewed definition. The call is not sent if the server's is another.
    pub pin: Digest,
    pub arguments: Map<String, Value>,
    /// Before a write, the definitions are always read anew.
    pub is_write: bool,
}

/// A tool's result. All of it is outside text.
#[derive(Clone, Debug)]
pub struct Reply {
    pub is_error: bool,
    pub structured: Option<Value>,
    /// The content blocks, such as `{"type": "text", "text": "…"}`.
    pub content: Vec<Value>,
}

impl Tool {
    pub(crate) fn parse(tool: &rmcp::model::Tool) -> Result<Self, Failure> {
        let Ok(Value::Object(mut members)) = serde_json::to_value(tool) else {
            return Err(Failure::Garbled);
        };
        members.retain(|name, _| PINNED.contains(&name.as_str()));
        let definition = Value::Object(members);
        Ok(Self { name: tool.name.to_string(), digest: Digest::of_json(&definition), definition })
    }

    /// Checks that `name` is among `tools`, and has no definition but that of `pin`.
    pub fn require(tools: &[Self], name: &str, pin: Digest) -> Result<(), Failure> {
        let mut named = tools.iter().filter(|tool| tool.name == name).peekable();
        named.peek().ok_or(Failure::ToolMissing)?;
        named.all(|tool| tool.digest == pin).then_some(()).ok_or(Failure::ToolChanged)
    }
}

impl Reply {
    /// Reads the result as JSON, since rmcp's own type refuses content of an unknown kind.
    pub(crate) fn parse(result: &ServerResult) -> Result<Self, Failure> {
        let Ok(Value::Object(mut members)) = serde_json::to_value(result) else {
            return Err(Failure::Garbled);
        };
        members.retain(|name, value| name != "_meta" && !value.is_null());
        match members.remove("resultType") {
            Some(kind) if kind == "input_required" => return Err(Failure::InputRequired),
            Some(kind) if kind != "complete" => return Err(Failure::Garbled),
            _ => {}
        }
        let structured = members.remove("structuredContent");
        let content = match members.remove("content") {
            Some(Value::Array(blocks)) => blocks,
            None if members.is_empty() => Vec::new(),
            _ => return Err(Failure::Garbled),
        };
        let is_error = members.get("isError").map_or(Some(false), Value::as_bool);
        Ok(Self { is_error: is_error.ok_or(Failure::Garbled)?, structured, content })
    }
}
