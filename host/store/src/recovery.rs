//! Recovery after a rollback is detected.

use async_trait::async_trait;
use countersign_core::card::Receipt;
use countersign_core::scope::Scope;

use crate::cards::Cards;
use crate::cards::proposal::Proposal;
use crate::cards::status::proposal_of;
use crate::damage::InRow;
use crate::db::Db;
use crate::db::mark::Mark;
use crate::db::revocations::Revocation;
use crate::db::rollback::Recovery;
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::StoreError;
use crate::people::People;

const CARD_MAY_HAVE_RUN: &str = "The gateway's store was restored or copied from a time when this \
    card was open, so it may have been sent since. Check in the application.";
const RUN_MAY_HAVE_MOVED: &str = "The gateway's store was restored or copied from a time when this \
    run was waiting, so it may have gone on since. Check in the application.";

pub(crate) struct CloseAndRevoke;

#[async_trait]
impl Recovery for CloseAndRevoke {
    async fn recover(&self, db: &Db, write: &mut Write<'_>, found: Mark) -> Result<(), StoreError> {
        close_open_cards(db, write).await?;
        Cards { db }.stop_waiting_runs(write, RUN_MAY_HAVE_MOVED).await?;
        // A code may have been used since.
        sqlx::query("DELETE FROM passkey_codes").execute(write.sql()).await?;
        repeat_revocations(db, write, found).await
    }
}

/// Expires pending cards and interrupts running ones. Each record without a receipt becomes
/// `unknown`, and stays charged to its budgets.
async fn close_open_cards(db: &Db, write: &mut Write<'_>) -> Result<(), StoreError> {
    let close = db.returning(
        "UPDATE cards SET due_at = NULL,
                 status = CASE status WHEN 'running' THEN 'interrupted' ELSE 'expired' END,
                 expires_at = CASE WHEN status <> 'running' AND expires_at > $1
                              THEN $1 ELSE expires_at END
             WHERE status IN ('awaiting_confirmation', 'awaiting_approval', 'running')",
        &["id", "person", "status", "proposal"],
    );
    let closed = close.bind(db.now().as_millisecond()).fetch_all(write.sql()).await?;
    let unknown = Receipt::Unknown { message: CARD_MAY_HAVE_RUN.into() };
    for row in closed {
        let (card, person, status) = (row.lossy(0), row.lossy(1), row.lossy(2));
        // A card that cannot be decrypted cannot run either, and must not block recovery.
        let proposal = db.unseal::<Proposal>(&proposal_of(&card, &person), &row.bytes(3)?);
        let proposal = db.unless_damaged(proposal.in_row("cards", &card, Some(&person)))?;
        for place in 0..proposal.iter().flat_map(Proposal::changes).map(|it| it.size()).sum() {
            Cards { db }.put_receipt(write, &card, place, &unknown).await?;
        }
        Cards { db }.wind_up(write, &card, proposal.as_ref()).await?;
        let event = if status == "expired" { Event::Expire } else { Event::Interrupt };
        let entry = Entry {
            person: Some(person),
            card: Some(card),
            outcome: Some("rollback".into()),
            ..Entry::new(event)
        };
        write.audit(proposal.iter().fold(entry, |entry, it| it.about(entry))).await?;
    }
    Ok(())
}

/// Reapplies each revocation that a database at position `found` has lost.
async fn repeat_revocations(db: &Db, write: &mut Write<'_>, found: Mark) -> Result<(), StoreError> {
    for revocation in db.revocations()? {
        let select = db.select(&["hash"], "FROM audit WHERE seq = $1");
        let hash = select.bind(revocation.at.head.seq).fetch_optional(write.sql()).await?;
        if found.is_behind(revocation.at, hash.map(|row| row.lossy(0)).as_deref()) {
            repeat_revocation(db, write, revocation).await?;
        }
    }
    Ok(())
}

async fn repeat_revocation(
    db: &Db,
    write: &mut Write<'_>,
    Revocation { entry, application, .. }: Revocation,
) -> Result<(), StoreError> {
    let person = entry.person.clone().unwrap_or_default();
    let select = sqlx::query("SELECT id FROM people WHERE id = $1").bind(&person);
    let is_here = select.fetch_optional(write.sql()).await?.is_some();
    let people =
        People { db, scope: &Scope { id: application, name: entry.application.clone() }.into() };
    match entry.event {
        Event::Switch => write.repeat_switch(people.scope, entry).await?,
        Event::EnrolPasskey | Event::RemovePasskey | Event::ResetPasskeys => {
            write.repeat_passkey_change(entry).await?;
        }
        Event::AcceptSignature | Event::RollBackSignature => write.repeat_serial(entry).await?,
        Event::RemovePerson => drop(people.remove_in(write, &person).await?),
        Event::RestorePerson => drop(people.let_back_in(write, &person).await?),
        // The new tokens are discarded. They only preserve each assistant's label and profile.
        Event::RotateTokens => drop(people.rotate_in(write, &person).await?),
        Event::AddPerson if is_here => drop(people.rotate_in(write, &person).await?),
        Event::Disconnect if is_here => people.disconnect_in(write, &person, entry).await?,
        Event::RevokeToken => {
            let delete = sqlx::query("DELETE FROM tokens WHERE id = $1").bind(entry.about.clone());
            if delete.execute(write.sql()).await?.rows_affected() == 1 {
                write.audit(entry).await?;
            }
        }
        _ => {}
    }
    Ok(())
}
