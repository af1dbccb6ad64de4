//! The entries of `[deny]`.

use countersign_sdk::hook::Opinion;
use countersign_sdk::{BadSetting, Policy, Rule, matches_pattern, settings};

use crate::arguments::{Arguments, Truth};
use crate::knowledge::Entry;
use crate::scope::{ANY, Scope};
use crate::{CONFIGURED, ShellGuard, UNKNOWN_PROGRAM};

pub struct Denial {
    name: String,
    command: String,
    entry: Entry,
}

impl Denial {
    pub fn in_force() -> Vec<Self> {
        let off = Entry::root().list("off");
        let names = Entry::names("deny").into_iter().filter(|name| !off.contains(name));
        let read = |name: String| {
            let entry = Entry::find("deny", &name)?;
            Some(Self { command: entry.text("command")?, name, entry })
        };
        names.filter_map(read).collect()
    }

    /// Its opinion of `program` with these arguments. `None` if it has no objection.
    pub fn judge(&self, program: &str, words: &[&str], scope: &Scope) -> Option<Opinion> {
        let mut wanted = self.command.split_whitespace();
        let mut name = wanted.next().filter(|wanted| *wanted == program)?.to_owned();
        let mut words = words.to_vec();
        for subcommand in wanted {
            words = Arguments::leading(&Entry::program(&name).unwrap_or_default(), &words).operands;
            let given = words.first()?;
            if given.starts_with(ANY) {
                return Some(UNKNOWN_PROGRAM.ask(format!("Spell out the subcommand of `{name}`.")));
            }
            (*given == subcommand).then(|| words.remove(0))?;
            name = format!("{name} {subcommand}");
        }

        let instead = self.entry.text("instead").unwrap_or_default();
        match self
            .applies(&Arguments::all(&Entry::program(&name).unwrap_or_default(), &words), scope)
        {
            Truth::No => None,
            Truth::Perhaps => Some(self.rule().ask(format!(
                "An argument of `{name}` is not known until it runs, and could make it that. \
                 Write its value out."
            ))),
            Truth::Yes => Some(self.rule().deny(instead)),
        }
    }

    fn applies(&self, arguments: &Arguments, scope: &Scope) -> Truth {
        if arguments.has(&self.entry.list("unless")) == Truth::Yes {
            return Truth::No;
        }
        let any_operand = |wanted: &[String], test: &dyn Fn(&str, &str) -> Truth| {
            let operands = arguments.operands.iter().filter(|operand| !operand.is_empty());
            let tests = operands.flat_map(|it| wanted.iter().map(move |wanted| test(it, wanted)));
            tests.max().unwrap_or(Truth::No)
        };
        let fits = |operand: &str, pattern: &str| match matches_pattern(pattern, operand) {
            true => Truth::Yes,
            false if operand.starts_with(ANY) => Truth::Perhaps,
            false => Truth::No,
        };
        let takes = |operand: &str, target: &str| {
            scope.path(operand).takes_all_of(&scope.configured_path(target))
        };
        let listed = |key| Some(self.entry.list(key)).filter(|list| !list.is_empty());
        let conditions = [
            listed("options").map(|options| arguments.has(&options)),
            listed("operands").map(|patterns| any_operand(&patterns, &fits)),
            listed("targets").map(|targets| any_operand(&targets, &takes)),
        ];
        // One unknown that would complete a dangerous command is worth a question. To ask when it
        // would take two, as in `rm "$file"`, is to cry wolf.
        match conditions.iter().filter(|it| **it == Some(Truth::Perhaps)).count() {
            1 if arguments.has(&self.entry.list("unasked_with")) == Truth::Yes => Truth::No,
            0 | 1 => conditions.into_iter().flatten().min().unwrap_or(Truth::Yes),
            _ => Truth::No,
        }
    }

    fn rule(&self) -> Rule {
        rule(&self.entry.text("rule").unwrap_or_else(|| self.name.clone())).unwrap_or(CONFIGURED)
    }
}

fn rule(id: &str) -> Option<Rule> {
    ShellGuard::RULES.iter().copied().find(|rule| rule.id() == id)
}

pub fn check_settings() -> Result<(), BadSetting> {
    let names = Entry::names("deny");
    for off in settings().get("off").items() {
        if off.text().is_none_or(|name| !names.contains(&name)) {
            return Err(off.bad(format!("the entries of `deny` are `{}`", names.join("`, `"))));
        }
    }
    for name in &names {
        let (place, entry) = (settings().get("deny").get(name), Entry::find("deny", name));
        let text = |key| entry.as_ref()?.text(key).filter(|text| !text.trim().is_empty());
        if text("command").is_none() || text("instead").is_none() {
            return Err(place.bad("give it a `command`, and a safer way as `instead`"));
        }
        if text("rule").is_some_and(|id| rule(&id).is_none()) {
            return Err(place.get("rule").bad("the policy has no such rule"));
        }
    }
    Ok(())
}
