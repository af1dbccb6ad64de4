//! Races between an approval and all else that can end a card's wait.

use countersign_gateway::card::CardStatus;
use futures_util::future::join_all;
use proptest::sample::Index;
use serde_json::json;

use super::model::JUNIOR;
use super::{Answer, World, at_rest};

/// What happens at the same time as an approval, on the other gateway.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rival {
    Approval,
    ApproversRejection,
    PersonsRejection,
    Withdrawal,
    Expiry,
}

impl Rival {
    pub const ALL: [Self; 5] = [
        Self::Approval,
        Self::ApproversRejection,
        Self::PersonsRejection,
        Self::Withdrawal,
        Self::Expiry,
    ];

    /// The status that it gives a card if it comes first.
    fn closes_as(self) -> Option<CardStatus> {
        match self {
            Self::Approval => None,
            Self::ApproversRejection | Self::PersonsRejection => Some(CardStatus::Rejected),
            Self::Withdrawal => Some(CardStatus::Withdrawn),
            Self::Expiry => Some(CardStatus::Expired),
        }
    }
}

impl World {
    pub(super) async fn approve(&mut self, gateway: usize, which: Index, rivals: &[Rival]) {
        let pending = Vec::from_iter(self.model.pending(JUNIOR));
        let Some(&place) = (!pending.is_empty()).then(|| which.get(&pending)) else { return };
        self.answer(gateway, place, Answer::Confirm).await;
        if self.model.cards[place].status != CardStatus::AwaitingApproval {
            return;
        }
        let card = self.cards[place].clone();
        let (id, digest) = (card.id.as_str(), &card.digest.to_string());
        let [here, there] = [gateway, 1 - gateway].map(|it| self.user(it, 1 - JUNIOR).person);
        if self.model.is_down {
            return assert!(here.approve(id, digest).await.is_err());
        }
        // One second before the end, so that no lease runs out with the card's lifetime.
        let is_expiring = rivals.contains(&Rival::Expiry);
        if is_expiring {
            self.wait(self.model.time_left(place) - 1);
        }
        let (asker, clock) = (&self.user(1 - gateway, JUNIOR), &self.rig.clock);
        let (there, lead) = (&there, which.index(4) * 8);
        let others = rivals.iter().map(|rival| async move {
            // Without a head start, the approval would lose every time.
            for _ in 0..lead {
                asker.person.card(id).await.unwrap();
            }
            match rival {
                Rival::Approval => drop(there.approve(id, digest).await.unwrap()),
                Rival::ApproversRejection => drop(there.reject(id).await.unwrap()),
                Rival::PersonsRejection => drop(asker.person.reject(id).await.unwrap()),
                Rival::Withdrawal => drop(asker.call("withdraw_card", json!({"card": id})).await),
                Rival::Expiry => clock.advance(1),
            }
        });
        tokio::join!(here.approve(id, digest), join_all(others)).0.unwrap();

        let status = at_rest(asker, &card).await;
        if rivals.iter().any(|it| it.closes_as() == Some(status)) {
            self.model.close(place, status);
        } else {
            let due = self.model.approve(place);
            self.model.finish(place, &due);
        }
        self.model.wait(is_expiring.into());
    }
}
