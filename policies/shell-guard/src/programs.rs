//! The entries of `[programs]`: what a program does with its arguments.

use countersign_sdk::hook::Command;

use crate::arguments::{Arguments, Truth};
use crate::guard::Guard;
use crate::knowledge::Entry;
use crate::scope::{ANY, NAME, Scope};
use crate::{INTERACTIVE_SHELL, git};

/// The names by which a program can open its own input.
const STANDARD_INPUT: [&str; 3] = ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"];
/// The name by which it can open its terminal.
const TERMINAL: &str = "/dev/tty";

impl Guard {
    /// Judges whatever the program called `name` would run or change.
    pub fn follow(&mut self, name: &str, words: &[&str], command: &Command, scope: &mut Scope) {
        let program = Entry::program(name);
        let Some(program) = program.or_else(|| Entry::has_subcommands(name).then(Entry::default))
        else {
            return;
        };
        if let Some(meaning) = program.text("means") {
            let meaning = Vec::from_iter(meaning.split_whitespace().chain(words.iter().copied()));
            return self.run(&meaning, command, scope);
        }
        let does = program.text("does").unwrap_or_default();
        let leading = Arguments::leading(&program, words);
        let anywhere = Arguments::all(&program, words);
        // What follows the first operand of a program that runs another is that one's own.
        let arguments = if does.starts_with("run-") { &leading } else { &anywhere };

        let needed = program.list("only_with");
        if arguments.is_excused_by(&program.list("unless"))
            || !needed.is_empty() && arguments.has(&needed) != Truth::Yes
        {
            return;
        }
        let mut entered = scope.entered(&program, &leading);
        let scope = entered.as_mut().unwrap_or(scope);
        let line_options = program.list("line");
        let lines = arguments.given(&line_options);
        let lines: Vec<_> =
            lines.filter_map(|it| it.or(arguments.operands.first().copied())).collect();
        if !lines.is_empty() {
            return lines.into_iter().for_each(|line| self.line(line, scope));
        }

        self.commands_within(&program, words, command, scope);
        self.files(&program, &does, arguments, scope);
        // What a source's contents lack is removed from the destination.
        if let [sources @ .., destination] = arguments.operands.as_slice()
            && arguments.has(&program.list("mirrors_with")) == Truth::Yes
            && sources.iter().any(|source| source.ends_with(['/', '.']))
        {
            self.apply_denials("rm", &["-r", "--", destination], scope);
        }
        let operands = arguments.operands.as_slice();
        let reads_input = || arguments.has(&program.list("reads_input")) == Truth::Yes;
        match (does.as_str(), leading.operands.as_slice()) {
            ("open-shell", _) => self.standard_input(command, scope),
            ("run-or-open-shell", _) if operands.len() <= program.list("before").len() => {
                self.standard_input(command, scope)
            }
            ("run-or-open-shell", [subcommand, rest @ ..])
                if Entry::program(&format!("{name} {subcommand}")).is_some() =>
            {
                self.follow(&format!("{name} {subcommand}"), rest, command, scope);
            }
            ("run-or-open-shell", [line]) => self.line(line, scope),
            ("run-command", []) if reads_input() => self.standard_input(command, scope),
            ("run-command" | "run-or-open-shell", _) => {
                self.wrapped(name, &program, operands, command, scope)
            }
            ("run-git", _) => self.run(&[&["git"], operands].concat(), command, scope),
            ("run-on-input", _) => self.run_on_input(&program, arguments, command, scope),
            ("run-line", _) => self.line(&operands.join(" "), scope),
            ("run-script", _) if operands.is_empty() || reads_input() => {
                self.standard_input(command, scope)
            }
            ("run-script", [file, ..]) if STANDARD_INPUT.contains(file) => {
                self.standard_input(command, scope)
            }
            ("run-script", [file, ..]) => self.script_file(file),
            ("", [subcommand, rest @ ..]) => {
                self.follow(&format!("{name} {subcommand}"), rest, command, scope);
            }
            _ => change_scope(&does, words, operands, scope),
        }
    }

    fn wrapped(
        &mut self,
        name: &str,
        program: &Entry,
        operands: &[&str],
        command: &Command,
        scope: &mut Scope,
    ) {
        let after = operands.get(program.list("before").len()..).unwrap_or_default();
        let after = after.strip_prefix(&["--"]).unwrap_or(after);
        let assignments = Vec::from_iter(after.iter().map_while(|word| assignment(word)));
        for (name, value) in assignments.iter().filter(|it| it.0.starts_with(git::CONFIG_VARIABLES))
        {
            scope.set(name, [(*value).into()]);
        }
        let start = assignments.len();
        match &after[start..] {
            // As in `flock FILE -c LINE`.
            [option, ..] if program.list("line").iter().any(|it| it == option) => {
                self.run(&[&[name], &after[start..]].concat(), command, scope);
            }
            words => self.run(words, command, scope),
        }
    }

    /// As `xargs` does.
    fn run_on_input(
        &mut self,
        program: &Entry,
        arguments: &Arguments,
        command: &Command,
        scope: &mut Scope,
    ) {
        let input = ANY.to_string();
        let operands = arguments.operands.iter();
        let words: Vec<_> = match arguments.given(&program.list("placeholder")).flatten().next() {
            _ if arguments.operands.is_empty() => return,
            Some(placeholder) => operands.map(|word| word.replace(placeholder, &input)).collect(),
            None => operands.map(|word| word.to_string()).chain([input]).collect(),
        };
        self.run(&Vec::from_iter(words.iter().map(String::as_str)), command, scope);
    }

    /// As `find -exec` does.
    fn commands_within(
        &mut self,
        program: &Entry,
        words: &[&str],
        command: &Command,
        scope: &Scope,
    ) {
        let (markers, deleters) = (program.list("command_after"), program.list("deletes_with"));
        let is_action = |word: &str| markers.iter().chain(&deleters).any(|it| it == word);
        let Some(first) = words.iter().position(|word| is_action(word)) else { return };
        let whole = searched_whole(program, &words[..first]);
        for found in &whole.unwrap_or_else(|| sought(program, &words[..first])) {
            if deleters.iter().any(|it| words.contains(&it.as_str())) {
                self.run(&["rm", "-r", "--", found], command, &mut scope.clone());
            }
            for after in words.split(|word| markers.iter().any(|marker| marker == word)).skip(1) {
                let own = after.iter().take_while(|word| !matches!(**word, ";" | "+"));
                let own: Vec<_> = own.map(|word| word.replace("{}", found)).collect();
                let own = Vec::from_iter(own.iter().map(String::as_str));
                self.run(&own, command, &mut scope.clone());
            }
        }
    }

    /// A script is not looked into, but one that `<(…)` makes is as unknown as one that is piped.
    fn script_file(&mut self, path: &str) {
        if path.starts_with("/dev/fd/") {
            self.cannot_tell("A shell runs what another command prints. Run that directly.");
        }
    }

    /// A shell that is given no script runs what it reads.
    fn standard_input(&mut self, command: &Command, scope: &Scope) {
        let is_live = |path: &str| path == TERMINAL || STANDARD_INPUT.contains(&path);
        match command.redirects.iter().rfind(|redirect| redirect.kind != "write") {
            Some(text) if text.kind == "text" => {
                scope.whole(&text.target).iter().for_each(|line| self.line(line, scope));
            }
            Some(file) if !scope.whole(&file.target).iter().any(|it| is_live(it)) => {
                scope.whole(&file.target).iter().for_each(|it| self.script_file(it));
            }
            _ if command.piped => {
                self.cannot_tell(
                    "A shell runs what is piped into it. Run those commands directly.",
                );
            }
            _ => self.object(INTERACTIVE_SHELL.ask("Run each command as a call of its own.")),
        }
    }

    fn files(&mut self, program: &Entry, does: &str, arguments: &Arguments, scope: &Scope) {
        let writes = program.list("writes");
        let keyed = arguments.operands.iter().flat_map(|operand| {
            let keys = writes.iter().filter(|key| key.ends_with('='));
            keys.filter_map(move |key| operand.strip_prefix(key.as_str()))
        });
        let named = arguments.given(&writes).flatten().chain(keyed);
        let mut written: Vec<_> = named.map(|path| scope.path(path)).collect();

        let operands = arguments.operands.iter().filter(|operand| !operand.is_empty());
        let mut paths: Vec<_> = operands.map(|path| scope.path(path)).collect();
        if matches!(does, "copy" | "move") {
            let destination = written.pop().or_else(|| paths.pop());
            if let Some(to) = &destination {
                paths.iter().for_each(|from| self.copies(from, to, scope));
            }
            let inside =
                destination.iter().flat_map(|to| paths.iter().map(|it| to.with_name_of(it)));
            written.extend(inside.chain(destination.clone()));
        }
        written.iter().for_each(|path| self.changes(path));
        let recursive = program.list("recursive");
        let takes_folders = recursive.is_empty() || arguments.has(&recursive) == Truth::Yes;
        match does {
            "remove" | "move" if takes_folders => paths.iter().for_each(|path| self.removes(path)),
            "remove" | "change" => paths.iter().for_each(|path| self.changes(path)),
            _ => {}
        }
    }
}

/// The folders that a search starts from, unless a test among `words` narrows what it finds.
fn searched_whole(program: &Entry, words: &[&str]) -> Option<Vec<String>> {
    let (broad, is_option) = (program.list("broad"), |word: &&str| word.starts_with('-'));
    let narrows = |(at, word): (usize, &&str)| {
        let with_value = format!("{word} {}", words.get(at + 1).unwrap_or(&""));
        *word == "!" || is_option(word) && !broad.iter().any(|it| it == word || *it == with_value)
    };
    // Only options of one letter, such as `-L`, come before the folders.
    let starts = words.iter().copied().skip_while(|word| is_option(word) && word.len() == 2);
    let starts: Vec<_> = starts.take_while(|word| !is_option(word)).map(String::from).collect();
    let starts = if starts.is_empty() { vec![".".into()] } else { starts };
    (!words.iter().enumerate().any(narrows)).then_some(starts)
}

/// What a search finds that its tests narrow: some file, called what it asks for by name if it does.
fn sought(program: &Entry, words: &[&str]) -> Vec<String> {
    let (by_name, excluding) = (program.list("named_by"), program.list("excludes_with"));
    let excludes = words.iter().any(|word| excluding.iter().any(|it| it == word));
    let tests = words.windows(2).filter(|pair| !excludes && by_name.iter().any(|it| it == pair[0]));
    tests.map(|pair| format!("{NAME}/{}", pair[1])).chain([NAME.into()]).collect()
}

fn change_scope(does: &str, words: &[&str], operands: &[&str], scope: &mut Scope) {
    match (does, operands) {
        ("leave-folder", _) => scope.folder = ANY.into(),
        ("enter-folder", []) if words.contains(&"-") => scope.folder = ANY.into(),
        ("enter-folder", []) => scope.folder = scope.configured_path("~").text(),
        ("enter-folder", [folder, ..]) => scope.folder = scope.path(folder).text(),
        ("set-variables", _) => {
            let assignments = operands.iter().filter_map(|operand| assignment(operand));
            assignments.for_each(|(name, value)| scope.set(name, [value.into()]));
        }
        ("read-variables", _) => operands.iter().for_each(|name| scope.set(name, [ANY.into()])),
        _ => {}
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    word.split_once('=').filter(|(name, _)| is_name(name))
}
