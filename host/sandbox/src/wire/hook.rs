//! The types of `agent-hook` and `shell`, and the ways between them and the core's.

use countersign_core::hook::{self, Opinions, PartKind, RedirectKind, Stance};
use countersign_core::policy::FaultKind;
use wasmtime::component::{ComponentType, Lift, Lower};

use super::question::Leaf;
use super::{Refusal, Rulings, Size};
use crate::shell;

impl Size {
    pub fn event<'a>(&mut self, event: &'a hook::Event) -> Event<'a> {
        Event {
            kind: self.text(event.on.name()),
            agent: self.text(&event.agent),
            folder: self.optional(&event.folder),
            home: self.optional(&event.home),
            own_paths: self.texts(&event.own_paths),
            tool: event.tool.as_ref().map(|tool| self.tool_use(tool)),
            input: self.leaves(&event.input),
            output: self.leaves(&event.output),
        }
    }

    pub fn script(&mut self, script: hook::Script) -> Script {
        let commands = script.commands.into_iter().map(|command| self.command(command));
        Script { commands: commands.collect(), complete: script.complete }
    }

    fn tool_use<'a>(&mut self, tool: &'a hook::ToolUse) -> ToolUse<'a> {
        self.items += tool.paths.len() as u64;
        ToolUse {
            name: self.text(&tool.name),
            kind: self.text(tool.kind.name()),
            paths: self.texts(&tool.paths),
            line: self.optional(&tool.line),
            script: tool.line.as_deref().map(|line| self.script(shell::parse(line))),
        }
    }

    fn command(&mut self, command: hook::Command) -> Command {
        self.items += 1;
        let assignments =
            command.assignments.into_iter().map(|hook::Assignment { name, values }| {
                self.text(&name);
                Assignment { name, values: self.words(values) }
            });
        let assignments = assignments.collect();
        let redirects = command.redirects.into_iter().map(|redirect| {
            let kind = match redirect.kind {
                RedirectKind::Read => "read",
                RedirectKind::Write => "write",
                RedirectKind::Text => "text",
            };
            Redirect { kind, target: self.word(redirect.target) }
        });
        Command {
            assignments,
            redirects: redirects.collect(),
            words: self.words(command.words),
            piped: command.piped,
            subshells: command.subshells,
        }
    }

    fn words(&mut self, words: Vec<hook::Word>) -> Vec<Word> {
        words.into_iter().map(|word| self.word(word)).collect()
    }

    fn word(&mut self, word: hook::Word) -> Word {
        self.items += 1;
        let parts = word.into_iter().map(|hook::Part { kind, text, quoted }| {
            let kind = match kind {
                PartKind::Text => "text",
                PartKind::Variable => "variable",
                PartKind::Home => "home",
                PartKind::Output => "output",
                PartKind::Number => "number",
                PartKind::Unknown => "unknown",
            };
            self.text(&text);
            Part { kind: self.text(kind), text, quoted }
        });
        Word { parts: parts.collect() }
    }
}

impl Opinion {
    pub fn checked(self, rulings: &Rulings) -> Result<Opinions, FaultKind> {
        let (stance, Refusal { rule, message }) = match self {
            Self::NoObjection => return Ok(Opinions::default()),
            Self::Advise(said) => (Stance::Advise, said),
            Self::Ask(said) => (Stance::Ask, said),
            Self::Deny(said) => (Stance::Deny, said),
        };
        Ok(hook::Opinion { stance, ruling: rulings.cited(&rule)?, message: message.into() }.into())
    }
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub(crate) enum Opinion {
    #[component(name = "no-objection")]
    NoObjection,
    #[component(name = "advise")]
    Advise(Refusal),
    #[component(name = "ask")]
    Ask(Refusal),
    #[component(name = "deny")]
    Deny(Refusal),
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Event<'a> {
    kind: &'a str,
    agent: &'a str,
    folder: Option<&'a str>,
    home: Option<&'a str>,
    #[component(name = "own-paths")]
    own_paths: &'a [String],
    tool: Option<ToolUse<'a>>,
    input: Vec<Leaf<'a>>,
    output: Vec<Leaf<'a>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct ToolUse<'a> {
    name: &'a str,
    kind: &'a str,
    paths: &'a [String],
    line: Option<&'a str>,
    script: Option<Script>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Script {
    commands: Vec<Command>,
    complete: bool,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Command {
    assignments: Vec<Assignment>,
    words: Vec<Word>,
    redirects: Vec<Redirect>,
    piped: bool,
    subshells: Vec<u32>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Assignment {
    name: String,
    values: Vec<Word>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Redirect {
    kind: &'static str,
    target: Word,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Word {
    parts: Vec<Part>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Part {
    kind: &'static str,
    text: String,
    quoted: bool,
}
