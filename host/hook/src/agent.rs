//! What each agent calls its events and its tools.

use countersign_core::hook::{Moment, ToolKind};

/// A coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is a product's name")]
pub enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

/// One call of the hook: by whom, and for which of their events.
#[derive(Clone, Debug)]
pub(super) struct Occasion {
    pub(super) agent: Agent,
    /// The agent's name for the event.
    pub(super) name: String,
    /// `None` for an event that no handler can be written for.
    pub(super) on: Option<Moment>,
}

impl Agent {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Cursor];

    /// Its name on the command line, in the log and for policies.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
        }
    }

    /// Its name for each moment.
    pub(super) fn events(self) -> impl Iterator<Item = (Moment, &'static str)> {
        Moment::ALL.into_iter().zip(match self {
            Self::ClaudeCode | Self::Codex => {
                ["PreToolUse", "PostToolUse", "SessionStart", "UserPromptSubmit", "Stop"]
            }
            Self::Gemini => {
                ["BeforeTool", "AfterTool", "SessionStart", "BeforeAgent", "AfterAgent"]
            }
            Self::Cursor => {
                ["preToolUse", "postToolUse", "sessionStart", "beforeSubmitPrompt", "stop"]
            }
        })
    }

    /// The event that it calls `name`. Any agent's name will do, so that a hook that was set up
    /// for the wrong one is never taken to have nothing to judge.
    pub(super) fn occasion(self, name: &str) -> Occasion {
        let mut known = [self].into_iter().chain(Self::ALL);
        let found = known.find_map(|agent| {
            agent.events().find(|(_, known)| *known == name).map(|(on, _)| (agent, Some(on)))
        });
        let (agent, on) = match name {
            "beforeShellExecution" | "beforeMCPExecution" | "beforeReadFile" => {
                (Self::Cursor, Some(Moment::PreTool))
            }
            "afterShellExecution" | "afterMCPExecution" | "afterFileEdit" => {
                (Self::Cursor, Some(Moment::PostTool))
            }
            _ => found.unwrap_or((self, None)),
        };
        // Cursor also runs the hooks in Claude Code's settings.
        let agent = if self == Self::Cursor { self } else { agent };
        Occasion { agent, name: name.into(), on }
    }

    pub(super) fn before_a_tool(self) -> Occasion {
        self.occasion(self.events().next().map_or("", |(_, name)| name))
    }
}

/// The agents' own tools, by what they do. No name means two things to two agents.
const TOOLS: [(ToolKind, &[&str]); 5] = [
    (ToolKind::Shell, &["Bash", "PowerShell", "Monitor", "Shell", "run_shell_command"]),
    (ToolKind::Read, &["Read", "Grep", "Glob", "read_file", "read_many_files"]),
    (
        ToolKind::Write,
        &[
            "Write",
            "Edit",
            "MultiEdit",
            "NotebookEdit",
            "Delete",
            "apply_patch",
            "write_file",
            "replace",
        ],
    ),
    (ToolKind::Mcp, &[]),
    // Listed only so that a matcher for it is not taken for a misspelt `Glob`.
    (ToolKind::Other, &["glob"]),
];

/// What a tool does.
pub(super) fn kind_of(tool: &str) -> ToolKind {
    match TOOLS.iter().find(|(_, names)| names.contains(&tool)) {
        Some((kind, _)) => *kind,
        None if tool.starts_with("mcp_") || tool.starts_with("MCP:") => ToolKind::Mcp,
        None => ToolKind::Other,
    }
}

/// Each known name that a matcher is tried on, whether a kind's or a tool's, with its kind.
pub(super) fn known_names() -> impl Iterator<Item = (ToolKind, &'static str)> {
    TOOLS.into_iter().flat_map(|(kind, tools)| {
        [kind.name()].into_iter().chain(tools.iter().copied()).map(move |name| (kind, name))
    })
}
