//! Fixed messages for receipts where the application supplied no text. They quote no record, so
//! they are exempt from concealment: masking a word in one would reveal a hidden field's value.

use reqwest::StatusCode;

pub const NO_ANSWER: &str = "No answer came in time.";
pub const TOO_SLOW: &str = "The application did not answer in time.";
pub const CLOSED: &str = "The connection closed with no answer.";
pub const BROKEN_OFF: &str = "The application's reply broke off.";
pub const TOO_LARGE: &str = "The application's reply is larger than the limit.";
pub const NOT_QQQ: &str = "The application's reply is not one of QQQ's.";
pub const AN_ERROR: &str = "The application answered with an error.";
pub const IN_DOUBT: &str = "The application's answer does not show that it succeeded.";

const FIXED: [&str; 8] =
    [NO_ANSWER, TOO_SLOW, CLOSED, BROKEN_OFF, TOO_LARGE, NOT_QQQ, AN_ERROR, IN_DOUBT];

const ANSWERED: &str = "The application answered ";

/// The message for a reply that has a `status` and no reason.
pub fn answered(status: StatusCode) -> String {
    format!("{ANSWERED}{status}.")
}

/// Whether `words` are exactly one of these sentences.
pub(crate) fn is_one(words: &str) -> bool {
    let status = words.strip_prefix(ANSWERED).and_then(|rest| rest.get(..3)?.parse().ok());
    FIXED.contains(&words) || status.is_some_and(|status| words == answered(status))
}
