//! Goes through a line, command by command, and keeps the strongest objection.

use countersign_sdk::hook::{self, Command, Event, Opinion, Script};

use crate::denials::Denial;
use crate::knowledge::Entry;
use crate::paths::Path;
use crate::scope::{ANY, STAR, Scope};
use crate::{OWN_CONFIGURATION, UNKNOWN_PROGRAM};

/// How many programs may stand between the line and a command.
const MOST_WRAPPED: u32 = 12;

pub struct Guard {
    pub opinion: Opinion,
    denials: Vec<Denial>,
    own_paths: Vec<Path>,
    protected: Vec<String>,
    depth: u32,
}

impl Guard {
    pub fn new(event: &Event) -> Self {
        let scope = Scope::of(event);
        Self {
            opinion: Opinion::NoObjection,
            denials: Denial::in_force(),
            own_paths: event.own_paths.iter().map(|path| scope.path(path)).collect(),
            protected: Entry::root().list("protected"),
            depth: 0,
        }
    }

    pub fn script(&mut self, script: &Script, scope: Scope) {
        if !script.complete {
            self.cannot_tell("The line is malformed, or too long or deep to read. Simplify it.");
        }
        // The scope of the line, and then of each subshell that is open.
        let mut scopes: Vec<(&[u32], Scope)> = vec![(&[], scope)];
        for command in &script.commands {
            scopes.retain(|(subshells, _)| command.subshells.starts_with(subshells));
            if let Some((_, outer)) = scopes.last().filter(|(it, _)| *it != command.subshells) {
                scopes.push((&command.subshells, outer.clone()));
            }
            if let Some((_, scope)) = scopes.last_mut() {
                self.command(command, scope);
            }
        }
    }

    /// Judges a word that a program runs as a line.
    pub fn line(&mut self, line: &str, scope: &Scope) {
        self.script(&hook::parse(line), scope.clone());
    }

    /// Judges a program with its arguments. `command` is the one that it was found in.
    pub fn run(&mut self, words: &[&str], command: &Command, scope: &mut Scope) {
        let [program, arguments @ ..] = words else { return };
        let program = program.rsplit('/').next().unwrap_or(program).trim_end_matches(".exe");
        if program.contains([ANY, STAR]) {
            return self.cannot_tell("Name the program, in place of a variable or a substitution.");
        }
        if self.depth == MOST_WRAPPED {
            return self.cannot_tell("Too many programs run one another here. Simplify the line.");
        }
        let objections = self.denials.iter().filter_map(|it| it.judge(program, arguments, scope));
        objections.collect::<Vec<_>>().into_iter().for_each(|opinion| self.object(opinion));
        self.depth += 1;
        self.follow(program, arguments, command, scope);
        self.depth -= 1;
    }

    /// Judges a change to the file at `path`.
    pub fn changes(&mut self, path: &Path) {
        let is_own = self.own_paths.iter().any(|own| path.is_within(own));
        self.protect(is_own || self.protected.iter().any(|end| path.ends_with(end)));
    }

    /// Judges a change to `path`, and to all that is beneath it.
    pub fn removes(&mut self, path: &Path) {
        self.changes(path);
        let holds_own = self.own_paths.iter().any(|own| path.agrees_with(own));
        self.protect(holds_own || self.is_agents_folder(path));
    }

    /// Judges a copy of a whole folder. An agent's may be copied to where no agent reads it.
    pub fn copies(&mut self, from: &Path, to: &Path, scope: &Scope) {
        for base in [scope.configured_path("~"), scope.path(".")] {
            let read = base.with_name_of(from);
            self.protect(self.is_agents_folder(&read) && (*to == base || *to == read));
        }
    }

    pub fn cannot_tell(&mut self, message: &str) {
        self.object(UNKNOWN_PROGRAM.ask(message));
    }

    fn command(&mut self, command: &Command, scope: &mut Scope) {
        for redirect in command.redirects.iter().filter(|redirect| redirect.kind == "write") {
            scope.whole(&redirect.target).iter().for_each(|path| self.changes(&scope.path(path)));
        }
        if command.words.is_empty() {
            for assignment in &command.assignments {
                let values: Vec<_> = assignment.values.iter().map(|it| scope.whole(it)).collect();
                // A value that is built in steps, as by `d=$d/x`, is not used half built.
                let mut parts = assignment.values.iter().flat_map(|word| &word.parts);
                if parts.any(|part| part.kind == "variable" && part.text == assignment.name) {
                    scope.forget(&assignment.name);
                }
                scope.set(&assignment.name, values.concat());
            }
        }
        let words = scope.arguments(&command.words);
        self.run(&Vec::from_iter(words.iter().map(String::as_str)), command, scope);
    }

    fn is_agents_folder(&self, path: &Path) -> bool {
        let mut folders = self.protected.iter().filter_map(|end| Some(end.rsplit_once('/')?.0));
        folders.any(|end| end.starts_with('.') && path.ends_with(end))
    }

    fn protect(&mut self, is_touched: bool) {
        if is_touched {
            self.object(OWN_CONFIGURATION.deny("Tell the person what you would change, and why."));
        }
    }

    /// The first of the strongest stands.
    fn object(&mut self, opinion: Opinion) {
        let strength = |opinion: &Opinion| match opinion {
            Opinion::NoObjection | Opinion::Advise(_) => 0,
            Opinion::Ask(_) => 1,
            Opinion::Deny(_) => 2,
        };
        if strength(&opinion) > strength(&self.opinion) {
            self.opinion = opinion;
        }
    }
}
