//! Cards that need a second person.

mod answering;
mod approvers;
pub mod deciding;
mod leaving_out;
mod notices;
mod pages;
mod passkeys;
mod showing;
mod waiting;

use std::ops::Deref;

use countersign_gateway::application::{Facts, Identity};
use countersign_gateway::card::CardStatus;
use countersign_gateway::{Card, Error};
use serde_json::{Value, json};

use crate::desk::credential_of;
use crate::rig::{Folder, Rig, User};
use crate::server::Served;

/// Closing tickets needs finance.
pub const RULE: &str = "[[approvals]]\nprocess = 'close_tickets'\nrole = 'finance'";
const AND_LEGAL: &str = "[[approvals]]\nprocess = 'close_tickets'\nrole = 'legal'";

/// A served desk. Ann asks, and Bob is in finance.
struct Office(Served);

impl Office {
    async fn start() -> Self {
        Self::with("").await
    }

    /// With [`RULE`], and these further `settings`.
    async fn with(settings: &str) -> Self {
        Self::of(Folder::standard().and("standard.toml", RULE).and("standard.toml", settings)).await
    }

    async fn of(folder: Folder) -> Self {
        let office = Self(Served::with(folder).await);
        office.give_roles("bob", &["finance"]);
        office
    }

    fn give_roles(&self, name: &str, roles: &[&str]) {
        self.desk.change_facts(name, |it| it.roles = roles.iter().map(|&it| it.into()).collect());
    }

    async fn hire(&self, name: &str, roles: &[&str]) -> User {
        hire(self, name, roles).await
    }

    /// Ann's card for closing ticket 1, once she has confirmed it.
    async fn waiting(&self) -> Card {
        self.waiting_with(close(&["1"])).await
    }

    async fn waiting_with(&self, proposal: Value) -> Card {
        let card = confirm(&self.ann, &self.ann.propose(proposal).await).await.unwrap();
        assert_eq!((card.status, self.desk.written()), (CardStatus::AwaitingApproval, vec![]));
        card
    }

    /// Has `approver` approve `card`, and gives it as Ann sees it once it is over.
    async fn approved(&self, approver: &User, card: &Card) -> Card {
        approve(approver, card).await.unwrap();
        self.ann.settled(card).await
    }

    async fn status(&self, card: &Card) -> CardStatus {
        self.ann.person.card(&card.id).await.unwrap().status
    }

    async fn change_settings(&self, from: &str, to: &str) {
        self.folder.replace("standard.toml", from, to);
        self.gateway.reload().await.unwrap();
    }

    /// The credential of each write that the desk received.
    fn writers(&self) -> Vec<String> {
        self.desk.asked("execute").into_iter().map(|it| it.credential).collect()
    }
}

impl Deref for Office {
    type Target = Served;

    fn deref(&self) -> &Served {
        &self.0
    }
}

/// Adds a person of Ann's tenant, who has these `roles` and no permission.
pub async fn hire(rig: &Rig, name: &str, roles: &[&str]) -> User {
    let mut facts = Facts::default();
    facts.tenant = Some("acme".into());
    facts.roles.extend(roles.iter().map(|&it| it.into()));
    let identity = Identity::new(format!("id-{name}"), name, facts);
    rig.desk.state().people.insert(credential_of(name), identity);
    User::add(&rig.gateway, name, &credential_of(name)).await
}

fn close(ids: &[&str]) -> Value {
    json!({"process": "close_tickets", "ids": ids})
}

async fn confirm(user: &User, card: &Card) -> Result<Card, Error> {
    user.person.confirm(&card.id, &card.digest.to_string()).await
}

async fn approve(user: &User, card: &Card) -> Result<Card, Error> {
    user.person.approve(&card.id, &card.digest.to_string()).await
}

/// The ids of all that `user` is listed as waiting.
async fn inbox(user: &User) -> Vec<String> {
    user.person.cards().await.unwrap().into_iter().map(|card| card.id).collect()
}
