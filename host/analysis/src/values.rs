//! How `standard` compares values, mirrored here to find values that two lists treat differently.

use bigdecimal::BigDecimal;
use countersign_core::pointer::unescape;
use countersign_sdk::Decimal;
use serde_json::{Map, Value};

use crate::search::Search;

/// `standard` compares a longer text only exactly.
const MAX_WORDS_BYTES: usize = 200;

/// The number that a policy reads in `value`.
pub(crate) fn decimal(value: &Value) -> Option<BigDecimal> {
    let text = match value {
        Value::Number(number) => number.as_str(),
        Value::String(text) if !text.contains(['e', 'E']) => text.as_str(),
        _ => return None,
    };
    Decimal::parse(text)?.to_string().parse().ok()
}

pub(crate) fn number(amount: &BigDecimal) -> Value {
    amount.to_plain_string().parse().map_or(Value::Null, Value::Number)
}

/// Puts `value` where `pointer` leads. Where two pointers overlap, the first stays.
pub(crate) fn put(object: &mut Map<String, Value>, pointer: &str, value: Value) {
    let rest = pointer.strip_prefix('/').unwrap_or(pointer);
    let Some(slash) = rest.find('/') else {
        object.entry(unescape(rest)).or_insert(value);
        return;
    };
    let (key, beneath) = rest.split_at(slash);
    if let Value::Object(inner) = object.entry(unescape(key)).or_insert_with(|| Map::new().into()) {
        put(inner, beneath, value);
    }
}

/// The values of `refuse` or `hide`, which match loosely.
#[derive(Default)]
pub(crate) struct Barred(Vec<Key>);

/// One way in which two values can match. They do if they share a key.
#[derive(PartialEq)]
enum Key {
    Number(BigDecimal),
    Words(String),
    Exact(Value),
}

impl Barred {
    pub(crate) fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        Self(values.into_iter().flat_map(keys).collect())
    }

    pub(crate) fn has(&self, value: &Value) -> bool {
        keys(value).iter().any(|key| self.0.contains(key))
    }

    /// A value that `old` bars and this does not.
    pub(crate) fn lets_through(&self, old: &[Value]) -> Search<Value> {
        let is_lost = |value: &&Value| keys(value).iter().any(|key| !self.0.contains(key));
        let lost = Vec::from_iter(old.iter().filter(is_lost));
        if lost.is_empty() {
            return Ok(None);
        }
        let as_numbers = lost.iter().filter_map(|it| decimal(it)).map(|it| number(&it));
        let with_margins = lost.iter().filter_map(|it| Some(format!(" {}", it.as_str()?).into()));
        let mut spellings = lost.iter().copied().cloned().chain(as_numbers).chain(with_margins);
        spellings.find(|it| !self.has(it)).map(Some).ok_or("two lists of values are too alike")
    }

    /// An ordinary value that it does not bar, of the type of `like` if there is one.
    pub(crate) fn other_than(&self, like: Option<&Value>) -> Value {
        let typed = match like {
            Some(Value::Bool(_)) => vec![false.into(), true.into()],
            Some(Value::Number(_)) => (0..=self.0.len()).map(Value::from).collect(),
            _ => Vec::new(),
        };
        let texts = (1..=self.0.len()).map(|it| Value::from(format!("other {it}")));
        let mut all = typed.into_iter().chain(["other".into()]).chain(texts);
        all.find(|it| !self.has(it)).unwrap_or_default()
    }
}

fn keys(value: &Value) -> Vec<Key> {
    let loose = decimal(value).map(Key::Number).into_iter().chain(words(value).map(Key::Words));
    let loose = Vec::from_iter(loose);
    if loose.is_empty() { vec![Key::Exact(value.clone())] } else { loose }
}

/// `value` in lower case, with no margins and no space, `_` or `-` between two letters.
fn words(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) if text.len() <= MAX_WORDS_BYTES => text.trim().to_lowercase(),
        Value::Bool(flag) => return Some(flag.to_string()),
        _ => return None,
    };
    let (mut joined, mut characters) = (String::new(), text.chars().peekable());
    while let Some(character) = characters.next() {
        let joins_words = matches!(character, ' ' | '_' | '-')
            && joined.ends_with(char::is_alphabetic)
            && characters.peek().is_some_and(|next| next.is_alphabetic());
        joined.extend((!joins_words).then_some(character));
    }
    Some(joined)
}

/// Whether the list of a `keep` has `value`.
pub(crate) fn keeps(list: &[Value], value: &Value) -> bool {
    list.iter().any(|kept| match (kept, value) {
        (Value::Number(_), Value::Number(_)) => {
            decimal(kept).is_some_and(|kept| decimal(value) == Some(kept))
        }
        (Value::Number(number), Value::String(text))
        | (Value::String(text), Value::Number(number)) => number.as_str() == text,
        _ => kept == value,
    })
}

/// A value of each sort that `kept` matches and that the list `other` could tell apart.
pub(crate) fn spellings(kept: &Value, other: &[Value]) -> Vec<Value> {
    let mut all = vec![kept.clone()];
    match kept {
        Value::String(text) => all.extend(text.parse().ok().map(Value::Number)),
        Value::Number(written) => {
            all.push(written.as_str().into());
            // It stands for all spellings of the number that `other` does not have as a text.
            let respelt = decimal(kept).and_then(|amount| {
                let places = amount.fractional_digit_count().max(0);
                let mut longer = (places + 1..).map(|it| amount.with_scale(it).to_plain_string());
                longer.find(|it| !other.iter().any(|value| value.as_str() == Some(it.as_str())))
            });
            all.extend(respelt.and_then(|it| it.parse().ok()).map(Value::Number));
        }
        _ => {}
    }
    all
}
