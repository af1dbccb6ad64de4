//! What a coding agent's hook asks policies, and what they answer.

mod opinion;
mod script;
mod secrets;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::opinion::{Opinion, Opinions, Stance};
pub use self::script::{Assignment, Command, Part, PartKind, Redirect, RedirectKind, Script, Word};
pub use self::secrets::without_secrets;
use crate::text::cut;

/// A coding-agent hook event, in an agent-neutral form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Event {
    pub on: Moment,
    /// The agent that sent it, such as `codex`.
    pub agent: String,
    pub folder: Option<String>,
    pub home: Option<String>,
    /// The files and folders on which the hook itself depends.
    pub own_paths: Vec<String>,
    /// Set for `pre-tool` and `post-tool` events.
    pub tool: Option<ToolUse>,
    /// The tool's input, or the payload of any other event.
    pub input: Map<String, Value>,
    /// What the tool returned, under the key `output`.
    pub output: Map<String, Value>,
}

/// When a hook is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Moment {
    /// Before a tool runs.
    #[default]
    PreTool,
    /// After a tool has run.
    PostTool,
    SessionStart,
    /// The person has written a prompt.
    Prompt,
    /// The agent is about to stop.
    Stop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolUse {
    pub name: String,
    pub kind: ToolKind,
    /// The files that a read or a write names.
    #[serde(default)]
    pub paths: Vec<String>,
    /// The command line, for shell tools only.
    pub line: Option<String>,
}

/// What a tool does, whichever agent has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolKind {
    Shell,
    Read,
    /// Writes, edits or deletes files.
    Write,
    Mcp,
    Other,
}

impl Event {
    /// The shell line, if the tool is a shell.
    pub fn line(&self) -> Option<&str> {
        self.tool.as_ref()?.line.as_deref()
    }
}

/// As in `pre-tool Bash: git status`.
impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.on.name())?;
        let Some(ToolUse { name, paths, line, .. }) = &self.tool else { return Ok(()) };
        let about: Vec<_> = line.iter().chain(paths).map(|text| cut(text, 200)).collect();
        let colon = if about.is_empty() { "" } else { ": " };
        write!(formatter, " {name}{colon}{}", about.join(", "))
    }
}

impl Moment {
    pub const ALL: [Self; 5] =
        [Self::PreTool, Self::PostTool, Self::SessionStart, Self::Prompt, Self::Stop];

    /// Its name in configuration and in the contract.
    pub fn name(self) -> &'static str {
        match self {
            Self::PreTool => "pre-tool",
            Self::PostTool => "post-tool",
            Self::SessionStart => "session-start",
            Self::Prompt => "prompt",
            Self::Stop => "stop",
        }
    }

    pub fn has_tool(self) -> bool {
        matches!(self, Self::PreTool | Self::PostTool)
    }
}

impl ToolKind {
    /// Its name in configuration and in the contract.
    pub fn name(self) -> &'static str {
        match self {
            Self::Shell => "shell",
            Self::Read => "read",
            Self::Write => "write",
            Self::Mcp => "mcp",
            Self::Other => "other",
        }
    }
}
