//! Removing a person, letting them back in, replacing their tokens, and changing their provider.

use std::time::Duration;

use countersign_gateway::card::CardStatus;
use countersign_gateway::{Code, Error, StateError};
use rstest::rstest;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::provider::Provider;
use super::{ANN, Company, read};
use crate::desk::credential_of;
use crate::rig::{Folder, Rig, User, eventually};

const BUDGET: &str = r#"
[budgets.closed]
counts = "records"
process = "close_tickets"
limit = 3
window = "24h"
"#;

#[tokio::test]
async fn a_removed_persons_tokens_jwts_and_sign_ins_stop_at_once_on_every_replica() {
    let company = Company::start().await;
    let (card, host) = (company.card().await, company.jwt("host", json!({})));
    let (by_jwt, (mut browser, _)) =
        (company.assistant(json!({})).await, company.sign_in(json!({})).await);
    assert_eq!((read(&by_jwt).await, browser.is_signed_in().await), (None, true));

    let removed = company.operator().await.remove_person("ann").await.unwrap();

    assert_eq!(removed, (ANN.into(), 1));
    for assistant in [&by_jwt, &company.ann.assistant] {
        assert_eq!(read(assistant).await, Some(Code::Unauthenticated));
    }
    for token in [&host, &company.ann.person_token] {
        assert_eq!(company.confirm_with(token, &card).await.status, 401);
    }
    company.clock.advance(5);
    assert_eq!(company.tools_status(&company.jwt("assistants", json!({}))).await, 401);
    assert!(company.sign_in(json!({})).await.1.text.contains("You have been removed"));
    assert!(!browser.is_signed_in().await);
    assert_eq!((read(&company.bob.assistant).await, company.desk.written()), (None, vec![]));
}

#[tokio::test]
async fn a_restored_person_starts_with_no_token_and_no_credential() {
    let company = Company::start().await;
    let operator = company.operator().await;
    operator.remove_person(ANN).await.unwrap();
    company.clock.advance(5);
    let meanwhile = company.jwt("assistants", json!({}));

    operator.restore_person(ANN).await.unwrap();
    company.clock.advance(1);

    assert_eq!(company.tools_status(&meanwhile).await, 401);
    assert_eq!(read(&company.assistant(json!({})).await).await, Some(Code::NotConnected));
    assert!(company.sign_in(json!({})).await.0.is_signed_in().await);
    assert!(matches!(operator.restore_person(ANN).await, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn removal_closes_pending_cards_stops_running_ones_and_frees_their_budget() {
    let rig = Rig::with(Folder::standard().and("countersign.toml", BUDGET)).await;
    let close = |ids: Value| json!({"process": "close_tickets", "ids": ids});
    let running = rig.ann.propose(close(json!(["1", "2"]))).await;
    let pending = rig.ann.propose(close(json!(["3"]))).await;
    rig.desk.hold_writes();
    rig.ann.person.confirm(&running.id, &running.digest.to_string()).await.unwrap();
    eventually(async || rig.desk.written().pop()).await;

    assert_eq!(rig.operator().await.remove_person("ann").await.unwrap().1, 2);
    rig.desk.writes.add_permits(2);
    rig.gateway.shutdown().await;

    assert_eq!(rig.desk.written_ids(), [1]);
    let ann = User::add(&rig.replica().await.unwrap(), "ann", &credential_of("ann")).await;
    assert_eq!(ann.confirm(&pending).await.status, CardStatus::Expired);
    assert_eq!(ann.settled(&running).await.status, CardStatus::Interrupted);
    ann.propose(close(json!(["2", "3"]))).await;
    assert_eq!(ann.call("run_process", close(json!(["4"]))).await.code(), Some(Code::BudgetSpent));
}

#[tokio::test]
async fn rotation_ends_all_that_a_person_held_and_keeps_each_profile() {
    let company = Company::start().await;
    let card = company.card().await;
    company.gateway.issue_token("ann", "looker", "investigation").await.unwrap();
    let (mut browser, _) = company.sign_in(json!({})).await;
    let undated = company.jwt("assistants", json!({"iat": null}));
    let old = [company.jwt("assistants", json!({})), undated, company.ann.assistant_token.clone()];
    let operator = company.operator().await;

    let rotated = operator.rotate_person("ann").await.unwrap();
    company.clock.advance(1);

    for token in old {
        assert_eq!(company.tools_status(&token).await, 401);
    }
    assert!(!browser.is_signed_in().await);
    assert_eq!(company.confirm_with(&company.ann.person_token, &card).await.status, 401);
    assert_eq!(read(&company.assistant(json!({})).await).await, None);
    for ((label, token), may_propose) in rotated.assistants.iter().zip([true, false]) {
        let assistant = company.gateway.assistant(token.expose_secret()).await.unwrap();
        let tools = assistant.tools().await.unwrap();
        assert_eq!(tools.iter().any(|tool| tool.name == "run_process"), may_propose, "{label}");
    }
    assert_eq!(rotated.assistants.len(), 2);
    assert_eq!(
        company.confirm_with(rotated.person.unwrap().expose_secret(), &card).await.status,
        200
    );
}

#[tokio::test]
async fn a_request_that_holds_back_its_body_does_not_outlast_its_token() {
    let company = Company::start().await;
    let mut link = TcpStream::connect(company.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST /v1/tools/list_tickets HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Content-Length: 2\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n",
        company.ann.assistant_token
    );
    link.write_all(head.as_bytes()).await.unwrap();
    let mut admitted = [0; 12];
    link.read_exact(&mut admitted).await.unwrap();
    assert_eq!(&admitted, b"HTTP/1.1 100");

    company.operator().await.remove_person("ann").await.unwrap();
    tokio::time::sleep(Duration::from_millis(250)).await;
    link.write_all(b"{}").await.unwrap();

    let mut reply = String::new();
    link.read_to_string(&mut reply).await.unwrap();
    assert!(reply.contains("unauthenticated") && !company.desk.was_touched(), "{reply}");
}

#[rstest]
#[tokio::test]
async fn another_issuer_or_person_claim_takes_a_command(
    #[values(false, true)] is_the_issuer: bool,
    #[values(false, true)] keep_credentials: bool,
) {
    let (company, other) = (Company::start().await, Provider::start().await);
    let (card, (mut browser, _)) = (company.card().await, company.sign_in(json!({})).await);
    let [former, new] = [&company.provider, &other].map(|it| it.books().url.clone());
    let mut claims = json!({"employee": ANN});
    if is_the_issuer {
        company.folder.replace("countersign.toml", &former, &new);
        claims["iss"] = new.into();
    } else {
        company.folder.replace("countersign.toml", r#"= "sub""#, r#"= "employee""#);
    }
    let refused = company.replica().await.unwrap_err();
    assert!(matches!(refused, Error::State(StateError::OtherSignIn { .. })), "{refused}");

    company.operator().await.rebind_sign_in(keep_credentials).await.unwrap();

    let jwt = company.jwt("assistants", claims);
    let assistant = company.replica().await.unwrap().assistant(&jwt).await.unwrap();
    assert_eq!(read(&assistant).await, (!keep_credentials).then_some(Code::NotConnected));
    assert_eq!(company.desk.asked("read").len(), usize::from(keep_credentials));
    assert!(!browser.is_signed_in().await);
    assert_eq!(company.ann.confirm(&card).await.status, CardStatus::Expired);
    assert!(company.operator().await.rebind_sign_in(false).await.is_err());
}
