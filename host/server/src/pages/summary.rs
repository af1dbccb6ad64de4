//! How a card is summed up, on its own page, in its action record and in the list of past ones.

use countersign_core::card::{CardStatus, Conclusion, Outcome, Receipt};

/// The few words in which every page sums a card up.
pub(super) fn title<'a>(
    status: CardStatus,
    conclusion: Option<Conclusion>,
    outcomes: impl IntoIterator<Item = &'a Outcome>,
) -> (Tone, &'static str) {
    let outcomes = Vec::from_iter(outcomes);
    let may_have_run = outcomes.iter().any(|it| matches!(it.receipt, Receipt::Unknown { .. }));
    match (status, conclusion) {
        (_, Some(Conclusion::Accepted)) if outcomes.iter().any(|it| it.changed_since) => {
            (Tone::Quiet, "Verified then; changed since")
        }
        (_, Some(Conclusion::Accepted)) => (Tone::Good, "Finished"),
        (_, Some(Conclusion::AlreadySo)) => (Tone::Quiet, "Nothing to change"),
        (_, Some(Conclusion::Refused)) => (Tone::Bad, "Refused by the application"),
        (_, Some(Conclusion::NotSent)) => (Tone::Bad, "Nothing was sent"),
        (_, Some(Conclusion::Halted)) => (Tone::Busy, "Paused"),
        (_, Some(Conclusion::Working)) => (Tone::Busy, "Still working"),
        (_, Some(Conclusion::JobOnHold)) => (Tone::Busy, "On hold"),
        (_, Some(Conclusion::Job)) => (Tone::Quiet, "Job created"),
        (_, Some(Conclusion::Stopped)) => (Tone::Bad, "Stopped"),
        (_, Some(_)) => (Tone::Unsure, "Finished, with problems"),
        (CardStatus::AwaitingConfirmation, _) => (Tone::Busy, "Waiting"),
        (CardStatus::Running, _) => (Tone::Busy, "Running"),
        (CardStatus::Rejected, _) => (Tone::Quiet, "Rejected"),
        (CardStatus::Withdrawn, _) => (Tone::Quiet, "Withdrawn"),
        // The store was restored from a backup in which the card was pending.
        (CardStatus::Expired, _) if may_have_run => (Tone::Unsure, "Expired"),
        (CardStatus::Expired, _) => (Tone::Quiet, "Expired"),
        (CardStatus::Refused, _) => (Tone::Bad, "Refused at the final check"),
        _ => (Tone::Unsure, "Interrupted"),
    }
}

/// Text that replaces the receipts when they describe one step of a run, and not its result.
pub(super) fn run_in_words(conclusion: Option<Conclusion>) -> Option<&'static str> {
    Some(match conclusion? {
        Conclusion::Halted => "The run is not over: it waits at a screen for another card.",
        Conclusion::Working => "The run is not over: the application is still working.",
        Conclusion::JobOnHold => "The job waits for you to start it.",
        Conclusion::Job => "The application has it in hand.",
        Conclusion::Stopped => "The run cannot go on. Its steps so far are not undone.",
        _ => return None,
    })
}

/// A status colour and icon. The text always conveys the same meaning without them.
#[derive(Clone, Copy)]
pub(super) enum Tone {
    Good,
    Bad,
    Unsure,
    Quiet,
    Busy,
}

impl Tone {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Unsure => "unsure",
            Self::Quiet => "quiet",
            Self::Busy => "busy",
        }
    }
}
