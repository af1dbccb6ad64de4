use serde::{Deserialize, Serialize};

/// A card's status. It only ever moves forward:
///
/// ```text
/// awaiting_confirmation ─▶ (awaiting_approval) ─┬─▶ running ─┬─▶ finished
///                                               │            └─▶ interrupted
///                                               └─▶ rejected, withdrawn, expired or refused
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CardStatus {
    /// Its person has not answered.
    AwaitingConfirmation,
    /// Its person has confirmed it, and someone else must approve it.
    AwaitingApproval,
    /// It was confirmed, and its requests are being sent.
    Running,
    /// Every record has its receipt. This does not say that any succeeded.
    Finished,
    /// The gateway that ran it stopped part of the way. It is never resumed.
    Interrupted,
    /// Its person, or an approver, said no.
    Rejected,
    /// Its assistant took it back before it ran.
    Withdrawn,
    /// Its lifetime passed without an answer.
    Expired,
    /// It was confirmed, but failed the re-check before sending. Nothing was sent.
    Refused,
}

impl CardStatus {
    /// The name in replies and in the store.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::AwaitingConfirmation => "awaiting_confirmation",
            Self::AwaitingApproval => "awaiting_approval",
            Self::Running => "running",
            Self::Finished => "finished",
            Self::Interrupted => "interrupted",
            Self::Rejected => "rejected",
            Self::Withdrawn => "withdrawn",
            Self::Expired => "expired",
            Self::Refused => "refused",
        }
    }

    /// Whether the card waits for its person, or for an approver.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::AwaitingConfirmation | Self::AwaitingApproval)
    }

    /// Whether the card was confirmed and passed its checks, so that it may have sent something.
    pub fn has_run(self) -> bool {
        matches!(self, Self::Running | Self::Finished | Self::Interrupted)
    }

    /// Whether nothing more will happen to the card.
    pub fn is_final(self) -> bool {
        !self.is_pending() && self != Self::Running
    }
}
