//! The entries of `[deny]`.

use std::collections::BTreeMap;

use countersign_sdk::hook::Opinion;
use countersign_sdk::{BadSetting, Policy, Rule, matches_pattern, settings};

use crate::arguments::{Arguments, Truth};
use crate::knowledge::{Entry, check_command, suggestion};
use crate::scope::{ANY, STAR, Scope};
use crate::{CONFIGURED, ShellGuard, UNKNOWN_PROGRAM};

/// The keys of an entry that must all hold, where it has them.
const CONDITIONS: [&str; 6] = ["options", "operands", "later_operands", "paths", "targets", "ends"];

/// The entries in force, by their `command`.
pub struct Denials(BTreeMap<String, Vec<Denial>>);

struct Denial {
    name: String,
    entry: Entry,
}

impl Denials {
    pub fn in_force() -> Self {
        let (off, mut all) = (Entry::root().list("off"), BTreeMap::<_, Vec<_>>::new());
        for name in Entry::names("deny") {
            if !off.iter().any(|pattern| matches_pattern(pattern, &name))
                && let Some(entry) = Entry::find("deny", &name)
                && let Some(command) = entry.text("command")
            {
                all.entry(command).or_default().push(Denial { name, entry });
            }
        }
        Self(all)
    }

    /// The objections to the program or subcommand `name`, with these arguments.
    pub fn judge(&self, name: &str, words: &[&str], scope: &Scope) -> Vec<Opinion> {
        let program = || Entry::program(name).unwrap_or_default();
        let mut opinions = Vec::new();
        if let Some(denials) = self.0.get(name) {
            let arguments = Arguments::all(&program(), words);
            opinions.extend(denials.iter().filter_map(|it| it.judge(name, &arguments, scope)));
        }
        let start = format!("{name} ");
        if self.0.range(start.clone()..).next().is_some_and(|(next, _)| next.starts_with(&start)) {
            let leading = Arguments::leading(&program(), words);
            match leading.operands.as_slice() {
                // What follows `--` is a path, as in `git stash -- "$file"`.
                [unknown, ..]
                    if unknown.contains([ANY, STAR]) && leading.after_dashes().is_empty() =>
                {
                    let message = format!("Spell out the subcommand of `{name}`.");
                    opinions.push(UNKNOWN_PROGRAM.ask(message));
                }
                [subcommand, rest @ ..] => {
                    opinions.extend(self.judge(&(start + subcommand), rest, scope));
                }
                [] => {}
            }
        }
        opinions
    }
}

impl Denial {
    /// `None` if it has no objection.
    fn judge(&self, command: &str, arguments: &Arguments, scope: &Scope) -> Option<Opinion> {
        let instead = || self.entry.text("instead").unwrap_or_default();
        match self.applies(arguments, scope) {
            Truth::No => None,
            Truth::Perhaps if self.is("if_unknown", "pass") => None,
            Truth::Perhaps => Some(self.rule().ask(format!(
                "An argument of `{command}` is not known until it runs, and could make it that. \
                 Write its value out."
            ))),
            Truth::Yes if self.is("answer", "ask") => Some(self.rule().ask(instead())),
            Truth::Yes => Some(self.rule().deny(instead())),
        }
    }

    fn applies(&self, arguments: &Arguments, scope: &Scope) -> Truth {
        if arguments.is_excused_by(&self.entry.list("unless")) {
            return Truth::No;
        }
        let condition = |key| {
            let wanted = Some(self.entry.list(key)).filter(|list| !list.is_empty())?;
            Some(holds(key, &wanted, arguments, scope))
        };
        let conditions = CONDITIONS.map(condition);
        // One unknown that would complete a dangerous command is worth a question. To ask when it
        // would take two, as in `rm "$file"`, is to cry wolf.
        match conditions.iter().filter(|it| **it == Some(Truth::Perhaps)).count() {
            1 if arguments.has(&self.entry.list("unasked_with")) == Truth::Yes => Truth::No,
            0 | 1 => conditions.into_iter().flatten().min().unwrap_or(Truth::Yes),
            _ => Truth::No,
        }
    }

    fn is(&self, key: &str, value: &str) -> bool {
        self.entry.text(key).is_some_and(|text| text == value)
    }

    fn rule(&self) -> Rule {
        rule(&self.entry.text("rule").unwrap_or_else(|| self.name.clone())).unwrap_or(CONFIGURED)
    }
}

/// Whether `arguments` have one of the things that the condition `key` lists.
fn holds(key: &str, wanted: &[String], arguments: &Arguments, scope: &Scope) -> Truth {
    let operands = match (key, arguments.operands.as_slice()) {
        ("options", _) => return arguments.has(wanted),
        ("paths", _) => arguments.after_dashes().to_vec(),
        // The values of a loop's variable look like several operands, and are one.
        ("later_operands", [first, later @ ..]) => {
            later.iter().copied().filter(|it| !scope.are_alternatives(first, it)).collect()
        }
        (_, all) => all.to_vec(),
    };
    let test = |operand: &str, wanted: &str| match key {
        "targets" => scope.path(operand).takes_all_of(&scope.configured_path(wanted)),
        "ends" => scope.path(operand).takes_one_called(wanted, &scope.path(&scope.first_folder)),
        _ if fits(wanted, operand) => Truth::Yes,
        _ if operand.starts_with(ANY) => Truth::Perhaps,
        _ => Truth::No,
    };
    let operands = operands.into_iter().filter(|operand| !operand.is_empty());
    let tests = operands.flat_map(|it| wanted.iter().map(move |wanted| test(it, wanted)));
    tests.max().unwrap_or(Truth::No)
}

/// In `pattern`, `\*` is a star that the operand has, whether it is quoted or not.
fn fits(pattern: &str, operand: &str) -> bool {
    match pattern.contains("\\*") {
        true => {
            let star = STAR.to_string();
            matches_pattern(&pattern.replace("\\*", &star), &operand.replace('*', &star))
        }
        false => matches_pattern(pattern, operand),
    }
}

fn rule(id: &str) -> Option<Rule> {
    ShellGuard::RULES.iter().copied().find(|rule| rule.id() == id)
}

pub fn check_settings() -> Result<(), BadSetting> {
    for off in settings().get("off").items() {
        let (names, pattern) = (Entry::names("deny"), off.text().unwrap_or_default());
        if !names.iter().any(|name| matches_pattern(&pattern, name)) {
            return Err(
                off.bad(format!("`deny` has no such entry{}", suggestion(&pattern, &names)))
            );
        }
    }
    settings().get("deny").keys().iter().try_for_each(|name| check_entry(name))
}

fn check_entry(name: &str) -> Result<(), BadSetting> {
    let (place, entry) =
        (settings().get("deny").get(name), Entry::find("deny", name).unwrap_or_default());
    let text = |key| entry.text(key).filter(|text| !text.trim().is_empty());
    let (Some(command), Some(_)) = (text("command"), text("instead")) else {
        let mut others = Entry::names("deny");
        others.retain(|other| other != name);
        let hint = suggestion(name, &others);
        return Err(place.bad(format!("give it a `command`, and a safer way as `instead`{hint}")));
    };
    check_command(&command, &place.get("command"))?;
    if let Some(id) = text("rule").filter(|id| rule(id).is_none()) {
        let hint =
            suggestion(&id, &Vec::from_iter(ShellGuard::RULES.iter().map(|it| it.id().into())));
        return Err(place.get("rule").bad(format!("the policy has no such rule{hint}")));
    }
    let has_variable = |target: &String| target.contains('$');
    if entry.list("targets").iter().any(has_variable) {
        return Err(place.get("targets").bad("variables are not expanded; `~` is the home folder"));
    }

    let Some(usual_command) = entry.default_list("command") else { return Ok(()) };
    let is_new = |key: &&str| entry.default_list(key).is_none() && !entry.list(key).is_empty();
    match (usual_command != [command]).then_some("command").or(CONDITIONS.into_iter().find(is_new))
    {
        Some(key) => Err(place.get(key).bad(format!(
            "with this, the default entry `{name}` would let through what it denies. Give your \
             entry a name of its own, and list `{name}` in `off` if it should not apply"
        ))),
        None => Ok(()),
    }
}
