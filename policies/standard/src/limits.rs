//! Which calls go too far. A value that cannot be read never passes a limit.

use countersign_sdk::{
    BadSetting, Call, CallCheck, Decimal, Pinned, Refusal, Rule, Setting, Subject, settings,
};

use crate::values::{Barred, binds, check_pointer, sum_over_card};
use crate::{Standard, hours};

pub const TOO_MANY_RECORDS: Rule =
    Rule::new("too-many-records", "The call acts on too many records at once.");
pub const ABOVE_LIMIT: Rule = Rule::new("above-limit", "An input is above its limit.");
pub const ABOVE_FIELD: Rule = Rule::new("above-field", "An input is above what a record allows.");
pub const ABOVE_SUM: Rule =
    Rule::new("above-sum", "An input is left out, or adds up to more than its limit.");
pub const REFUSED_VALUE: Rule =
    Rule::new("refused-value", "A record is in a state that rules the process out.");

/// The gateway keeps a sum over a window in units of 0.0001, up to this.
const MAX_WINDOW_SUM: i64 = 100_000_000_000;

impl CallCheck for Standard {
    fn check(&self, subject: &Subject, call: &Call) -> Result<(), Refusal> {
        let applies = |limit: &Setting| {
            limit.get("process").text().is_some_and(|it| call.runs(&it)) && binds(limit, subject)
        };
        let limits: Vec<_> = settings().get("limits").items().filter(applies).collect();
        for limit in &limits {
            hours::within(&limit.get("hours"))?;
            few_enough(limit, call)?;
            let related = limit.get("related").text().map(|name| {
                let records =
                    call.related(&name).into_iter().map(|it| it.target).collect::<Vec<_>>();
                (name, records)
            });
            let tested =
                related.as_ref().map_or(("record", &call.records[..]), |it| (&it.0, &it.1));
            small_enough(limit, call, tested)?;
            in_a_fit_state(limit, tested)?;
        }
        // Last, since looking up the other changes may end this decision.
        limits.iter().try_for_each(|limit| small_enough_in_all(limit, call))
    }
}

/// What a message calls the records whose fields a limit tests, and those records.
type Tested<'a> = (&'a str, &'a [Pinned]);

fn few_enough(limit: &Setting, call: &Call) -> Result<(), Refusal> {
    let count = Decimal::from(call.records.len() as i64);
    match limit.get("max_records").decimal() {
        Some(max) if count > max => Err(TOO_MANY_RECORDS
            .refuse(format!("That is {count} records, and the most at once is {max}."))),
        _ => Ok(()),
    }
}

fn small_enough(limit: &Setting, call: &Call, (noun, records): Tested<'_>) -> Result<(), Refusal> {
    let Some(input) = limit.get("input").text() else { return Ok(()) };
    let amount = call.decimal(&input);
    let within = |max: Option<Decimal>| amount.zip(max).is_some_and(|(amount, max)| amount <= max);

    if let Some(max) = limit.get("max").decimal()
        && !within(Some(max))
    {
        return Err(ABOVE_LIMIT
            .refuse(format!("`{}` must be a number no greater than {max}.", label(&input))));
    }
    if let Some(field) = limit.get("max_field").text() {
        let whose = match records.iter().find(|record| !within(record.decimal(&field))) {
            Some(record) => format!("{noun} {}", record.id),
            None if records.is_empty() => format!("a {noun}, and the call has none"),
            None => return Ok(()),
        };
        let (input, field) = (label(&input), label(&field));
        return Err(ABOVE_FIELD
            .refuse(format!("`{input}` must be a number no greater than `{field}` of {whose}.")));
    }
    Ok(())
}

fn small_enough_in_all(limit: &Setting, call: &Call) -> Result<(), Refusal> {
    let Some((input, max)) = limit.get("input").text().zip(limit.get("max_sum").decimal()) else {
        return Ok(());
    };
    match sum_over_card(call, &input) {
        Some(sum) if sum <= max => Ok(()),
        _ => Err(ABOVE_SUM.refuse(format!(
            "`{}` must be a number, and add up to no more than {max} over the card's records.",
            label(&input)
        ))),
    }
}

fn in_a_fit_state(limit: &Setting, (noun, records): Tested<'_>) -> Result<(), Refusal> {
    let Some(field) = limit.get("field").text() else { return Ok(()) };
    let refused = Barred::of(&limit.get("refuse"));
    for record in records {
        // A field that is a list, such as a task's labels, is refused for any of its items.
        let mut leaves = record.fields.iter().filter(|leaf| leaf.is_within(&field)).peekable();
        let problem = if leaves.peek().is_none() {
            "cannot be read"
        } else if leaves.any(|leaf| refused.has(&leaf.value)) {
            "has a value that rules this process out"
        } else {
            continue;
        };
        return Err(REFUSED_VALUE.refuse(format!(
            "`{}` of {noun} {} {problem}.",
            label(&field),
            record.id
        )));
    }
    Ok(())
}

fn label(pointer: &str) -> &str {
    pointer.trim_start_matches('/')
}

/// Refuses a limit that would limit less than it seems to.
pub fn check_settings() -> Result<(), BadSetting> {
    const NEEDS: [(&str, &[&str]); 9] = [
        ("input", &["max", "max_field", "max_sum"]),
        ("max_sum", &["input"]),
        ("window", &["max_sum"]),
        ("related", &["field", "max_field"]),
        ("max", &["input"]),
        ("max_field", &["input"]),
        ("field", &["refuse"]),
        ("refuse", &["field"]),
        ("process", &["max_records", "input", "field", "hours"]),
    ];

    for limit in settings().get("limits").items() {
        let has = |key: &str| limit.get(key).exists();
        if let Some((key, one_of)) =
            NEEDS.iter().find(|(key, one_of)| has(key) && !one_of.iter().any(|key| has(key)))
        {
            return Err(limit
                .get(key)
                .bad(format!("`{key}` limits nothing without `{}`", one_of.join("` or `"))));
        }
        ["input", "max_field", "field"]
            .iter()
            .try_for_each(|key| check_pointer(&limit.get(key)))?;
        hours::check_settings(&limit.get("hours"))?;
        if let Some(key) = ["max", "max_records", "max_sum"]
            .iter()
            .find(|key| has(key) && limit.get(key).decimal().is_none())
        {
            return Err(limit
                .get(key)
                .bad(format!("`{key}` must be a number of at most 38 digits")));
        }
        check_window(&limit)?;
    }
    Ok(())
}

/// The gateway keeps this sum as a budget, so it must fit one.
fn check_window(limit: &Setting) -> Result<(), BadSetting> {
    let Some(window) = limit.get("window").text() else { return Ok(()) };
    let minutes = [("m", 1), ("h", 60), ("d", 24 * 60)].into_iter().find_map(|(unit, minutes)| {
        let digits =
            window.strip_suffix(unit).filter(|it| it.bytes().all(|it| it.is_ascii_digit()))?;
        digits.parse::<u32>().ok()?.checked_mul(minutes)
    });
    if !minutes.is_some_and(|it| (1..=366 * 24 * 60).contains(&it)) {
        return Err(limit
            .get("window")
            .bad("a window is written as `10m`, `1h` or `30d`, up to 366 days"));
    }
    let fits = |max: Decimal| {
        let places =
            max.to_string().split_once('.').map_or(0, |(_, it)| it.trim_end_matches('0').len());
        places <= 4 && (Decimal::from(0)..=Decimal::from(MAX_WINDOW_SUM)).contains(&max)
    };
    match limit.get("max_sum").decimal().is_some_and(fits) {
        true => Ok(()),
        false => Err(limit.get("max_sum").bad(format!(
            "with a `window`, this is from 0 to {MAX_WINDOW_SUM}, with at most four decimals"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use countersign_sdk::testing::{Facts, Json, call, json};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::common(&[], None)]
    #[case::named(&["support"], Some(ABOVE_LIMIT))]
    #[case::exempt(&["support", "finance"], None)]
    fn a_limit_binds_its_roles_unless_exempt(#[case] roles: &[&str], #[case] rule: Option<Rule>) {
        let limit = json!({"process": "pay", "input": "/sum", "max": 5, "roles": ["support"], "unless_roles": ["finance"]});
        let facts = Facts::default().settings(json!({"limits": [limit]}));
        let subject = roles.iter().fold(facts, |facts, role| facts.role(role)).install();
        let refusal =
            Standard::default().check(&subject, &call("pay", json!({"sum": 6}), [])).err();
        assert_eq!(refusal.as_ref().map(|refusal| refusal.rule.as_str()), rule.map(Rule::id));
    }

    #[rstest]
    #[case(json!({"process": "pay"}), "/limits/0/process")]
    #[case(json!({"process": "pay", "max": 5}), "/limits/0/max")]
    #[case(json!({"process": "pay", "input": "/sum"}), "/limits/0/input")]
    #[case(json!({"process": "pay", "input": "sum", "max": 5}), "/limits/0/input")]
    #[case(json!({"process": "pay", "input": "/sum", "max": "five"}), "/limits/0/max")]
    #[case(json!({"process": "pay", "max_records": 1, "refuse": ["x"]}), "/limits/0/refuse")]
    fn a_limit_that_would_not_limit_is_located(#[case] limit: Json, #[case] pointer: &str) {
        Facts::default().settings(json!({"limits": [limit]})).install();
        assert_eq!(check_settings().unwrap_err().pointer, pointer);
    }
}
