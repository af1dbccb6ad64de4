//! Where a shell may be, given that a `cd` can fail and the line go on.

use countersign_sdk::hook::{Command, Opinion};

use crate::guard::Guard;
use crate::links::Link;
use crate::scope::{STAR, Scope};

/// How many folders that a failed `cd` could leave the shell in are kept. The earliest stay.
const MAX_OTHER_FOLDERS: usize = 8;
/// After this many commands have been judged in such folders, only the earliest is tried, so that
/// a long script stays within its fuel.
const MAX_RUNS_ELSEWHERE: usize = 64;

/// The line's own shell, or a subshell that is open.
pub struct Shell<'a> {
    pub subshells: &'a [u32],
    pub scope: Scope,
    /// Where it is if a `cd` of the present `&&` chain failed. That matters once the chain ends.
    pending: Vec<String>,
    /// How many of those come from a `cd` before an `&&`, whose failure `set -e` overlooks.
    before_and: usize,
    /// How many of the scope's other folders were there before the last `||`.
    before_or: Option<usize>,
    /// Whether `set -e` ends it at a failure.
    pub stops_at_failure: bool,
}

impl<'a> Shell<'a> {
    pub fn new(subshells: &'a [u32], scope: Scope, stops_at_failure: bool) -> Self {
        Self {
            subshells,
            scope,
            pending: Vec::new(),
            before_and: 0,
            before_or: None,
            stops_at_failure,
        }
    }

    /// Whether it matters how the next command is reached.
    pub fn needs_links(&self) -> bool {
        !self.pending.is_empty() || self.before_or.is_some()
    }

    /// Takes account of how `command` is reached.
    pub fn reach(&mut self, command: &Command, link: Link) {
        let others = &mut self.scope.other_folders;
        match link {
            Link::And => {
                self.before_and = self.pending.len();
                return;
            }
            Link::Or => self.before_or = Some(others.len()),
            Link::Always if self.stops_at_failure => self.pending.truncate(self.before_and),
            Link::Always => {}
        }
        self.before_and = 0;
        for folder in self.pending.drain(..) {
            if others.len() < MAX_OTHER_FOLDERS && !others.contains(&folder) {
                others.push(folder);
            }
        }
        // As in `cd build || exit`, or `cd build || { echo failed; exit 1; }`.
        if command.subshells == self.subshells
            && ["exit", "return", "continue", "break"].iter().any(|it| command.starts_with(&[it]))
        {
            others.truncate(self.before_or.take().unwrap_or(others.len()));
        }
    }
}

impl Guard {
    /// Follows up `command`, which began in the folder `before` and has been judged there as `words`.
    pub fn allow_for_failure(
        &mut self,
        words: &[&str],
        command: &Command,
        before: String,
        shell: &mut Shell,
    ) {
        if let ["set", options @ ..] = words {
            let has_e = |sign| options.iter().any(|it| it.starts_with(sign) && it.contains('e'));
            shell.stops_at_failure = has_e('-') || shell.stops_at_failure && !has_e('+');
        }
        // Only a word that can take a whole folder, or its hidden files, is worth the work.
        let is_sweeping = |word: &&str| {
            word.starts_with([STAR, '.']) || word.starts_with(&before) || *word == "find"
        };
        let scope = &mut shell.scope;
        if scope.folder != before {
            let reached = self.run_elsewhere(command, scope);
            shell.pending.extend(std::mem::replace(&mut scope.other_folders, reached));
            shell.pending.push(before);
            scope.other_folders.retain(|other| *other != scope.folder);
        } else if words.iter().any(is_sweeping) {
            self.run_elsewhere(command, scope);
        }
    }

    /// Judges a command in each folder that a failed `cd` would have left, and gives those that it
    /// leads to. What would be denied there is a question.
    fn run_elsewhere(&mut self, command: &Command, scope: &Scope) -> Vec<String> {
        let count = MAX_RUNS_ELSEWHERE.saturating_sub(self.runs_elsewhere).max(1);
        let run_in = |folder: &String| {
            self.runs_elsewhere += 1;
            let mut there = scope.clone();
            (there.folder, there.other_folders) = (folder.clone(), Vec::new());
            let words = there.arguments(&command.words);
            let so_far = std::mem::replace(&mut self.opinion, Opinion::NoObjection);
            self.run(&Vec::from_iter(words.iter().map(String::as_str)), command, &mut there);
            if let Opinion::Deny(mut refusal) = std::mem::replace(&mut self.opinion, so_far) {
                refusal.message = "If a `cd` fails, this runs in the folder before it. Join them \
                                   with `&&`, or write the whole path."
                    .into();
                self.object(Opinion::Ask(refusal));
            }
            there.folder
        };
        scope.other_folders.iter().take(count).map(run_in).collect()
    }
}
