//! The refusals that several steps share.

use countersign_core::card::NotSent;
use countersign_core::refusal::{Code, Refusal};

/// The connector broke its side of the contract, so nothing that it said can be relied on.
pub(crate) fn connector_fault(how: &str) -> Refusal {
    tracing::error!("the connector {how}");
    Refusal::new(Code::ApplicationUnavailable, format!("The connector {how}. Nothing was done."))
}

/// The one answer for a record or a card that is missing, and for one that is someone else's.
pub(crate) fn not_found() -> Refusal {
    Refusal::new(
        Code::NotFound,
        "Nothing was found under that name. It does not exist, or the person cannot see it.",
    )
}

/// The one answer for a tool that is hidden, switched off or missing.
pub(crate) fn unknown_tool() -> Refusal {
    Refusal::new(Code::UnknownTool, "No such tool is offered.")
}

/// Why a card is void whose records have `drifted`.
pub(crate) fn drift(drifted: &[(usize, NotSent)]) -> Refusal {
    if drifted.iter().any(|&(_, reason)| reason != NotSent::Gone) {
        return changed("A record");
    }
    let message = "A record is gone, or the person can no longer see it, so nothing was sent.";
    Refusal::new(Code::Changed, message)
}

pub(crate) fn changed(what: &str) -> Refusal {
    Refusal::new(
        Code::Changed,
        format!(
            "{what} changed after the card was made, so nothing was sent. It can be proposed again."
        ),
    )
}

/// Why a card that was made for an older version of its run is refused.
pub(crate) fn moved_on() -> Refusal {
    Refusal::new(Code::Changed, "The run moved on after this card was made, so nothing was sent.")
}

pub(crate) fn key_reused() -> Refusal {
    Refusal::new(Code::KeyReused, "That idempotency key was used for another call.")
}

pub(crate) fn outcome_unknown() -> Refusal {
    Refusal::new(
        Code::OutcomeUnknown,
        "It is not known whether this took effect. It will not be tried again. Do not report it \
         as done, or as failed.",
    )
}
