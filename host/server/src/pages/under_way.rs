//! What a person can do next for a card that is confirmed and not over.

use axum::response::IntoResponse;
use countersign_core::run::RunState;
use countersign_engine::RunStatus;
use url::Url;

use super::account::Account;
use super::session::Visit;
use super::{Page, Posted, Segment};

pub(super) enum NextStep {
    /// Renew the credential that the application rejected.
    Connect(Account),
    /// Start the job on its page in the application.
    StartJob(Url),
    /// Pass the screen at which this card's run waits.
    NextCard(String),
}

impl NextStep {
    pub(super) fn of(card: &str, run: Option<&RunStatus>) -> Option<Self> {
        let run = run?;
        match run.state {
            RunState::Halted if !run.needs_input => Some(Self::NextCard(card.into())),
            RunState::JobOnHold => {
                let url = Url::parse(&run.job.as_ref()?.url).ok()?;
                matches!(url.scheme(), "http" | "https").then_some(Self::StartJob(url))
            }
            _ => None,
        }
    }
}

pub(super) async fn next_card(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person_at("card", &id).await?;
    visit.verify_csrf(form)?;
    let card = person.next_card(&id).await.map_err(|error| visit.failed(error))?;
    Ok(visit.redirect(&format!("/cards/{}", card.id)).into_response())
}
