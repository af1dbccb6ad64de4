//! Decides what became of a confirmed call. A result without `isError` may still be a failure.

use std::sync::LazyLock;

use countersign_core::card::{Delivery, NotSent, Receipt};
use countersign_engine::connector::own_words;
use countersign_mcp_client::{CallError, Failure, Reply};
use regex::Regex;
use reqwest::StatusCode;
use serde_json::Value;

use crate::reply::words;

/// JSON-RPC's codes for a request that was not understood, and so not carried out.
const BAD_REQUEST: [i64; 4] = [-32700, -32600, -32601, -32602];

/// How a process's results tell success from failure.
pub(crate) struct Signs {
    pub(crate) has_accepted_if: bool,
    pub(crate) accepted: Option<Regex>,
    pub(crate) refused: Option<Regex>,
}

impl Signs {
    /// The receipt for `reply`, which holds `json`. `accepts` is the verdict of `accepted_if`.
    pub(crate) fn receipt(&self, reply: &Reply, json: &str, accepts: Option<bool>) -> Receipt {
        let words = words(reply);
        if reply.is_error {
            let message = if words.trim().is_empty() { own_words::AN_ERROR } else { &words };
            return Receipt::Refused { message: message.into() };
        }
        // These words are a result and no error, so only the whitelist may show them.
        if accepts == Some(false) || self.refused.as_ref().is_some_and(|it| it.is_match(&words)) {
            return Receipt::Refused { message: own_words::AN_ERROR.into() };
        }
        let is_success = match &self.accepted {
            Some(accepted) => accepted.is_match(&words),
            None => self.has_accepted_if || !seems_to_fail(&words, json),
        };
        match is_success && accepts.is_some() {
            true => Receipt::Accepted { created: None },
            false => Receipt::Unknown { message: own_words::IN_DOUBT.into() },
        }
    }
}

fn seems_to_fail(words: &str, json: &str) -> bool {
    static FAILURE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(
            r"(?i)\A\s*(((mcp )?error|failed|failure|fatal|traceback)\b|(\w+ )?\w*(error|exception):)",
        )
    });
    // A server may wrap its text in structured content, so both are read.
    [words, json].into_iter().any(reports_failure)
        || FAILURE.as_ref().map_or(true, |it| it.is_match(words))
}

fn reports_failure(json: &str) -> bool {
    let json: Value = serde_json::from_str(json).unwrap_or_default();
    let status = json["status"].as_str().unwrap_or_default().to_lowercase();
    let has_error = match &json["error"] {
        Value::String(text) => !text.is_empty(),
        other => !other.is_null() && *other != false,
    };
    has_error
        || json["ok"] == false
        || json["success"] == false
        || json["errors"].as_array().is_some_and(|it| !it.is_empty())
        || ["error", "failed", "failure"].contains(&status.as_str())
}

/// The receipt for a call that gave no result.
pub(crate) fn of_error(error: CallError) -> Delivery {
    let unknown = |words: &str| Receipt::Unknown { message: words.into() };
    let failure = match error {
        CallError::Sent(failure) => failure,
        CallError::NotSent(failure) => {
            let reason = match failure {
                Failure::ToolChanged | Failure::ToolMissing => NotSent::FailedCheck,
                Failure::UnusableCredential | Failure::Status(401) => NotSent::CredentialRejected,
                Failure::NotStarted | Failure::Unreachable | Failure::Closed => {
                    NotSent::Unreachable
                }
                Failure::Busy | Failure::TimedOut | Failure::Status(429 | 502..=504) => {
                    NotSent::Unavailable
                }
                _ => NotSent::Unreadable,
            };
            return Delivery { cause: Some(failure.to_string().into()), ..reason.into() };
        }
    };
    let receipt = match failure {
        Failure::Rpc { code, message } if BAD_REQUEST.contains(&code) => {
            Receipt::Refused { message: message.into() }
        }
        Failure::Rpc { message, .. } => unknown(&message),
        Failure::Status(code) if let Ok(status) = StatusCode::from_u16(code) => {
            let words = own_words::answered(status);
            if status.is_client_error() {
                Receipt::Refused { message: words.into() }
            } else {
                unknown(&words)
            }
        }
        Failure::TimedOut => unknown(own_words::NO_ANSWER),
        Failure::Closed => unknown(own_words::CLOSED),
        Failure::TooLarge => unknown(own_words::TOO_LARGE),
        _ => unknown(own_words::IN_DOUBT),
    };
    receipt.into()
}
