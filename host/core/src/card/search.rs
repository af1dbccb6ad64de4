//! A search of a person's past actions.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::Offset;
use unicode_normalization::UnicodeNormalization;

use super::CardStatus;
use crate::refusal::{Code, Refusal};
use crate::scope::is_application_name;

/// The most characters in the text of a search.
const MAX_TEXT: usize = 200;
const DAY_MS: i64 = 86_400_000;

/// Which past actions to list. The default is all of them.
///
/// ```
/// # use countersign_core::card::ActionSearch;
/// let search = ActionSearch::parse([("record", "1004"), ("from", "2030-01-31")]).unwrap();
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ActionSearch {
    record: Option<String>,
    process: Option<String>,
    outcome: Option<&'static str>,
    from: Option<Date>,
    to: Option<Date>,
    application: Option<String>,
}

impl ActionSearch {
    /// The keys that [`ActionSearch::parse`] takes.
    pub const KEYS: [&str; 6] = ["record", "process", "outcome", "from", "to", "application"];

    /// What `outcome` can be: each outcome that an assistant is told, and then some statuses.
    pub const OUTCOMES: [&str; 10] = [
        "done",
        "partly_done",
        "not_done",
        "unknown",
        "waiting",
        "rejected",
        "withdrawn",
        "expired",
        "refused",
        "interrupted",
    ];

    /// Reads a search from its keys and values. An empty value is no condition.
    ///
    /// `record` is found in a record's id or title, and `process` in a process's name or label, as
    /// whole words in any case. `from` and `to` are the first and last day of proposal, in UTC.
    /// `application` is the name of one of several.
    pub fn parse<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, Refusal> {
        let (mut search, mut seen) = (Self::default(), Vec::new());
        for (key, value) in pairs {
            let invalid = |problem: &str| Refusal::about(Code::InvalidValue, key, problem);
            if !Self::KEYS.contains(&key) {
                let problem = format!("is not part of a search. Use {}.", Self::KEYS.join(", "));
                return Err(Refusal::about(Code::UnknownKey, key, &problem));
            }
            if seen.contains(&key) {
                return Err(invalid("is given twice."));
            }
            seen.push(key);
            let value = value.trim();
            if value.chars().count() > MAX_TEXT {
                return Err(invalid(&format!("is longer than {MAX_TEXT} characters.")));
            }
            let date = || {
                let date = value.parse::<Date>().ok().filter(|it| it.to_string() == value);
                date.ok_or_else(|| invalid("must be a date, written as 2030-01-31."))
            };
            match key {
                _ if value.is_empty() => {}
                "record" => search.record = Some(folded(value)),
                "process" => search.process = Some(folded(value)),
                "from" => search.from = Some(date()?),
                "to" => search.to = Some(date()?),
                "application" if is_application_name(value) => {
                    search.application = Some(value.into())
                }
                "application" => return Err(invalid("is not an application's name.")),
                _ => {
                    let known = Self::OUTCOMES.into_iter().find(|it| *it == value);
                    let problem = format!("must be one of {}.", Self::OUTCOMES.join(", "));
                    search.outcome = Some(known.ok_or_else(|| invalid(&problem))?);
                }
            }
        }
        if search.from.zip(search.to).is_some_and(|(from, to)| from > to) {
            return Err(Refusal::about(Code::InvalidValue, "from", "is later than `to`."));
        }
        Ok(search)
    }

    /// When a card must have been proposed, in milliseconds since 1970.
    #[doc(hidden)]
    pub fn period(&self) -> Range<i64> {
        // Only the first and last days of the calendar have no timestamp.
        let start = |day: Date| match Offset::UTC.to_timestamp(day.into()) {
            Ok(at) => at.as_millisecond(),
            Err(_) => i64::from(day.year().signum()) * (i64::MAX - DAY_MS),
        };
        self.from.map_or(i64::MIN, start)..self.to.map_or(i64::MAX, |day| start(day) + DAY_MS)
    }

    /// Whether it can leave out a card of its [`period`](Self::period).
    #[doc(hidden)]
    pub fn is_selective(&self) -> bool {
        self.record.is_some()
            || self.process.is_some()
            || self.outcome.is_some()
            || self.application.is_some()
    }

    /// Whether it takes a card of the application with this `name`.
    #[doc(hidden)]
    pub fn takes_application(&self, name: Option<&str>) -> bool {
        self.application.as_deref().is_none_or(|it| Some(it) == name)
    }

    /// Whether it takes a card with this `status` and [`outcome_word`](super::outcome_word).
    #[doc(hidden)]
    pub fn takes_outcome(&self, status: CardStatus, word: &str) -> bool {
        self.outcome.is_none_or(|it| it == word || it == status.as_str())
    }

    pub(super) fn takes_process(&self, name: &str) -> bool {
        self.process.as_ref().is_none_or(|words| has_words(name, words))
    }

    /// Whether it takes a record with this id or title.
    pub(super) fn takes_record(&self, text: &str) -> bool {
        self.record.as_ref().is_none_or(|words| has_words(text, words))
    }
}

/// In lower case, and with one spelling of each accent.
fn folded(text: &str) -> String {
    text.to_lowercase().nfc().collect()
}

/// Whether `text` holds the [`folded`] `words`, and not as part of a longer word or number.
fn has_words(text: &str, words: &str) -> bool {
    let text = folded(text);
    let joins = |left: &str, right: &str| {
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
    };
    // Scripts such as Chinese put no spaces between words.
    let is_unspaced =
        words.chars().any(|it| it.is_alphabetic() && it >= '\u{0E00}' && !it.is_lowercase());
    text.char_indices().filter_map(|(at, _)| text.split_at_checked(at)).any(|(before, rest)| {
        let after = rest.strip_prefix(words);
        after.is_some_and(|after| is_unspaced || !(joins(before, words) || joins(words, after)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("Order 1004", "1004", true)]
    #[case("11004, 10040", "1004", false)]
    #[case("acme/web#12", "web#1", false)]
    #[case("acme/web#12", "#12", true)]
    #[case("refund_order", "refund", true)]
    #[case("ÄRGER im Büro", "ärger im", true)]
    #[case("Cafe\u{301} Nord", "café", true)]
    #[case("Café Nord", "CAFE\u{301}", true)]
    #[case("東京支店の注文", "支店", true)]
    fn only_whole_words_match(#[case] text: &str, #[case] words: &str, #[case] matches: bool) {
        assert_eq!(has_words(text, &folded(words)), matches);
    }
}
