//! Drafts a connector from an MCP server's tools.
//!
//! The server's sentences go only into comments and pins, which no model sees. Its hints decide
//! nothing: every tool is a process, and off, unless the operator has [chosen](Chosen) otherwise.

mod arguments;
mod barred;
mod result;
mod server;
mod tool;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use countersign_core::action::OWN_TOOLS;
use countersign_core::text;
use countersign_files::{ConfigError, TomlFile, did_you_mean};
use countersign_mcp_connector::McpFile;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::server::{Child, Server, Transport};
use self::tool::Tool;
use crate::lines::{Lines, brief, is_inert, key};
use crate::names::{Names, is_plain, snake};
use crate::{Fate, Reason};

/// The longest name that the protocol allows a tool.
const MAX_NAME_BYTES: usize = 128;

/// The three files of a set-up.
#[derive(Debug)]
pub struct Draft {
    /// `connector.toml`
    pub connector: String,
    /// `standard.toml`, the settings of the `standard` policy.
    pub settings: String,
    /// `countersign.toml`, which names the other two.
    pub configuration: String,
    /// Every tool of the server, in its order.
    pub tools: Vec<ToolReport>,
}

/// The tools that the operator switches on, by the server's names for them.
#[derive(Clone, Debug, Default)]
pub struct Chosen {
    /// Those that only read, and so need no card.
    pub vouched: Vec<String>,
    /// Those that wait for a card.
    pub allowed: Vec<String>,
}

/// The outcome for one tool.
#[derive(Debug, Serialize)]
pub struct ToolReport {
    /// The server's name for it, cut and with invisible characters spelt out.
    pub tool: String,
    #[serde(flatten)]
    pub fate: Fate,
    pub state: State,
    /// Why the assistant cannot use it, although it is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
}

/// How a tool is offered.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Off,
    /// With no card.
    Read,
    Card,
}

impl Draft {
    /// Drafts `server`, whose `tools/list` gave `definitions`. Nothing is read or started.
    pub fn new(
        server: &Server,
        definitions: &[Value],
        chosen: &Chosen,
    ) -> Result<Self, ConfigError> {
        let listed: Vec<_> = definitions.iter().map(|it| (name_of(it), it)).collect();
        chosen.check(&listed)?;
        let head = server.table();
        // A name that needs no change is never given to another tool.
        let plain = listed.iter().map(|(name, _)| *name).filter(|name| is_plain(name));
        let mut names = Names::without(plain.chain(OWN_TOOLS));
        let (mut tools, mut reports) = (Vec::new(), Vec::new());
        let (mut pins, mut skipped, mut seen) =
            (Lines::default(), Lines::default(), HashSet::new());
        for (call, definition) in listed {
            let state = chosen.state(call);
            let drafted = pin(call, definition, &mut seen).and_then(|pin| {
                pins.extend(&pin);
                let tool = Tool::new(own_name(call, &mut names), call, definition, state)?;
                let alone = connector(&head, std::slice::from_ref(&tool), &pin);
                loads(&alone).map_err(|it| format!("it would not load: {}", brief(it.cause())))?;
                Ok(tool)
            });
            let obstacle = drafted.as_ref().ok().and_then(|tool| tool.obstacle.clone());
            let fate = match drafted {
                Ok(tool) => {
                    let fate = Fate::Name(tool.name.clone());
                    tools.push(tool);
                    fate
                }
                Err(reason) if state == State::Off => {
                    skipped.comment(format_args!("{}: {reason}", brief(call)));
                    Fate::Skipped(reason)
                }
                Err(reason) => {
                    return Err(error(format!("`{}` cannot be on: {reason}", brief(call))));
                }
            };
            reports.push(ToolReport { tool: brief(call), fate, state, obstacle });
        }

        let mut lines = connector(&head, &tools, &pins);
        if !skipped.0.is_empty() {
            lines.table("# ---- Not drafted, and so off").raw("").extend(&skipped);
        }
        loads(&lines)?;
        let (settings, configuration) = (settings(&tools).0, configuration(server, &tools).0);
        Ok(Self { connector: lines.0, settings, configuration, tools: reports })
    }
}

impl Chosen {
    fn state(&self, tool: &str) -> State {
        match [&self.vouched, &self.allowed].map(|names| names.iter().any(|it| it == tool)) {
            [_, true] => State::Card,
            [true, _] => State::Read,
            _ => State::Off,
        }
    }

    fn check(&self, listed: &[(&str, &Value)]) -> Result<(), ConfigError> {
        if let Some(name) = self.vouched.iter().find(|it| self.allowed.contains(it)) {
            return Err(error(format!("`{name}` is given to both --vouch and --allow")));
        }
        let known = || listed.iter().map(|(name, _)| *name);
        match self.vouched.iter().chain(&self.allowed).find(|it| !known().any(|name| name == *it)) {
            Some(name) => Err(error(format!("the server has no tool `{name}`"))
                .with_help(did_you_mean(name, known().filter(|it| text::is_name(it))))),
            None => Ok(()),
        }
    }
}

fn name_of(definition: &Value) -> &str {
    definition.get("name").and_then(Value::as_str).unwrap_or_default()
}

/// The draft's name for the server's tool `call`.
fn own_name(call: &str, names: &mut Names) -> String {
    if is_plain(call) && !OWN_TOOLS.contains(&call) {
        return call.into();
    }
    let wish = snake(call);
    names.take(&[&wish, &format!("server_{wish}")], call)
}

/// The line of `[pins]` for the tool `call`. JSON's escapes hide nothing, and cannot end the string.
fn pin<'a>(
    call: &'a str,
    definition: &Value,
    seen: &mut HashSet<&'a str>,
) -> Result<Lines, Reason> {
    if call.is_empty() || !is_inert(call, MAX_NAME_BYTES) {
        return Err("its name is empty, too long, or has an invisible character".into());
    }
    if !seen.insert(call) {
        return Err("the server lists that name twice".into());
    }
    let json = text::inert_json(definition).replace("''", r"\u0027\u0027");
    let mut line = Lines::default();
    line.raw(format_args!("{} = '''{json}'''", key(call)));
    Ok(line)
}

fn connector(server: &Lines, tools: &[Tool], pins: &Lines) -> Lines {
    let mut lines = Lines::default();
    lines
        .comment(
            "A draft connector for an MCP server. A process waits for a card. If you know that",
        )
        .comment("one only reads, change [processes.NAME] to [tools.NAME]. What the server says of")
        .comment("itself decides nothing, and no model sees it: write each `description` yourself.")
        .table(r#"connector = "mcp""#)
        .extend(server);
    for tool in tools {
        lines.extend(&tool.lines);
    }
    lines
        .table("[pins]")
        .comment(
            "Each definition as the server gave it. A tool that differs from its pin is closed.",
        )
        .extend(pins);
    lines
}

fn loads(connector: &Lines) -> Result<(), ConfigError> {
    let file = TomlFile::decode(Path::new("the draft"), connector.0.as_bytes())?;
    McpFile::read(&file)?.validate()
}

fn error(message: String) -> ConfigError {
    ConfigError::new(Path::new("the draft"), message)
}

fn configuration(server: &Server, tools: &[Tool]) -> Lines {
    let mut lines = server.application();
    lines.table("[switches]").comment("Those of the connector's [tools] that are on.");
    list(&mut lines, "tools_on", tools, State::Read);
    lines.table("[[policy]]").set("builtin", "standard").set("settings", "standard.toml");
    lines
}

fn settings(tools: &[Tool]) -> Lines {
    let mut lines = Lines::default();
    lines
        .comment(
            "Settings of the `standard` policy. To allow something, take the `#` off its line.",
        )
        .raw("");
    list(&mut lines, "reviewed", tools, State::Card);
    let barred = BTreeSet::from_iter(tools.iter().flat_map(|tool| &tool.barred_by));
    if !barred.is_empty() {
        lines
            .raw("")
            .comment("review: names like these often govern access, so they never run unless listed here.")
            .comment(format_args!("unbarred = {}", json!(barred)));
    }
    lines.table("[fields]");
    for tool in tools {
        let marker = if tool.state == State::Off { "# " } else { "" };
        for (field, treatment) in &tool.fields {
            lines.raw(format_args!("{marker}{}.{field} = \"{treatment}\"", tool.name));
        }
    }
    lines
}

/// Sets `key` to the tools in `state`, with those that are off as comments.
fn list(lines: &mut Lines, key: &str, tools: &[Tool], state: State) {
    lines.raw(format_args!("{key} = ["));
    for tool in tools.iter().filter(|it| [state, State::Off].contains(&it.state)) {
        let marker = if tool.state == State::Off { "# " } else { "" };
        lines.raw(format_args!("  {marker}\"{}\",", tool.name));
    }
    lines.raw("]");
}
