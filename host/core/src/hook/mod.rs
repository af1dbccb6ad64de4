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

/// A moment in an agent's work, in no one agent's terms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Event {
    /// Which moment it is.
    pub on: Moment,
    /// Whose it is, such as `codex`.
    pub agent: String,
    /// The folder in which the agent works.
    pub folder: Option<String>,
    /// The user's home folder.
    pub home: Option<String>,
    /// The files and folders on which the hook itself depends.
    pub own_paths: Vec<String>,
    /// The tool, before and after one runs.
    pub tool: Option<ToolUse>,
    /// The tool's input, or what else the moment has to tell.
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
    /// After it has.
    PostTool,
    /// The agent's session starts.
    SessionStart,
    /// The person has written a prompt.
    Prompt,
    /// The agent is about to stop.
    Stop,
}

/// One use of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolUse {
    /// The agent's name for it.
    pub name: String,
    /// What it does.
    pub kind: ToolKind,
    /// The files that a read or a write names.
    #[serde(default)]
    pub paths: Vec<String>,
    /// A shell's line. No other tool has one.
    pub line: Option<String>,
}

/// What a tool does, whichever agent has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolKind {
    /// Runs a shell line.
    Shell,
    /// Reads files.
    Read,
    /// Writes, edits or deletes files.
    Write,
    /// Calls an MCP server.
    Mcp,
    /// Anything else.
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
    /// Every one.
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

    /// Whether it is about a tool.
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
