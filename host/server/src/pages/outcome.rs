//! The outcome of a card and of each record, worded for the person.

use countersign_core::card::{
    CardStatus, Conclusion, NotSent, Observer, Outcome, Receipt, Verification,
};
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::Card;
use indexmap::IndexMap;
use serde_json::Value;

use super::account::Account;
use super::approval::{awaits_reader, is_approvers};
use super::summary::{Tone, run_in_words, title};
use super::under_way::NextStep;
use super::words::{Link, Text};

/// The outcome of a card that is not pending.
pub(super) struct Banner {
    pub(super) tone: Tone,
    pub(super) title: &'static str,
    /// Such as "11 done, 1 refused."
    pub(super) summary: String,
    /// The reasons given for refusing the card, or the run's messages.
    pub(super) reasons: Vec<Text>,
    pub(super) rule: Option<Text>,
    pub(super) advice: Option<&'static str>,
    /// The job that the card made, and its state.
    pub(super) job: Option<(Link, Text)>,
    /// How many of how many records have had their turn, while the card runs.
    pub(super) progress: Option<(usize, usize)>,
    pub(super) next: Option<NextStep>,
    /// Whether the page reloads by itself, unless the reader stops that.
    pub(super) is_live: bool,
}

impl Banner {
    pub(super) fn of(card: &Card) -> Option<Self> {
        let (tone, title) = title(card.status, card.conclusion, &card.records);
        let summary = match (card.status, card.conclusion) {
            (CardStatus::AwaitingConfirmation, _) => return None,
            (CardStatus::AwaitingApproval, _) if awaits_reader(card) => return None,
            (CardStatus::AwaitingApproval, _) if is_approvers(card) => {
                "It needs nothing more from you. Nothing is sent until another role approves."
                    .into()
            }
            (CardStatus::AwaitingApproval, _) => {
                "You have confirmed it. Nothing is sent until it is approved.".into()
            }
            (CardStatus::Withdrawn, _) if is_approvers(card) => {
                "It was taken back. Nothing was sent to the application.".into()
            }
            (CardStatus::Expired, _) if card.records.iter().any(is_unknown) => tally(&card.records),
            (CardStatus::Rejected | CardStatus::Expired | CardStatus::Refused, _) => {
                "Nothing was sent to the application.".into()
            }
            (CardStatus::Withdrawn, _) => {
                "Your assistant took it back. Nothing was sent to the application.".into()
            }
            (_, Some(Conclusion::Halted)) => "The run is not over. It waits at this screen:".into(),
            (_, Some(Conclusion::Working)) => "The application is still working.".into(),
            (_, conclusion) => run_in_words(conclusion).map_or(tally(&card.records), Into::into),
        };
        let refusal = card.refusal.as_ref();
        let account = Account::of_card(card.application.as_deref(), &card.shown);
        let rejected = Receipt::from(NotSent::CredentialRejected);
        let was_rejected = card.records.iter().any(|it| it.receipt == rejected);
        let code = refusal.map(|it| it.code).or(was_rejected.then_some(Code::CredentialRejected));
        let must_connect = code.is_some_and(|code| account.needs_connecting(code));
        let is_running = card.status == CardStatus::Running;
        let is_due = |it: &&Outcome| it.in_flight || it.receipt == NotSent::Waiting.into();
        let (due, all) = (card.records.iter().filter(is_due).count(), card.records.len());
        let mut banner = Self {
            tone,
            title,
            summary,
            reasons: refusal.map(|it| reasons(it, &account)).unwrap_or_default(),
            rule: refusal.and_then(|refusal| said(refusal, "rule")),
            advice: advice(card),
            job: None,
            progress: (is_running && all > 1).then_some((all - due, all)),
            next: NextStep::of(&card.id, card.run.as_ref()),
            is_live: is_running || card.conclusion == Some(Conclusion::Working),
        };
        if is_approvers(card) {
            banner.next = None;
        } else if must_connect {
            banner.advice = Some("Connect again, and then ask your assistant for a new card.");
            banner.next = Some(NextStep::Connect(account));
        }
        if let Some(wait) = card.waits_for {
            banner.title = "Waiting";
            banner.summary = format!("{} So far: {}", wait.in_words(), banner.summary);
        }
        if let Some(run) = card.run.as_ref().filter(|_| card.status == CardStatus::Finished) {
            banner.reasons.extend(run.message.as_ref().map(Text::from));
            banner.job = (run.job.as_ref())
                .map(|job| (Link::new(&job.id, Some(&job.url)), Text::from(&job.state)));
            if card.conclusion == Some(Conclusion::Halted) {
                banner.reasons.extend(run.screen.as_ref().map(|screen| Text::from(&screen.label)));
                banner.advice = Some(match run.needs_input {
                    true => "It needs your input. To go on, ask your assistant for the next card.",
                    false => "To go on, open the next card, or ask your assistant for it.",
                });
            }
        }
        Some(banner)
    }
}

/// The outcome of one record, with its receipt and its verification shown separately.
pub(super) struct Fate {
    pub(super) tone: Tone,
    pub(super) receipt: &'static str,
    /// Why it was not sent, or was refused.
    pub(super) reason: Option<&'static str>,
    /// The application's message, or the error that occurred instead.
    pub(super) message: Option<Text>,
    pub(super) verification: Option<&'static str>,
}

impl Fate {
    /// In a run that is not over, an accepted step must not look like a change that was made.
    pub(super) fn leave_open(&mut self) {
        if matches!(self.tone, Tone::Good) {
            (self.tone, self.receipt, self.verification) = (Tone::Quiet, "Step accepted", None);
        }
    }
}

impl From<&Outcome> for Fate {
    fn from(outcome: &Outcome) -> Self {
        let (tone, receipt) = headline(outcome);
        let (reason, message) = match &outcome.receipt {
            // The banner says these once for the whole card.
            Receipt::Accepted { .. }
            | Receipt::NotSent { reason: NotSent::Waiting | NotSent::AlreadySo } => (None, None),
            Receipt::NotSent { reason } if reason.is_of_the_card() => (None, None),
            Receipt::NotSent { reason } => {
                let cause = outcome.cause.as_ref().filter(|it| it.plain() != reason.in_words());
                (Some(reason.in_words()), cause.map(Text::from))
            }
            Receipt::Unknown { .. } if outcome.in_flight => (None, None),
            Receipt::Refused { message } | Receipt::Unknown { message } => {
                let limited =
                    "The application had asked for a pause. A new card may succeed later.";
                (
                    outcome.rate_limited.then_some(limited),
                    Some(message).filter(|message| !message.is_empty()).map(Text::from),
                )
            }
        };
        let verification = match outcome.verification {
            _ if outcome.changed_since => Some("Verified then; changed since."),
            Verification::Verified if outcome.observer == Some(Observer::Independent) => {
                Some("Verified: an independent observer shows it.")
            }
            Verification::Contradicted if outcome.observer == Some(Observer::Independent) => {
                Some("An independent observer does not show the change.")
            }
            Verification::Verified => Some("Verified: a fresh read shows it."),
            Verification::Contradicted => Some("A fresh read does not show the change."),
            Verification::Inconclusive => Some("A fresh read could not tell."),
            Verification::NotAttempted => {
                matches!(outcome.receipt, Receipt::Accepted { .. }).then_some("Not verified.")
            }
        };
        Self { tone, receipt, reason, message, verification }
    }
}

fn headline(outcome: &Outcome) -> (Tone, &'static str) {
    match (&outcome.receipt, outcome.verification) {
        (Receipt::Accepted { .. }, _) if outcome.is_contradicted() => {
            (Tone::Bad, "Accepted but contradicted")
        }
        (Receipt::Accepted { .. }, Verification::Inconclusive) => {
            (Tone::Unsure, "Accepted but unverified")
        }
        (Receipt::Accepted { .. }, _) => (Tone::Good, "Accepted"),
        (Receipt::Refused { .. }, _) if outcome.rate_limited => {
            (Tone::Unsure, "Refused by a rate limit")
        }
        (Receipt::Unknown { .. }, _) if outcome.in_flight => (Tone::Busy, "Being sent"),
        (Receipt::Refused { .. }, _) => (Tone::Bad, "Refused"),
        (Receipt::Unknown { .. }, _) => (Tone::Unsure, "Outcome unknown"),
        (Receipt::NotSent { reason }, _) => match reason {
            NotSent::Waiting => (Tone::Quiet, "Waiting"),
            NotSent::AlreadySo => (Tone::Quiet, "Already so"),
            reason if reason.is_left_out() => (Tone::Quiet, "Left out"),
            reason if reason.is_of_the_card() => (Tone::Quiet, "Not sent"),
            _ => (Tone::Unsure, "Not sent"),
        },
    }
}

pub(super) fn tally<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> String {
    let mut counts = IndexMap::<_, usize>::new();
    for outcome in outcomes {
        *counts.entry(headline(outcome).1).or_default() += 1;
    }
    counts.sort_by(|_, one, _, other| other.cmp(one));
    let parts = counts.iter().map(|(what, count)| format!("{count} {}", what.to_lowercase()));
    format!("{}.", parts.collect::<Vec<_>>().join(", "))
}

fn is_unknown(outcome: &Outcome) -> bool {
    matches!(outcome.receipt, Receipt::Unknown { .. })
}

fn advice(card: &Card) -> Option<&'static str> {
    match card.status {
        CardStatus::Running => Some("Closing this page stops nothing."),
        _ if is_approvers(card) => None,
        _ if card.records.iter().any(is_unknown) && !card.repeatable => Some(
            "Where the outcome is unknown, look in the application first: \
             a new card could do it a second time.",
        ),
        CardStatus::Expired => Some("If you still want this, ask your assistant for a new card."),
        CardStatus::Interrupted => {
            Some("The gateway stopped part of the way. What was not sent needs a new card.")
        }
        _ => None,
    }
}

/// Prefers the reasons in the data, since a refusal's own message is written for the assistant.
fn reasons(refusal: &Refusal, account: &Account) -> Vec<Text> {
    let given: Vec<_> =
        ["reason", "message"].into_iter().filter_map(|key| said(refusal, key)).collect();
    if given.is_empty() {
        return vec![account.explain(refusal).as_str().into()];
    }
    let change =
        refusal.data.get("change").map(|it| format!("Change {it} did not pass:").as_str().into());
    change.into_iter().chain(given).collect()
}

fn said(refusal: &Refusal, key: &str) -> Option<Text> {
    refusal.data.get(key).and_then(Value::as_str).map(Text::from)
}
