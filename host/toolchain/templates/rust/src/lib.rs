//! Large refunds go through finance.

use countersign_sdk::{Call, CallCheck, Policy, Refusal, Rule, Subject, settings};

const ABOVE_LIMIT: Rule = Rule::new("above-limit", "A large refund goes through finance.");

#[derive(Default)]
struct Refunds;

impl Policy for Refunds {
    const NAME: &str = "my-policy";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RULES: &[Rule] = &[ABOVE_LIMIT];
    const SETTINGS_SCHEMA: &str = r#"{
        "type": "object",
        "properties": { "limit": { "type": "number", "minimum": 0 } },
        "required": ["limit"]
    }"#;
}

impl CallCheck for Refunds {
    fn check(&self, subject: &Subject, call: &Call) -> Result<(), Refusal> {
        if !call.runs("refund_order") || subject.has_role("finance") {
            return Ok(());
        }
        // What cannot be read is not taken for small.
        match (call.decimal("/amount"), settings().get("limit").decimal()) {
            (Some(amount), Some(limit)) if amount <= limit => Ok(()),
            _ => Err(ABOVE_LIMIT.refuse("Ask finance to make this refund.")),
        }
    }
}

countersign_sdk::export!(Refunds: CallCheck);

#[cfg(test)]
mod tests {
    use countersign_sdk::testing::{Facts, call, json};

    use super::*;

    #[test]
    fn an_amount_that_cannot_be_read_is_refused() {
        let subject = Facts::default().settings(json!({"limit": 500})).install();
        let refund = call("refund_order", json!({"amount": "plenty"}), []);
        assert!(Refunds.check(&subject, &refund).is_err());
    }
}
