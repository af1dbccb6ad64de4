//! Approvals where people sign in at a provider, whose claims give their roles.

use countersign_gateway::Card;
use countersign_gateway::card::CardStatus;
use serde_json::{Value, json};

use super::Company;
use crate::approvals::RULE;
use crate::desk::credential_of;
use crate::server::send;

const ROLES: &str = "claims.roles = 'groups'\n[facts]\nroles = 'token'";

/// A company in which only staff close tickets, and Ann's card, which she confirmed in a browser.
async fn waiting() -> (Company, Card) {
    let company = Company::with(ROLES).await;
    let staff_only =
        "[[limits]]\nprocess = 'close_tickets'\nmax_records = 0\nunless_roles = ['staff']";
    company.folder.append("standard.toml", &format!("{RULE}\n{staff_only}"));
    company.gateway.reload().await.unwrap();
    let staff = json!({"groups": ["staff"]});
    let proposal = json!({"process": "close_tickets", "ids": ["1"]});
    let result = company.assistant(staff.clone()).await.call("run_process", proposal).await;
    let ann = company.gateway.person(&company.jwt("host", staff.clone())).await.unwrap();
    let card = ann.card(result.head()["card"].as_str().unwrap()).await.unwrap();
    let (mut browser, _) = company.sign_in(staff).await;
    browser.open("/cards").await;
    browser
        .submit(&format!("/cards/{}/confirm", card.id), &[("digest", &card.digest.to_string())])
        .await;
    assert_eq!(ann.card(&card.id).await.unwrap().status, CardStatus::AwaitingApproval);
    company.clock.advance(20 * 60 * 60);
    (company, card)
}

async fn approve(company: &Company, card: &Card, groups: &[&str]) -> (u16, Value) {
    let token = company.jwt("host", json!({"sub": "2", "groups": groups}));
    let request = company.post(&format!("/v1/cards/{}/approve", card.id)).bearer_auth(token);
    let reply = send(request.json(&json!({"digest": card.digest}))).await;
    (reply.status, reply.json()["status"].clone())
}

#[tokio::test]
async fn a_card_is_approved_by_a_claimed_role_long_after_its_persons_sign_in() {
    let (company, card) = waiting().await;
    assert_eq!(approve(&company, &card, &["staff"]).await.0, 404);

    assert_eq!(approve(&company, &card, &["finance"]).await.0, 200);

    company.gateway.shutdown().await;
    let writers = Vec::from_iter(company.desk.asked("execute").into_iter().map(|it| it.credential));
    assert_eq!(writers, [credential_of("ann")]);
}

#[tokio::test]
async fn the_claims_of_a_later_sign_in_replace_those_of_the_confirmation() {
    let (company, card) = waiting().await;
    company.sign_in(json!({"groups": ["alumni"]})).await;

    assert_eq!(approve(&company, &card, &["finance"]).await, (200, json!("refused")));
    assert!(company.desk.written().is_empty());
}
