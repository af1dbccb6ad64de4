//! The refund rules of the demo's shop.

use countersign_sdk::{
    BadSetting, Call, CallCheck, Decimal, Pinned, Policy, Refusal, Rule, Subject, settings,
};

const ABOVE_TOTAL: Rule =
    Rule::new("above-total", "A refund cannot exceed what is left of its order's total.");
const ABOVE_LIMIT: Rule = Rule::new("above-limit", "A large refund goes through finance.");
const ORDER_DISPUTED: Rule = Rule::new("order-disputed", "An order in dispute cannot be refunded.");

#[derive(Default)]
struct Refunds;

impl Policy for Refunds {
    const NAME: &str = "refunds";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RULES: &[Rule] = &[ABOVE_TOTAL, ABOVE_LIMIT, ORDER_DISPUTED];
    const SETTINGS_SCHEMA: &str = r#"{
        "type": "object",
        "properties": { "support_limit": { "type": "number", "minimum": 0, "default": 500.00 } }
    }"#;

    fn check_settings(&self) -> Result<(), BadSetting> {
        support_limit().map(drop)
    }
}

impl CallCheck for Refunds {
    fn check(&self, subject: &Subject, call: &Call) -> Result<(), Refusal> {
        if !call.runs("refund_order") {
            return Ok(());
        }
        // What cannot be read is not taken for small, nor for undisputed.
        let amount = call
            .decimal("/amount")
            .ok_or_else(|| ABOVE_TOTAL.refuse("The amount is not a number."))?;

        for order in &call.records {
            let left = left_of(order)
                .ok_or_else(|| ABOVE_TOTAL.refuse("The order's total cannot be read."))?;
            if amount > left {
                return Err(ABOVE_TOTAL
                    .refuse(format!("Only {left} of order {} is left to refund.", order.id)));
            }
            if order.text("/status").is_none_or(|status| status == "disputed") {
                return Err(ORDER_DISPUTED
                    .refuse(format!("Order {} is in dispute. Settle that first.", order.id)));
            }
        }
        let limit = support_limit().unwrap_or(Decimal::from(0));
        if amount > limit && !subject.has_role("finance") {
            return Err(ABOVE_LIMIT.refuse(format!("Refunds above {limit} go through finance.")));
        }
        Ok(())
    }
}

fn left_of(order: &Pinned) -> Option<Decimal> {
    order.decimal("/total")?.checked_sub(order.decimal("/refunded")?)
}

fn support_limit() -> Result<Decimal, BadSetting> {
    let setting = settings().get("support_limit");
    match setting.value() {
        Some(limit) => limit.decimal().ok_or_else(|| setting.bad("this has too many digits")),
        None => Ok(Decimal::new(50_000, 2)),
    }
}

countersign_sdk::export!(Refunds: CallCheck);

#[cfg(test)]
mod tests {
    use countersign_sdk::testing::{Facts, call, json};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("support", "500.00", "paid", None)]
    #[case("support", "500.01", "paid", Some(ABOVE_LIMIT))]
    #[case("finance", "799.90", "paid", None)]
    #[case("finance", "799.91", "paid", Some(ABOVE_TOTAL))]
    #[case("finance", "plenty", "paid", Some(ABOVE_TOTAL))]
    #[case("finance", "1.00", "disputed", Some(ORDER_DISPUTED))]
    fn a_refund_meets_its_rule(
        #[case] role: &str,
        #[case] amount: &str,
        #[case] status: &str,
        #[case] rule: Option<Rule>,
    ) {
        let subject = Facts::default().role(role).install();
        let order = json!({"total": 900, "refunded": 100.10, "status": status});
        let refusal = Refunds
            .check(&subject, &call("refund_order", json!({"amount": amount}), [order]))
            .err();
        assert_eq!(refusal.as_ref().map(|refusal| refusal.rule.as_str()), rule.map(Rule::id));
    }
}
