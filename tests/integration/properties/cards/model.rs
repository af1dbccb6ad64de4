//! What the manual says becomes of cards that close tickets, with no gateway behind it.

use std::collections::BTreeMap;

use countersign_gateway::card::CardStatus::{self, *};

pub const LIFETIME: u64 = 900;
pub const APPROVAL_LIFETIME: u64 = 1000;
/// This person's cards need approval.
pub const JUNIOR: usize = 1;
pub const LEASE: u64 = 30;
pub const MAX_PENDING: usize = 3;

#[derive(Default)]
pub struct Model {
    now: u64,
    /// Each ticket's state, where that is not `open`.
    states: BTreeMap<u32, &'static str>,
    pub is_down: bool,
    pub cards: Vec<Card>,
    /// The person and the ticket of each write that the application has received.
    pub writes: Vec<(usize, u32)>,
}

pub struct Card {
    pub person: usize,
    pub status: CardStatus,
    /// Its tickets, each with the state that it had.
    pins: Vec<(u32, &'static str)>,
    expires: u64,
}

impl Model {
    pub fn state(&self, ticket: u32) -> &'static str {
        self.states.get(&ticket).unwrap_or(&"open")
    }

    pub fn set_state(&mut self, ticket: u32, state: &'static str) {
        self.states.insert(ticket, state);
    }

    pub fn pending(&self, person: usize) -> impl Iterator<Item = usize> {
        let is_pending = move |it: &Card| {
            it.person == person && matches!(it.status, AwaitingConfirmation | AwaitingApproval)
        };
        (0..self.cards.len()).filter(move |&card| is_pending(&self.cards[card]))
    }

    /// The card that a proposal gives, if it gives any.
    pub fn propose(&mut self, person: usize, tickets: &[u32]) -> Option<usize> {
        let pins: Vec<_> = tickets.iter().map(|&ticket| (ticket, self.state(ticket))).collect();
        let same = self.pending(person).find(|&card| self.cards[card].pins == pins);
        if self.is_down {
            None
        } else if same.is_some() || self.pending(person).count() == MAX_PENDING {
            same
        } else {
            let expires = self.now + LIFETIME;
            self.cards.push(Card { person, status: AwaitingConfirmation, pins, expires });
            Some(self.cards.len() - 1)
        }
    }

    /// Rejects or withdraws `card`.
    pub fn close(&mut self, card: usize, status: CardStatus) {
        if matches!(self.cards[card].status, AwaitingConfirmation | AwaitingApproval) {
            self.cards[card].status = status;
        }
    }

    /// Confirms `card`, and gives the tickets that its run is to write.
    pub fn confirm(&mut self, card: usize) -> Vec<u32> {
        self.answer(card, AwaitingConfirmation)
    }

    /// Likewise, for its approver.
    pub fn approve(&mut self, card: usize) -> Vec<u32> {
        self.answer(card, AwaitingApproval)
    }

    fn answer(&mut self, card: usize, awaited: CardStatus) -> Vec<u32> {
        let Card { status, pins, person, .. } = &self.cards[card];
        if *status != awaited || self.is_down {
            return Vec::new();
        }
        if pins.iter().any(|&(ticket, was)| self.state(ticket) != was) {
            self.cards[card].status = Refused;
            return Vec::new();
        }
        if *person == JUNIOR && awaited == AwaitingConfirmation {
            let card = &mut self.cards[card];
            (card.status, card.expires) = (AwaitingApproval, self.now + APPROVAL_LIFETIME);
            return Vec::new();
        }
        let due = pins.iter().filter(|(_, was)| *was != "closed").map(|&(it, _)| it).collect();
        self.cards[card].status = Running;
        due
    }

    pub fn write(&mut self, card: usize, ticket: u32) {
        self.writes.push((self.cards[card].person, ticket));
        self.set_state(ticket, "closed");
    }

    /// Lets the run of `card` write these `tickets` and end, if it is running.
    pub fn finish(&mut self, card: usize, tickets: &[u32]) {
        if self.cards[card].status == Running {
            tickets.iter().for_each(|&ticket| self.write(card, ticket));
            self.cards[card].status = Finished;
        }
    }

    /// The seconds for which the pending `card` still waits.
    pub fn time_left(&self, card: usize) -> u64 {
        self.cards[card].expires - self.now
    }

    /// Lets time pass, in which no run is heard of.
    pub fn wait(&mut self, seconds: u64) {
        self.now += seconds;
        for card in &mut self.cards {
            match card.status {
                AwaitingConfirmation | AwaitingApproval if self.now >= card.expires => {
                    card.status = Expired
                }
                Running if seconds >= LEASE => card.status = Interrupted,
                _ => {}
            }
        }
    }
}
