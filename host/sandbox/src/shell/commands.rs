//! Walks the parser's tree, and gathers every simple command in it.

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound};
use brush_parser::{Parser, ParserOptions};
use countersign_core::hook::{
    Assignment, Command, Part, PartKind, Redirect, RedirectKind, Script, Word,
};

/// The maximum nesting depth of substitutions.
const MAX_NESTED: usize = 16;

pub(super) fn of(line: &str) -> Script {
    let mut walk = Walk::default();
    walk.line(line);
    Script { commands: walk.commands, complete: !walk.gave_up }
}

#[derive(Default)]
pub(super) struct Walk {
    pub options: ParserOptions,
    pub gave_up: bool,
    /// The line whose tree is being walked.
    source: String,
    commands: Vec<Command>,
    subshells: Vec<u32>,
    subshells_seen: u32,
    piped: bool,
    nested: usize,
}

impl Walk {
    /// Walks the command line inside a `$(…)`.
    pub fn substitution(&mut self, line: &str) {
        self.deeper(|walk| walk.in_subshell(|walk| walk.line(line)));
    }

    /// Runs `parse` one level deeper. At [`MAX_NESTED`] it marks the script incomplete instead.
    pub fn deeper(&mut self, parse: impl FnOnce(&mut Self)) {
        if self.nested == MAX_NESTED {
            self.gave_up = true;
            return;
        }
        self.nested += 1;
        parse(self);
        self.nested -= 1;
    }

    fn line(&mut self, line: &str) {
        let outer = std::mem::replace(&mut self.source, line.into());
        match Parser::new(line.as_bytes(), &self.options).parse_program() {
            Ok(program) => program.complete_commands.iter().for_each(|list| self.list(list)),
            Err(_) => self.gave_up = true,
        }
        self.source = outer;
    }

    fn list(&mut self, list: &ast::CompoundList) {
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let walk_chain = |walk: &mut Self| {
                walk.pipeline(&chain.first);
                for ast::AndOr::And(next) | ast::AndOr::Or(next) in &chain.additional {
                    walk.pipeline(next);
                }
            };
            match separator {
                ast::SeparatorOperator::Async => self.in_subshell(walk_chain),
                ast::SeparatorOperator::Sequence => walk_chain(self),
            }
        }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) {
        if let [alone] = pipeline.seq.as_slice() {
            return self.command(alone);
        }
        let outer = self.piped;
        for command in &pipeline.seq {
            self.in_subshell(|walk| walk.command(command));
            self.piped = true;
        }
        self.piped = outer;
    }

    fn command(&mut self, command: &ast::Command) {
        let redirects = match command {
            ast::Command::Simple(simple) => return self.simple(simple),
            ast::Command::Compound(compound, redirects) => {
                self.compound(compound);
                redirects
            }
            ast::Command::Function(function) => {
                self.compound(&function.body.0);
                &function.body.1
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.test(&test.expr);
                redirects
            }
        };
        if let Some(ast::RedirectList(redirects)) = redirects {
            let redirects = redirects.iter().filter_map(|it| self.redirect(it)).collect();
            self.found(Command { redirects, ..Command::default() });
        }
    }

    fn compound(&mut self, compound: &Compound) {
        match compound {
            Compound::BraceGroup(group) => self.list(&group.list),
            Compound::Subshell(subshell) => self.in_subshell(|walk| walk.list(&subshell.list)),
            Compound::Coprocess(process) => self.in_subshell(|walk| walk.command(&process.body)),
            Compound::Arithmetic(sum) => self.arithmetic(sum),
            Compound::ArithmeticForClause(clause) => {
                let sums = [&clause.initializer, &clause.condition, &clause.updater];
                sums.into_iter().flatten().for_each(|sum| self.search(&sum.value));
                self.list(&clause.body.list);
            }
            Compound::ForClause(clause) => {
                let values = match &clause.values {
                    Some(values) => values.iter().flat_map(|it| self.words(&it.value)).collect(),
                    None => self.words("\"$@\""),
                };
                let assignments = vec![Assignment { name: clause.variable_name.clone(), values }];
                self.found(Command { assignments, ..Command::default() });
                self.list(&clause.body.list);
            }
            Compound::CaseClause(clause) => {
                self.word(&clause.value.value);
                for case in &clause.cases {
                    case.patterns.iter().for_each(|pattern| drop(self.word(&pattern.value)));
                    case.cmd.iter().for_each(|list| self.list(list));
                }
            }
            Compound::IfClause(clause) => {
                let others = clause.elses.iter().flatten();
                let others = others.flat_map(|other| other.condition.iter().chain([&other.body]));
                let lists = [&clause.condition, &clause.then].into_iter().chain(others);
                lists.for_each(|list| self.list(list));
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                self.list(&clause.0);
                self.list(&clause.1.list);
            }
        }
    }

    /// The parser also takes `( (a) )` for arithmetic, where Bash runs `a`.
    fn arithmetic(&mut self, sum: &ast::ArithmeticCommand) {
        let characters = self.source.chars().take(sum.loc.end.index).skip(sum.loc.start.index);
        let written: String = characters.collect();
        match written.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            Some(inner) if inner.starts_with('(') && inner.ends_with(')') => {
                self.search(&sum.expr.value);
            }
            Some(inner) => self.substitution(inner),
            None => self.gave_up = true,
        }
    }

    fn test(&mut self, test: &ast::ExtendedTestExpr) {
        use ast::ExtendedTestExpr::{And, BinaryTest, Not, Or, Parenthesized, UnaryTest};
        match test {
            And(left, right) | Or(left, right) => {
                self.test(left);
                self.test(right);
            }
            Not(inner) | Parenthesized(inner) => self.test(inner),
            UnaryTest(_, word) => drop(self.word(&word.value)),
            BinaryTest(_, left, right) => drop((self.word(&left.value), self.word(&right.value))),
        }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) {
        let mut command = Command::default();
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(set, _) => command.assignments.push(self.assignment(set)),
                other => self.item(other, &mut command),
            }
        }
        command.words.extend(simple.word_or_name.iter().flat_map(|name| self.words(&name.value)));
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut command);
        }
        self.found(command);
    }

    fn item(&mut self, item: &Item, command: &mut Command) {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                command.words.extend(self.words(&word.value));
            }
            Item::IoRedirect(redirect) => command.redirects.extend(self.redirect(redirect)),
            Item::ProcessSubstitution(_, process) => command.words.push(self.process(process)),
        }
    }

    fn assignment(&mut self, assignment: &ast::Assignment) -> Assignment {
        let name = match &assignment.name {
            ast::AssignmentName::VariableName(name) => name,
            ast::AssignmentName::ArrayElementName(name, index) => {
                self.search(index);
                name
            }
        };
        let before = if assignment.append { format!("${{{name}}}") } else { String::new() };
        let values = match &assignment.value {
            ast::AssignmentValue::Scalar(value) => vec![self.word(&(before + &value.value))],
            ast::AssignmentValue::Array(items) => {
                items.iter().flat_map(|(key, _)| key).for_each(|key| self.search(&key.value));
                items.iter().flat_map(|(_, value)| self.words(&value.value)).collect()
            }
        };
        Assignment { name: name.clone(), values }
    }

    /// Returns `None` for a redirect that only duplicates or closes descriptors.
    fn redirect(&mut self, redirect: &ast::IoRedirect) -> Option<Redirect> {
        use ast::IoFileRedirectKind::{DuplicateInput, Read};
        use ast::IoFileRedirectTarget::{Duplicate, Fd, Filename, ProcessSubstitution};
        let is_descriptor = |word: &str| word.bytes().all(|it| it.is_ascii_digit() || it == b'-');
        let (kind, target) = match redirect {
            ast::IoRedirect::File(_, kind, target) => {
                let target = match target {
                    Fd(_) => return None,
                    Duplicate(word) if is_descriptor(&word.value) => return None,
                    Filename(word) | Duplicate(word) => self.word(&word.value),
                    ProcessSubstitution(_, process) => self.process(process),
                };
                let reads = matches!(kind, Read | DuplicateInput);
                (if reads { RedirectKind::Read } else { RedirectKind::Write }, target)
            }
            ast::IoRedirect::OutputAndError(word, _) => {
                (RedirectKind::Write, self.word(&word.value))
            }
            ast::IoRedirect::HereString(_, word) => (RedirectKind::Text, self.word(&word.value)),
            ast::IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                (RedirectKind::Text, self.document(&here.doc.value))
            }
            ast::IoRedirect::HereDocument(_, here) => {
                let text = here.doc.value.clone();
                (RedirectKind::Text, vec![Part { kind: PartKind::Text, text, quoted: true }])
            }
        };
        Some(Redirect { kind, target })
    }

    /// A `<(…)`, which the shell replaces with the path of a descriptor.
    fn process(&mut self, process: &ast::SubshellCommand) -> Word {
        self.in_subshell(|walk| walk.list(&process.list));
        let part = |kind, text: &str| Part { kind, text: text.into(), quoted: true };
        vec![part(PartKind::Text, "/dev/fd/"), part(PartKind::Number, "")]
    }

    fn in_subshell(&mut self, walk: impl FnOnce(&mut Self)) {
        self.subshells_seen += 1;
        self.subshells.push(self.subshells_seen);
        walk(self);
        self.subshells.pop();
    }

    fn found(&mut self, command: Command) {
        let subshells = self.subshells.clone();
        self.commands.push(Command { piped: self.piped, subshells, ..command });
    }
}
