//! The refusals that several steps share.

use countersign_core::card::NotSent;
use countersign_core::limits::Limits;
use countersign_core::refusal::{Code, Refusal};

/// How many times a call is retried after a [`Refusal::misspelt`], with the id corrected.
pub(crate) const MAX_RESPELT: usize = 8;

/// The connector violated its contract, so its output cannot be trusted.
pub(crate) fn connector_fault(how: &str) -> Refusal {
    tracing::error!("the connector {how}");
    Refusal::unusable_reply(format!("The connector {how}. Nothing was done."))
}

/// The same refusal covers a missing record or card, and one that belongs to someone else.
pub(crate) fn not_found() -> Refusal {
    Refusal::new(
        Code::NotFound,
        "Nothing was found under that name. It does not exist, or the person cannot see it.",
    )
}

/// Like [`not_found`], naming those of the assistant's own `ids` that were not found.
pub(crate) fn ids_not_found(ids: &[&String]) -> Refusal {
    not_found().with("ids", ids)
}

/// A `refusal` for something that was not found, without any word of the connector's, which could
/// tell a hidden record from a missing one.
pub(crate) fn in_fixed_words(mut refusal: Refusal) -> Refusal {
    refusal.data.retain(|key, _| key == "ids" || key == "change");
    let message = "Nothing was found under the ids in the data. They do not exist, or the person \
                   cannot see them.";
    let mut fixed = match refusal.data.contains_key("ids") {
        true => Refusal::new(Code::NotFound, message),
        false => not_found(),
    };
    fixed.data = refusal.data;
    fixed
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

pub(crate) fn too_long(limits: &Limits) -> Refusal {
    let message = format!(
        "The list has more than {} rows, which is the most that the gateway reads. Narrow it with \
         its own filters.",
        limits.scan_rows
    );
    Refusal::new(Code::TooManyRecords, message)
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

pub(crate) fn writes_stopped() -> Refusal {
    Refusal::new(Code::WritesStopped, "The operator has stopped all changes.")
}

/// For a card whose application has been taken out of the configuration.
pub(crate) fn not_served() -> Refusal {
    Refusal::new(Code::Changed, "This card's application is no longer served here.")
}
