//! A team's rules for Git, in one component that both a gateway and a coding agent's hook load.

use countersign_sdk::hook::{Command, Event, Opinion};
use countersign_sdk::{AgentHook, Call, CallCheck, Policy, Refusal, Rule, Subject};

const KEEP_TAGS: Rule = Rule::new("keep-tags", "Others build from tags, so none is deleted.");
const HEAD_MOVED: Rule = Rule::new("head-moved", "Git's HEAD may have moved.");

const NEW_TAG: &str = "Make a new tag instead.";
const MOVE_HEAD: [&str; 7] =
    ["checkout", "switch", "pull", "merge", "rebase", "reset", "cherry-pick"];

#[derive(Default)]
struct Git;

impl Policy for Git {
    const NAME: &str = "git";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RULES: &[Rule] = &[KEEP_TAGS, HEAD_MOVED];
}

/// An assistant that reaches the forge through a gateway.
impl CallCheck for Git {
    fn check(&self, _: &Subject, call: &Call) -> Result<(), Refusal> {
        if call.runs("delete_tags") { Err(KEEP_TAGS.refuse(NEW_TAG)) } else { Ok(()) }
    }
}

/// A coding agent with a shell of its own.
impl AgentHook for Git {
    fn opinion(&self, event: &Event) -> Opinion {
        let any = |test: fn(&Command) -> bool| event.commands().iter().any(test);
        match event.kind.as_str() {
            "pre-tool" if any(deletes_tag) => KEEP_TAGS.deny(NEW_TAG),
            "post-tool" if any(moves_head) => {
                HEAD_MOVED.advise("Files that you read earlier may differ now. Read them again.")
            }
            _ => Opinion::NoObjection,
        }
    }
}

fn deletes_tag(command: &Command) -> bool {
    ["-d", "--delete"].iter().any(|option| command.starts_with(&["git", "tag", option]))
}

fn moves_head(command: &Command) -> bool {
    MOVE_HEAD.iter().any(|verb| command.starts_with(&["git", verb]))
}

countersign_sdk::export!(Git: CallCheck, AgentHook);

#[cfg(test)]
mod tests {
    use countersign_sdk::testing::shell_event;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("post-tool", "cd app && git switch main", true)]
    #[case("post-tool", "git status", false)]
    #[case("pre-tool", "git switch main", false)]
    fn advice_follows_a_move(#[case] kind: &str, #[case] line: &str, #[case] advises: bool) {
        assert_eq!(matches!(Git.opinion(&shell_event(kind, line)), Opinion::Advise(_)), advises);
    }
}
