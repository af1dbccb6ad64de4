//! How each command is joined to the one before it, which tells whether it runs after a failure.

use countersign_sdk::hook::{self, Command, Script};

/// Programs that no line has, which stand for `&&` and `||`.
const AND: &str = "\u{E004}";
const OR: &str = "\u{E005}";

/// A longer line would take too much fuel to parse again.
const MAX_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// It runs whatever became of the one before, as after `;`.
    Always,
    /// It runs if that succeeded or, as in a pipe, if that ran at all.
    And,
    /// It runs if that failed.
    Or,
}

/// The link of each command in `script`, which is `line` parsed. Any in doubt is [`Link::Always`].
///
/// A parsed line has no operators. So it is parsed again with a marker command at each, and the
/// parser decides which are operators and which are quoted text.
pub fn of(line: &str, script: &Script) -> Vec<Link> {
    let mut links = Vec::new();
    if line.len() <= MAX_BYTES && (line.contains("&&") || line.contains("||")) {
        let marked = line.replace("&&", &format!("&& {AND} &&"));
        let mut next = Link::Always;
        for command in hook::parse(&marked.replace("||", &format!("|| {OR} ||"))).commands {
            if command.starts_with(&[AND]) {
                next = Link::And;
            } else if command.starts_with(&[OR]) {
                next = Link::Or;
            } else {
                // A substitution comes before its command, and has taken that one's link.
                let goes_on = next == Link::Always && (command.piped || substitutes(&command));
                links.push(if goes_on { Link::And } else { next });
                next = Link::Always;
            }
        }
    }
    if links.len() != script.commands.len() {
        links = vec![Link::Always; script.commands.len()];
    }
    links
}

fn substitutes(command: &Command) -> bool {
    let values = command.assignments.iter().flat_map(|it| &it.values);
    command.words.iter().chain(values).flat_map(|word| &word.parts).any(|it| it.kind == "output")
}
