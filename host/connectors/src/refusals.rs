//! The connectors' refusals. None quotes a reply or an argument's value.

use std::time::Duration;

use countersign_core::refusal::{Code, RETRY_AFTER, Refusal};
use countersign_http::ReadError;
use reqwest::StatusCode;

pub(crate) fn not_found() -> Refusal {
    Refusal::new(Code::NotFound, "No such record.")
}

pub fn undeclared() -> Refusal {
    Refusal::unusable_reply("The connector file does not declare this.")
}

pub fn credential_rejected() -> Refusal {
    Refusal::new(
        Code::CredentialRejected,
        "The application does not accept the credential. The person needs to renew it, or the \
         operator if the account is shared.",
    )
}

pub(crate) fn unreachable() -> Refusal {
    Refusal::new(Code::ApplicationUnavailable, "The application could not be reached.")
}

/// The refusal for a read that failed. It had `reply_time`.
pub(crate) fn failed_read(error: ReadError, reply_time: Duration) -> Refusal {
    match error {
        ReadError::Unreachable => unreachable(),
        ReadError::Certificate => Refusal::unusable_reply(
            "The application's certificate is not accepted. If it is self-signed or from a private \
             authority, the operator can name that as `ca_file`.",
        ),
        ReadError::TimedOut => Refusal::passing_fault(format!(
            "The application did not answer within the limit of {} seconds.",
            reply_time.as_secs()
        )),
        ReadError::BrokenOff => Refusal::passing_fault("The application's reply broke off."),
        ReadError::Encoding => {
            Refusal::unusable_reply("The application's reply is compressed, and is not valid gzip.")
        }
        ReadError::Unavailable(code) => Refusal::passing_fault(status(code).message),
        ReadError::Paused(pause) => Refusal::paused(pause),
        ReadError::NoRoom => {
            let message =
                "Other large replies take up the limit `total_reply_bytes`. Try again in 1 s.";
            Refusal::new(Code::Overloaded, message)
                .with(RETRY_AFTER, 1)
                .with("limit", "total_reply_bytes")
        }
    }
}

pub(crate) fn too_large(bytes: usize) -> Refusal {
    Refusal::unusable_reply(format!(
        "The application's reply is larger than the limit of {bytes} bytes."
    ))
}

pub(crate) fn too_many_items(most: usize) -> Refusal {
    Refusal::unusable_reply(format!(
        "A field of the application's reply has more than the limit of {most} items."
    ))
}

pub(crate) fn next_page_elsewhere() -> Refusal {
    Refusal::unusable_reply(
        "The application says that its list goes on at an address that is not this route's own, \
         which is never followed. If that is its public address, give it as `link_url`.",
    )
}

pub fn not_json() -> Refusal {
    Refusal::unusable_reply("The application's reply is not JSON.")
}

/// A reply with nothing usable for the connector file's `key`.
pub(crate) fn lacks(key: &str) -> Refusal {
    misshapen(&format!("it has no usable `{key}`"))
}

/// `how` must not name a field, since the person may not be allowed to know that it exists. The
/// refusal's `hint` can.
pub fn misshapen(how: &str) -> Refusal {
    Refusal::unusable_reply(format!(
        "The application's reply does not have the shape that its connector file declares: {how}."
    ))
}

pub(crate) fn incomplete() -> Refusal {
    Refusal::unusable_reply(
        "The application's list could not be read to its end. Narrow the request.",
    )
}

/// The refusal for a read whose status means neither success nor a missing record.
pub fn status(status: StatusCode) -> Refusal {
    let number = status.as_u16();
    match number {
        401 => credential_rejected(),
        300..400 => Refusal::unusable_reply(format!(
            "The application answered with a redirect ({number}), which is never followed."
        )),
        400..500 if number != 404 => Refusal::new(
            Code::ApplicationRefused,
            format!("The application refused this read, with status {number}."),
        ),
        500 => Refusal::server_error(format!("The application answered with status {number}.")),
        _ => Refusal::unusable_reply(format!("The application answered with status {number}.")),
    }
}

/// `name` is safe to quote: it comes from the connector file and was validated at load.
pub(crate) fn filter_ignored(name: &str) -> Refusal {
    Refusal::new(
        Code::FilterIgnored,
        format!(
            "The application ignored the filter `{name}`: it returned records that do not match. \
             The value may be misspelt, or be one that the application cannot filter by. Check it \
             with the person, or name the records by their ids."
        ),
    )
}
