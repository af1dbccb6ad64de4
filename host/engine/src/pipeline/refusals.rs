//! The refusals that several steps share.

use countersign_core::card::NotSent;
use countersign_core::refusal::{Code, Refusal};

/// The connector violated its contract, so its output cannot be trusted.
pub(crate) fn connector_fault(how: &str) -> Refusal {
    tracing::error!("the connector {how}");
    Refusal::new(Code::ApplicationUnavailable, format!("The connector {how}. Nothing was done."))
}

/// The same refusal covers a missing record or card, and one that belongs to someone else.
pub(crate) fn not_found() -> Refusal {
    Refusal::new(
        Code::NotFound,
        "Nothing was found under that name. It does not exist, or the person cannot see it.",
    )
}

/// The same refusal covers a tool that is hidden, switched off or missing.
pub(crate) fn unknown_tool() -> Refusal {
    Refusal::new(Code::UnknownTool, "No such tool is offered.")
}

/// The refusal for a card whose records changed or disappeared after the proposal.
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
