//! What a claimed card runs with, and what has become of its records so far.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use countersign_core::card::{Delivery, Effect, NotSent};
use countersign_core::conceal::Quotable;
use countersign_core::policy::CardChange;
use countersign_core::refusal::Refusal;
use countersign_core::text::Untrusted;
use countersign_store::{Claim, Part, RunRecord, StoreError};

use crate::consent::Consent;
use crate::pipeline::conversation::host_card::ConfirmedCall;
use crate::pipeline::result::ResultView;
use crate::pipeline::services::Services;
use crate::pipeline::verify::Patience;
use crate::pipeline::waiter::Waiter;

/// The maximum characters stored of the application's message about a write.
pub(super) const MAX_MESSAGE: usize = 500;

pub(crate) type FieldsByEntity = HashMap<String, BTreeSet<String>>;

pub(crate) struct Run {
    pub(crate) services: Arc<Services>,
    pub(crate) consent: Consent,
    pub(crate) claim: Arc<Claim>,
    pub(crate) waiter: Waiter,
    /// The run that the card continues, as it was before this card.
    pub(crate) resumed: Option<RunRecord>,
    /// One for each change.
    pub(crate) changes: Vec<ClearedChange>,
    /// The fields in which an undo would look for later edits.
    pub(crate) compared: FieldsByEntity,
    /// Called in place of the application, if the card is for a host's tool.
    pub(crate) host_call: Option<ConfirmedCall>,
    /// Its changes, as policies look them up.
    pub(crate) whole_card: Vec<CardChange>,
    /// Whether policies looked up related records, which can change while the card runs.
    pub(crate) has_related: bool,
}

/// What the confirmation found out about one change.
#[derive(Default)]
pub(crate) struct ClearedChange {
    /// What the application's replies may quote.
    pub(crate) quotable: Quotable,
    /// Whether policies are given any field of its records.
    pub(crate) is_judged_by_fields: bool,
    pub(crate) result: Option<ResultView>,
}

/// What the card's steps so far have done. A record is named by its entity and id.
#[derive(Default)]
pub(super) struct History {
    pub(super) changed: HashSet<(String, String)>,
    /// The records whose change was refused, not sent or contradicted, or has an unknown outcome.
    pub(super) failed: HashSet<(String, String)>,
    /// The reads that have failed in a row.
    pub(super) failed_reads: Vec<HeldBack>,
    pub(super) patience: Patience,
    /// Whether the latest write met a fault, so that the next one should not follow at once.
    pub(super) was_write_faulty: bool,
    /// How often the card had paused when that write was answered.
    pub(super) pauses_at_write: usize,
}

/// Why a record is not sent.
#[derive(Clone)]
pub(super) struct HeldBack {
    pub(super) reason: NotSent,
    /// The error of the read or the check before the write, if that failed.
    pub(super) cause: Option<Untrusted>,
}

impl From<NotSent> for HeldBack {
    fn from(reason: NotSent) -> Self {
        Self { reason, cause: None }
    }
}

impl From<HeldBack> for Delivery {
    fn from(HeldBack { reason, cause }: HeldBack) -> Self {
        Self { cause, ..reason.into() }
    }
}

impl Run {
    /// Stores the receipt for the records at `places`, however long the store is away.
    pub(super) async fn receive(
        &self,
        part: &Part<'_>,
        effects: &[Effect],
        places: &[usize],
        delivery: &Delivery,
    ) -> Result<(), StoreError> {
        while let Err(error) = self.claim.receive(part, effects, places, delivery).await {
            self.waiter.wait_for_store(error).await.inspect_err(|_| {
                let (card, receipt) = (&self.claim.card().id, delivery.receipt.as_str());
                tracing::error!(card, ?places, receipt, "a receipt could not be stored");
            })?;
        }
        Ok(())
    }

    /// Logs the `error` of a read before a write, and gives it as the reason for not sending.
    pub(super) fn failed_read(&self, error: &Refusal) -> HeldBack {
        let reason = NotSent::after_failed_read(error);
        // Omit the connector's message, which could distinguish a hidden record from a missing one.
        if reason == NotSent::Gone {
            return reason.into();
        }
        let cause =
            self.waiter.acting().redactor.excerpt(&error.message.as_ref().into(), MAX_MESSAGE);
        let (card, code) = (&self.claim.card().id, error.code);
        tracing::warn!(card, %code, cause = &*cause.plain(), "a record could not be read, so it was not sent");
        HeldBack { reason, cause: Some(cause) }
    }
}
