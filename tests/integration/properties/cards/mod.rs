//! Any history of proposals, approvals, races, stalls and restarts, on two gateways with one store.
//!
//! After each event, every card's status and all that the application received match the [`Model`].

mod approving;
mod model;

use std::cell::RefCell;
use std::collections::BTreeSet;

use countersign_gateway::card::CardStatus;
use countersign_gateway::{Card, Code, Error, Gateway};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use serde_json::json;
use tokio::sync::Semaphore;

use self::approving::Rival;
use self::model::{APPROVAL_LIFETIME, JUNIOR, LEASE, LIFETIME, MAX_PENDING, Model};
use super::{for_any, runtime};
use crate::desk::credential_of;
use crate::rig::{Folder, Rig, User, eventually};

const PEOPLE: [&str; 2] = ["ann", "bob"];

#[derive(Clone, Debug)]
enum Event {
    Propose {
        person: usize,
        tickets: Vec<u32>,
    },
    /// To any card, or else to one that is pending if there is one.
    Answer {
        card: Index,
        any_card: bool,
        answer: Answer,
    },
    /// Takes a card of the junior's as far as its approver, whose approval races these rivals.
    Approve {
        card: Index,
        rivals: Vec<Rival>,
    },
    ChangeBehindItsBack {
        ticket: u32,
        state: &'static str,
    },
    Wait(u64),
    ApplicationIsDown(bool),
    Restart,
}

#[derive(Clone, Copy, Debug)]
enum Answer {
    Confirm,
    Reject,
    /// Both gateways get a confirmation and a rejection at once.
    Race,
    /// A confirmation, whose first write goes unanswered for so many seconds.
    Stall(u64),
    WrongDigest,
    WrongPerson,
}

fn event() -> impl Strategy<Value = Event> {
    let answer = prop_oneof![
        3 => Just(Answer::Confirm),
        3 => select(&[LEASE - 1, LEASE][..]).prop_map(Answer::Stall),
        2 => Just(Answer::Race),
        3 => select(&[Answer::Reject, Answer::WrongDigest, Answer::WrongPerson][..]),
    ];
    prop_oneof![
            12 => (select(&[0, 0, 0, 1, 1][..]), subsequence(&[1, 2, 3, 4][..], 1..=3))
                .prop_map(|(person, tickets)| Event::Propose { person, tickets }),
            10 => (any::<Index>(), prop::bool::weighted(0.3), answer)
                .prop_map(|(card, any_card, answer)| Event::Answer { card, any_card, answer }),
            8 => (any::<Index>(), subsequence(&Rival::ALL[..], 0..=3)).prop_map(|(card, rivals)| Event::Approve { card, rivals }),
    4 => (1..=4_u32, select(&["open", "open", "escalated"][..]))
                .prop_map(|(ticket, state)| Event::ChangeBehindItsBack { ticket, state }),
            2 => select(&[1, LIFETIME / 2, LIFETIME - 1, LIFETIME][..]).prop_map(Event::Wait),
            2 => prop::bool::weighted(0.2).prop_map(Event::ApplicationIsDown),
            1 => Just(Event::Restart),
        ]
}

#[test]
fn any_history_leaves_each_card_and_the_application_as_the_model_says() {
    let (runtime, reached) = (runtime(), RefCell::new(BTreeSet::new()));
    for_any(16, prop::collection::vec((0..2_usize, event()), 1..48), |history| {
        runtime.block_on(async {
            let mut world = World::start().await;
            for (gateway, event) in history {
                world.take(gateway, event).await;
                world.assert_agrees(1 - gateway).await;
            }
            world.stop().await;
            assert_eq!(world.writes(), world.model.writes);
            reached.borrow_mut().extend(world.model.cards.iter().map(|it| it.status.as_str()));
        });
    });
    let ends = BTreeSet::from([
        "awaiting_approval",
        "expired",
        "finished",
        "interrupted",
        "refused",
        "rejected",
        "withdrawn",
    ]);
    assert!(reached.borrow().is_superset(&ends), "the histories reached only {reached:?}");
}

struct World {
    rig: Rig,
    gateways: Vec<(Gateway, [User; 2])>,
    /// In the model's order.
    cards: Vec<Card>,
    model: Model,
}

impl World {
    async fn start() -> Self {
        let limits = format!(
            "[limits]\npending_cards = {MAX_PENDING}\napproval_seconds = {APPROVAL_LIFETIME}"
        );
        let rule = format!("{}\nunless_roles = ['finance']", crate::approvals::RULE);
        let folder =
            Folder::standard().and("countersign.toml", &limits).and("standard.toml", &rule);
        let rig = Rig::with(folder).await;
        rig.desk.change_facts(PEOPLE[1 - JUNIOR], |it| it.roles = ["finance".into()].into());
        let first = (rig.gateway.clone(), [rig.ann.clone(), rig.bob.clone()]);
        let gateways = vec![first, Self::replica(&rig).await];
        Self { rig, gateways, cards: Vec::new(), model: Model::default() }
    }

    async fn replica(rig: &Rig) -> (Gateway, [User; 2]) {
        let gateway = rig.replica().await.unwrap();
        let users = [rig.ann.on(&gateway).await, rig.bob.on(&gateway).await];
        (gateway, users)
    }

    fn user(&self, gateway: usize, person: usize) -> User {
        self.gateways[gateway].1[person].clone()
    }

    async fn take(&mut self, gateway: usize, event: Event) {
        match event {
            Event::Propose { person, tickets } => self.propose(gateway, person, &tickets).await,
            Event::Answer { card, any_card, answer } => {
                let pending = Vec::from_iter((0..2).flat_map(|it| self.model.pending(it)));
                if !any_card && !pending.is_empty() {
                    self.answer(gateway, *card.get(&pending), answer).await;
                } else if !self.cards.is_empty() {
                    self.answer(gateway, card.index(self.cards.len()), answer).await;
                }
            }
            Event::Approve { card, rivals } => self.approve(gateway, card, &rivals).await,
            Event::ChangeBehindItsBack { ticket, state } => {
                self.rig.desk.set(ticket, "state", json!(state));
                self.model.set_state(ticket, state);
            }
            Event::Wait(seconds) => self.wait(seconds),
            Event::ApplicationIsDown(is_down) => {
                (self.rig.desk.state().down, self.model.is_down) = (is_down, is_down);
            }
            Event::Restart => self.restart(gateway).await,
        }
    }

    async fn propose(&mut self, gateway: usize, person: usize, tickets: &[u32]) {
        let user = self.user(gateway, person);
        let ids = Vec::from_iter(tickets.iter().map(u32::to_string));
        let close = json!({"process": "close_tickets", "ids": ids});
        match self.model.propose(person, tickets) {
            Some(card) if card < self.cards.len() => {
                assert_eq!(user.propose(close).await.id, self.cards[card].id);
            }
            Some(_) => self.cards.push(user.propose(close).await),
            None => {
                let is_down = self.model.is_down;
                let code = if is_down { Code::ApplicationUnavailable } else { Code::TooManyCards };
                assert_eq!(user.call("run_process", close).await.code(), Some(code));
            }
        }
    }

    async fn answer(&mut self, gateway: usize, place: usize, answer: Answer) {
        let (card, person) = (self.cards[place].clone(), self.model.cards[place].person);
        let (id, digest) = (card.id.as_str(), &card.digest.to_string());
        let [here, there] = [gateway, 1 - gateway].map(|it| self.user(it, person));
        let is_pending = self.model.cards[place].status == CardStatus::AwaitingConfirmation;
        match answer {
            Answer::Confirm | Answer::Race | Answer::Stall(_)
                if is_pending && self.model.is_down =>
            {
                assert!(matches!(here.person.confirm(id, digest).await, Err(Error::Refused(_))));
                self.run_through(place);
            }
            Answer::Confirm => {
                here.person.confirm(id, digest).await.unwrap();
                at_rest(&here, &card).await;
                self.run_through(place);
            }
            Answer::Reject => {
                here.person.reject(id).await.unwrap();
                self.model.close(place, CardStatus::Rejected);
            }
            Answer::Race => {
                // Without a head start for the others, the rejection would win every time.
                let late = async {
                    for _ in 0..place % 3 * 4 {
                        there.person.card(id).await?;
                    }
                    there.person.reject(id).await
                };
                let confirmations = [&here, &there].map(|it| it.person.confirm(id, digest));
                tokio::try_join!(futures_util::future::try_join_all(confirmations), late).unwrap();
                match here.settled(&card).await.status {
                    CardStatus::Rejected => self.model.close(place, CardStatus::Rejected),
                    _ => self.run_through(place),
                }
            }
            Answer::Stall(seconds) => self.stall(gateway, place, seconds).await,
            Answer::WrongDigest => {
                let other = countersign_gateway::Digest::of(id).to_string();
                assert!(matches!(here.person.confirm(id, &other).await, Err(Error::WrongDigest)));
            }
            Answer::WrongPerson => {
                let stranger = self.user(gateway, 1 - person).person;
                assert!(matches!(stranger.confirm(id, digest).await, Err(Error::NotFound)));
                if person != JUNIOR || is_pending {
                    assert!(matches!(stranger.reject(id).await, Err(Error::NotFound)));
                    assert!(matches!(stranger.approve(id, digest).await, Err(Error::NotFound)));
                }
            }
        }
    }

    fn run_through(&mut self, place: usize) {
        let due = self.model.confirm(place);
        self.model.finish(place, &due);
    }

    async fn stall(&mut self, gateway: usize, place: usize, seconds: u64) {
        let (card, person) = (self.cards[place].clone(), self.model.cards[place].person);
        let (id, digest) = (card.id.as_str(), &card.digest.to_string());
        let [here, there] = [gateway, 1 - gateway].map(|it| self.user(it, person));
        let due = self.model.confirm(place);
        let Some((&first, rest)) = due.split_first() else {
            here.person.confirm(id, digest).await.unwrap();
            at_rest(&here, &card).await;
            return self.model.finish(place, &[]);
        };

        self.rig.desk.hold_writes();
        here.person.confirm(id, digest).await.unwrap();
        self.model.write(place, first);
        eventually(async || (self.writes().len() >= self.model.writes.len()).then_some(())).await;
        self.assert_agrees(1 - gateway).await;

        // No answer has any effect while it runs, nor once it is taken for dead.
        self.wait(seconds);
        there.person.confirm(id, digest).await.unwrap();
        there.person.reject(id).await.unwrap();
        self.assert_agrees(1 - gateway).await;

        // A gateway stops only when its runs have ended.
        self.rig.desk.writes.add_permits(Semaphore::MAX_PERMITS);
        self.restart(gateway).await;
        self.model.finish(place, rest);
    }

    fn wait(&mut self, seconds: u64) {
        self.rig.clock.advance(seconds);
        self.model.wait(seconds);
    }

    async fn restart(&mut self, gateway: usize) {
        self.gateways[gateway].0.shutdown().await;
        self.gateways[gateway] = Self::replica(&self.rig).await;
    }

    async fn stop(&self) {
        for (gateway, _) in &self.gateways {
            gateway.shutdown().await;
        }
    }

    fn writes(&self) -> Vec<(usize, u32)> {
        let writes = self.rig.desk.asked("execute").into_iter().map(|write| {
            let person = PEOPLE.iter().position(|name| credential_of(name) == write.credential);
            (person.unwrap(), write.detail["ticket"].as_u64().unwrap() as u32)
        });
        writes.collect()
    }

    async fn assert_agrees(&self, gateway: usize) {
        assert_eq!(self.writes(), self.model.writes);
        for (card, expected) in self.cards.iter().zip(&self.model.cards) {
            let now = self.user(gateway, expected.person).person.card(&card.id).await.unwrap();
            assert_eq!((now.status, now.digest), (expected.status, card.digest));
        }
        for person in 0..PEOPLE.len() {
            let listed = self.user(gateway, person).person.cards().await.unwrap();
            // The approver is asked about afresh, so has no list of approvals in an outage.
            let approves = |card: &usize| {
                person != JUNIOR
                    && !self.model.is_down
                    && self.model.cards[*card].status == CardStatus::AwaitingApproval
            };
            let pending =
                self.model.pending(person).chain(self.model.pending(JUNIOR).filter(approves));
            let pending = pending.map(|card| &self.cards[card].id);
            assert_eq!(BTreeSet::from_iter(listed.iter().map(|it| &it.id)), pending.collect());
        }
    }
}

/// The status of `card` once it is not running.
async fn at_rest(user: &User, card: &Card) -> CardStatus {
    let status = async || user.person.card(&card.id).await.unwrap().status;
    eventually(async || Some(status().await).filter(|it| *it != CardStatus::Running)).await
}
