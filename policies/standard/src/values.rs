//! What the lists of rules share: whom an entry binds, and how values are added and compared.

use countersign_sdk::{BadSetting, Call, Decimal, Setting, Subject, Value};

/// A longer text is no state's name. It is compared only exactly, which costs little fuel.
const MAX_WORDS_BYTES: usize = 200;

/// Whether the `roles` and `unless_roles` of `entry` make it apply to `subject`.
pub fn binds(entry: &Setting, subject: &Subject) -> bool {
    let holds_one_of = |key| entry.get(key).texts().iter().any(|role| subject.has_role(role));
    (!entry.get("roles").exists() || holds_one_of("roles")) && !holds_one_of("unless_roles")
}

/// Adds up `input` over every record of the card's changes of `call`'s process. `None` if an amount
/// is absent or unreadable.
pub fn sum_over_card(call: &Call, input: &str) -> Option<Decimal> {
    let others = call.other_changes().into_iter().filter(|it| it.runs(&call.operation.name));
    let others = others.map(|it| (it.decimal(input), it.records.len()));
    let mut amounts = others
        .chain([(call.decimal(input), call.records.len())])
        .flat_map(|(amount, records)| std::iter::repeat_n(amount, records.max(1)));
    // A negative amount must not make room for a larger one.
    let zero = Decimal::from(0);
    amounts.try_fold(zero, |sum, amount| sum.checked_add(amount?.max(zero)))
}

pub fn values(list: &Setting) -> Vec<Value> {
    list.items().filter_map(|item| item.value()).collect()
}

/// Values that a rule objects to. They match loosely, so that another spelling is no way around it.
pub struct Barred {
    values: Vec<Value>,
    words: Vec<String>,
}

impl Barred {
    pub fn of(list: &Setting) -> Self {
        let values = values(list);
        Self { words: values.iter().filter_map(words).collect(), values }
    }

    pub fn has(&self, value: &Value) -> bool {
        self.values.iter().any(|barred| same(barred, value))
            || words(value).is_some_and(|words| self.words.contains(&words))
    }
}

/// Refuses a text at `place` that is not a JSON Pointer.
pub fn check_pointer(place: &Setting) -> Result<(), BadSetting> {
    match place.text().filter(|text| !text.starts_with('/')) {
        Some(text) => Err(place.bad(format!("`{text}` is not a JSON Pointer; write `/{text}`"))),
        None => Ok(()),
    }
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
