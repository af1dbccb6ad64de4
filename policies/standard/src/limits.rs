//! Which calls go too far. A value that cannot be read never passes a limit.

use countersign_sdk::{
    BadSetting, Call, CallCheck, Decimal, Refusal, Rule, Setting, Subject, Value, settings,
};

use crate::Standard;

pub const TOO_MANY_RECORDS: Rule =
    Rule::new("too-many-records", "The call acts on too many records at once.");
pub const ABOVE_LIMIT: Rule = Rule::new("above-limit", "An input is above its limit.");
pub const ABOVE_FIELD: Rule = Rule::new("above-field", "An input is above what a record allows.");
pub const REFUSED_VALUE: Rule =
    Rule::new("refused-value", "A record is in a state that rules the process out.");

/// A longer text is no state's name. It is compared only exactly, which costs little fuel.
const MAX_WORDS_BYTES: usize = 200;

impl CallCheck for Standard {
    fn check(&self, subject: &Subject, call: &Call) -> Result<(), Refusal> {
        for limit in settings().get("limits").items().filter(|limit| applies(limit, subject, call))
        {
            few_enough(&limit, call)?;
            small_enough(&limit, call)?;
            in_a_fit_state(&limit, call)?;
        }
        Ok(())
    }
}

fn applies(limit: &Setting, subject: &Subject, call: &Call) -> bool {
    let holds_one_of = |key| limit.get(key).texts().iter().any(|role| subject.has_role(role));
    limit.get("process").text().is_some_and(|process| call.runs(&process))
        && (!limit.get("roles").exists() || holds_one_of("roles"))
        && !holds_one_of("unless_roles")
}

fn few_enough(limit: &Setting, call: &Call) -> Result<(), Refusal> {
    let count = Decimal::from(call.records.len() as i64);
    match limit.get("max_records").decimal() {
        Some(max) if count > max => Err(TOO_MANY_RECORDS
            .refuse(format!("That is {count} records, and the most at once is {max}."))),
        _ => Ok(()),
    }
}

fn small_enough(limit: &Setting, call: &Call) -> Result<(), Refusal> {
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
        let whose = match call.records.iter().find(|record| !within(record.decimal(&field))) {
            Some(record) => format!("record {}", record.id),
            None if call.records.is_empty() => "a record, and the call has none".into(),
            None => return Ok(()),
        };
        let (input, field) = (label(&input), label(&field));
        return Err(ABOVE_FIELD
            .refuse(format!("`{input}` must be a number no greater than `{field}` of {whose}.")));
    }
    Ok(())
}

fn in_a_fit_state(limit: &Setting, call: &Call) -> Result<(), Refusal> {
    let Some(field) = limit.get("field").text() else { return Ok(()) };
    let refused: Vec<Value> = limit.get("refuse").items().filter_map(|item| item.value()).collect();
    let refused_words: Vec<String> = refused.iter().filter_map(words).collect();
    let is_refused = |value: &Value| {
        refused.iter().any(|refused| same(refused, value))
            || words(value).is_some_and(|words| refused_words.contains(&words))
    };

    for record in &call.records {
        // A field that is a list, such as a task's labels, is refused for any of its items.
        let mut leaves = record.fields.iter().filter(|leaf| leaf.is_within(&field)).peekable();
        let problem = if leaves.peek().is_none() {
            "cannot be read"
        } else if leaves.any(|leaf| is_refused(&leaf.value)) {
            "has a value that rules this process out"
        } else {
            continue;
        };
        return Err(REFUSED_VALUE.refuse(format!(
            "`{}` of record {} {problem}.",
            label(&field),
            record.id
        )));
    }
    Ok(())
}

fn same(a: &Value, b: &Value) -> bool {
    a == b || a.decimal().is_some_and(|a| b.decimal() == Some(a))
}

/// `value` in lower case, with no margins and no space, `_` or `-` between two letters.
fn words(value: &Value) -> Option<String> {
    let text = match value {
        Value::Text(text) if text.len() <= MAX_WORDS_BYTES => text.trim().to_lowercase(),
        Value::Boolean(flag) => return Some(flag.to_string()),
        _ => return None,
    };
    let mut joined = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let joins_words = matches!(character, ' ' | '_' | '-')
            && joined.ends_with(char::is_alphabetic)
            && characters.peek().is_some_and(|next| next.is_alphabetic());
        if !joins_words {
            joined.push(character);
        }
    }
    Some(joined)
}

fn label(pointer: &str) -> &str {
    pointer.trim_start_matches('/')
}

/// Refuses a limit that would limit less than it seems to.
pub fn check_settings() -> Result<(), BadSetting> {
    const NEEDS: [(&str, &[&str]); 6] = [
        ("input", &["max", "max_field"]),
        ("max", &["input"]),
        ("max_field", &["input"]),
        ("field", &["refuse"]),
        ("refuse", &["field"]),
        ("process", &["max_records", "input", "field"]),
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
        for pointer in ["input", "max_field", "field"].map(|key| limit.get(key)) {
            if let Some(text) = pointer.text().filter(|text| !text.starts_with('/')) {
                return Err(pointer.bad(format!("`{text}` is not a JSON Pointer; write `/{text}`")));
            }
        }
        if let Some(key) =
            ["max", "max_records"].iter().find(|key| has(key) && limit.get(key).decimal().is_none())
        {
            return Err(limit
                .get(key)
                .bad(format!("`{key}` must be a number of at most 38 digits")));
        }
    }
    Ok(())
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
