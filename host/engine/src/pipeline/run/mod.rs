//! Runs a claimed card, one change after another.

mod afterwards;
mod dependent;
mod gate;
mod send;
mod state;

use std::collections::VecDeque;
use std::time::Duration;

use countersign_store::{LEASE, StoreError};

use self::gate::Gate;
use self::send::Sender;
use self::state::History;
pub(crate) use self::state::{ClearedChange, FieldsByEntity, Run};

const RENEW_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// Sends nothing more if the store fails for good. The lease then expires, and the card is interrupted.
pub(crate) async fn carry_out(run: Run) {
    let card = &run.claim.card().id;
    let ran = tokio::select! {
        ran = each_change(&run) => ran,
        never = renew_lease_forever(&run) => match never {},
    };
    match ran {
        Ok(()) => tracing::info!(card, "a card ran"),
        Err(error) => {
            tracing::error!(card, %error, "a run stopped, because it could not be recorded")
        }
    }
}

/// Renews the lease forever. A failure does not cancel the run, since a request in flight still
/// needs its receipt. If the lease is lost, recording the next step's intent fails.
async fn renew_lease_forever(run: &Run) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(LEASE / 3).await;
        while !run.waiter.is_store_lost()
            && let Err(error) = run.claim.renew(run.waiter.waits_for()).await
        {
            tracing::warn!(card = run.claim.card().id, %error, "a lease could not be renewed");
            tokio::time::sleep(RENEW_AGAIN_AFTER).await;
        }
    }
}

async fn each_change(run: &Run) -> Result<(), StoreError> {
    wait_for_records(run).await?;
    let mut later = VecDeque::from(run.claim.card().parts());
    let mut history = History::default();
    for cleared in &run.changes {
        let Some(part) = later.pop_front() else { break };
        let (part, blocked) = dependent::prepare(run, part, cleared, &mut history).await?;
        let (part, quotable) = (&part, &cleared.quotable);
        let gate = Gate { run, part, quotable, blocked };
        let sender = Sender { run, part, quotable, result: cleared.result.as_ref(), gate };
        if !sender.each_step(&mut history, later.make_contiguous()).await? {
            return Ok(());
        }
    }
    run.waiter.store(|| run.claim.finish()).await
}

/// Waits until the card's records are locked against other running cards.
async fn wait_for_records(run: &Run) -> Result<(), StoreError> {
    while !run.waiter.store(|| run.claim.hold_records()).await? {
        if !run.waiter.pause_for_other_card().await {
            break;
        }
    }
    run.waiter.progress();
    Ok(())
}
