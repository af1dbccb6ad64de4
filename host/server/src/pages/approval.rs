//! What a card needs besides its person's confirmation, and who has answered it.

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::card::{Approval, ApproverAnswer, CardStatus};
use countersign_engine::Card;
use jiff::Timestamp;

use super::words::{Moment, Text};

#[derive(Template)]
#[template(path = "approval.html")]
pub(super) struct Approvals {
    /// Whether the card has yet to be confirmed.
    is_ahead: bool,
    is_pending: bool,
    /// The roles that are still needed.
    roles: Vec<Text>,
    needs_passkey: bool,
    reasons: Vec<Text>,
    /// The roles for which nobody was found.
    unfilled: Vec<Text>,
    /// The card's person and when they confirmed, for an approver.
    asked: Option<(Text, Moment)>,
    answers: Vec<Answer>,
}

impl HtmlSafe for Approvals {}

struct Answer {
    verb: &'static str,
    name: Text,
    roles: Vec<Text>,
    at: Moment,
}

impl Approvals {
    pub(super) fn new(approval: &Approval, status: CardStatus, now: Timestamp) -> Self {
        let texts = |all: &[String]| all.iter().map(|it| it.as_str().into()).collect();
        let past = |at: Timestamp| Moment::new(at.min(now), now);
        let answer = |verb, it: &ApproverAnswer| Answer {
            verb,
            name: it.name.as_str().into(),
            roles: texts(&it.roles),
            at: past(it.at),
        };
        let approved = approval.approved_by.iter().map(|it| answer("Approved", it));
        let is_ahead = status == CardStatus::AwaitingConfirmation;
        let asker = approval.requested_by.as_deref().map(Text::from);
        Self {
            is_ahead,
            is_pending: status.is_pending(),
            roles: texts(if is_ahead { &approval.roles } else { &approval.waiting_for }),
            needs_passkey: approval.passkey && status.is_pending(),
            reasons: approval
                .reasons
                .iter()
                .filter(|_| status.is_pending())
                .map(Text::from)
                .collect(),
            unfilled: texts(if asker.is_none() { &approval.no_approver_for } else { &[] }),
            asked: asker.zip(approval.confirmed_at.map(past)),
            answers: approved
                .chain(approval.rejected_by.iter().map(|it| answer("Rejected", it)))
                .collect(),
        }
    }
}

/// The name of `card`'s person, if it is being shown to an approver.
pub(super) fn asker_of(card: &Card) -> Option<Text> {
    card.approval.as_ref()?.requested_by.as_deref().map(Text::from)
}

pub(super) fn is_approvers(card: &Card) -> bool {
    asker_of(card).is_some()
}

/// Whether `card` waits for the approval of whoever it is being shown to.
pub(super) fn awaits_reader(card: &Card) -> bool {
    card.approval.as_ref().is_some_and(|it| it.waits_for_you)
}
