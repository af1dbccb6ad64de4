//! What a receipt says when the application gave no words. These sentences quote no record, so
//! nothing is taken out of them: a mark in one would tell what a hidden field holds.

use reqwest::StatusCode;

pub(super) const NO_ANSWER: &str = "No answer came in time.";
pub(super) const TOO_SLOW: &str = "The application did not answer in time.";
pub(super) const CLOSED: &str = "The connection closed with no answer.";
pub(super) const BROKEN_OFF: &str = "The application's reply broke off.";
pub(super) const TOO_LARGE: &str = "The application's reply is larger than the limit.";
pub(super) const NOT_QQQ: &str = "The application's reply is not one of QQQ's.";
pub(super) const AN_ERROR: &str = "The application answered with an error.";

const FIXED: [&str; 7] = [NO_ANSWER, TOO_SLOW, CLOSED, BROKEN_OFF, TOO_LARGE, NOT_QQQ, AN_ERROR];

const ANSWERED: &str = "The application answered ";

/// For a reply that has a `status` and no reason.
pub(super) fn answered(status: StatusCode) -> String {
    format!("{ANSWERED}{status}.")
}

/// Whether `words` are exactly one of these sentences.
pub(crate) fn is_one(words: &str) -> bool {
    let status = words.strip_prefix(ANSWERED).and_then(|rest| rest.get(..3)?.parse().ok());
    FIXED.contains(&words) || status.is_some_and(|status| words == answered(status))
}
