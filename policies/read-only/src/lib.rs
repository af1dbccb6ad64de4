//! Takes away whatever writes, and leaves the reads. Load it beside any other policy.

use countersign_sdk::{Policy, Process, Rule, Runnability, Subject, Tool, Verdict};

const READ_ONLY: Rule = Rule::new("read-only", "The assistant may read, and may change nothing.");

#[derive(Default)]
struct ReadOnly;

impl Policy for ReadOnly {
    const NAME: &str = "read-only";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RULES: &[Rule] = &[READ_ONLY];
}

impl Runnability for ReadOnly {
    fn process(&self, _: &Subject, _: &Process) -> Verdict {
        Verdict::Hide(READ_ONLY)
    }

    fn tool(&self, _: &Subject, tool: &Tool) -> Verdict {
        match tool.action.as_str() {
            "resolve" | "read" | "user_input" => Verdict::Allow,
            _ => Verdict::Hide(READ_ONLY),
        }
    }
}

countersign_sdk::export!(ReadOnly: Runnability);

#[cfg(test)]
mod tests {
    use countersign_sdk::testing::Facts;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("read", Verdict::Allow)]
    #[case("write", Verdict::Hide(READ_ONLY))]
    #[case("added_later", Verdict::Hide(READ_ONLY))]
    fn an_unknown_action_counts_as_a_write(#[case] action: &str, #[case] expected: Verdict) {
        let tool = Tool { name: "any".into(), action: action.into(), entity: None };
        assert_eq!(ReadOnly.tool(&Facts::default().install(), &tool), expected);
    }
}
