//! Converts between core types and those of `agent-hook` and `shell`.

use countersign_core::hook::{self, Opinions, PartKind, RedirectKind, Stance};
use countersign_core::policy::FaultKind;

use super::answer::Rulings;
use super::bindings::{
    Assignment, Command, Event, Opinion, Part, Redirect, Refusal, Script, ToolUse, Word,
};
use super::question::Size;
use crate::shell;

impl Size {
    pub fn event(&mut self, event: &hook::Event) -> Event {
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

    fn tool_use(&mut self, tool: &hook::ToolUse) -> ToolUse {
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
            Redirect { kind: kind.into(), target: self.word(redirect.target) }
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
