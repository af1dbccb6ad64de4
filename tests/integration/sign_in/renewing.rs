//! Token endpoints as they really answer, and access tokens that end sooner than they said.

use countersign_gateway::{Code, ToolCall};
use futures_util::future::join_all;
use serde_json::json;

use super::connecting::{connected, last_credential, unconnected};
use super::{CONNECT, Company, PUBLIC, read};
use crate::desk::credential_of;

const WITHOUT_LIFETIME: &str = r#"{"access_token": "ACCESS", "refresh_token": "REFRESH"}"#;

/// Has the desk reject every access token that has been granted so far.
pub(super) fn expire_all(company: &Company) {
    let mut desk = company.desk.state();
    desk.expired = desk.people.keys().filter(|it| it.starts_with("access-")).cloned().collect();
}

fn refreshes(company: &Company) -> usize {
    company.provider.books().refreshes_asked
}

#[tokio::test]
async fn a_dead_refresh_token_asks_the_person_to_connect_again_in_any_providers_words() {
    let (company, mut browser, assistant) = connected().await;
    for refusal in [
        (400, r#"{"error": "invalid_grant", "error_description": "Session lacks the client"}"#),
        (400, r#"{"error": "unauthorized_client", "error_description": "token was already used"}"#),
        (200, r#"{"error": "bad_refresh_token"}"#),
        (200, "error=bad_refresh_token&error_description=Expired"),
        (200, r#"{"ok": false, "error": "invalid_refresh_token"}"#),
        (400, r#"{"error": "interaction_required"}"#),
        (400, r#"{"status": 400, "message": "Invalid refresh token"}"#),
        (
            401,
            r#"{"error": "invalid_request", "error_description": "The refresh token is invalid."}"#,
        ),
        (403, r#"{"error": "invalid_grant"}"#),
        (
            400,
            r#"{"error": "unauthorized_client", "error_description": "unable to parse refresh token"}"#,
        ),
    ] {
        company.provider.books().refusal = Some(refusal);
        company.clock.advance(3600);
        let assistant = company.assistant(json!({})).await;

        let result = assistant.call("list_tickets", json!({})).await;

        assert_eq!(result.code(), Some(Code::NotConnected), "{refusal:?}");
        assert!(result.text().contains(&format!("{PUBLIC}/connection")));
        company.connect(&mut browser, "ann").await;
    }
    assert_eq!((read(&assistant).await, refreshes(&company)), (None, 10));
}

#[tokio::test]
async fn a_passing_fault_or_a_wrong_client_secret_costs_nobody_their_connection() {
    let (company, _, assistant) = connected().await;
    company.clock.advance(3600);
    for refusal in [
        (401, r#"{"error": "invalid_client"}"#),
        (400, r#"{"error": "invalid_client"}"#),
        (401, r#"{"error": "unauthorized_client"}"#),
        (401, r#"{"error": "access_denied", "error_description": "Unauthorized"}"#),
        (400, r#"{"error": "unauthorized_client", "error_description": "invalid client secret"}"#),
        (400, r#"{"error": "invalid_request", "error_description": "client_secret is missing."}"#),
        (200, r#"{"error": "incorrect_client_credentials"}"#),
        (400, r#"{"error": "temporarily_unavailable"}"#),
        (429, r#"{"error": "invalid_request"}"#),
        (500, r#"{"error": "unknown"}"#),
        (400, "<h1>Bad request</h1>"),
        (
            400,
            r#"{"error": "unauthorized_client", "error_description": "Application was not found"}"#,
        ),
        (
            400,
            r#"{"error": "unauthorized_client", "error_description": "Invalid client credentials"}"#,
        ),
        (400, r#"{"error": "unauthorized_client", "error_description": "No refresh token grant"}"#),
        (400, r#"{"error": "unauthorized_client"}"#),
        (400, r#"{"message": "Bad Request"}"#),
        (400, r#"{"error": "invalid_request"}"#),
        (400, r#"{"error": "invalid_request", "error_description": "Missing refresh_token"}"#),
        (400, r#"{"error": "invalid_scope"}"#),
        (400, r#"{"error": "unsupported_grant_type"}"#),
        (401, r#"{"error": "invalid_token"}"#),
        (200, r#"{"ok": false, "error": "fatal_error"}"#),
        (200, "{}"),
        (200, ""),
    ] {
        company.provider.books().refusal = Some(refusal);
        let result = assistant.call("list_tickets", json!({})).await;
        assert_eq!(result.code(), Some(Code::ApplicationUnavailable), "{refusal:?}");
        assert!(result.text().contains(&format!("{PUBLIC}/connection")));
        company.clock.advance(5);
    }
    company.provider.books().refusal = None;
    assert_eq!((read(&assistant).await, refreshes(&company)), (None, 25));
}

#[tokio::test]
async fn an_odd_token_reply_is_accepted_and_its_lifetime_is_honoured() {
    let company = Company::with(CONNECT).await;
    let (mut browser, assistant) = unconnected(&company).await;
    for (shape, has_lifetime) in [
        (r#"{"access_token": "ACCESS", "refresh_token": "REFRESH", "expires_in": "3600"}"#, true),
        (r#"{"access_token": "ACCESS", "refresh_token": "REFRESH", "expires_in": 3599.5}"#, true),
        (
            r#"{"access_token": "ACCESS", "refresh_token": "REFRESH", "expires_in": 3600,
                "scope": ["tickets:read"], "token_type": null, "id_token": null}"#,
            true,
        ),
        ("access_token=ACCESS&refresh_token=REFRESH&expires_in=3600&scope=", true),
        (r#"{"access_token": "ACCESS", "refresh_token": "REFRESH", "expires_in": 0}"#, false),
        (r#"{"access_token": "ACCESS", "refresh_token": "REFRESH", "expires_in": -1}"#, false),
        (r#"{"access_token": "ACCESS", "refresh_token": "", "expires_in": null}"#, false),
        (WITHOUT_LIFETIME, false),
    ] {
        company.provider.books().grant_as = Some(shape);
        assert_eq!(company.connect(&mut browser, "ann").await.status, 303, "{shape}");
        let before = refreshes(&company);
        assert_eq!((read(&assistant).await, refreshes(&company)), (None, before), "{shape}");

        company.clock.advance(3600);

        let after = before + usize::from(has_lifetime);
        assert_eq!((read(&assistant).await, refreshes(&company)), (None, after), "{shape}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rejected_token_is_refreshed_once_for_all_calls_on_all_replicas() {
    let company = Company::with(CONNECT).await;
    let (mut browser, first) = unconnected(&company).await;
    company.provider.books().grant_as = Some(WITHOUT_LIFETIME);
    company.connect(&mut browser, "ann").await;
    let token = company.jwt("assistants", json!({}));
    let second = company.replica().await.unwrap().assistant(&token).await.unwrap();
    // The first replica remembers whoami's answer, so there it is a read that is rejected.
    read(&first).await;
    let old = last_credential(&company);

    expire_all(&company);
    assert_eq!((read(&first).await, refreshes(&company)), (None, 1));
    let new = last_credential(&company);
    company.clock.advance(10);
    expire_all(&company);
    let codes = join_all([&first, &second].into_iter().cycle().take(12).map(read)).await;

    assert_eq!((codes, refreshes(&company)), (vec![None; 12], 2));
    assert!(old != new && ![old, new].contains(&last_credential(&company)));
}

#[tokio::test]
async fn every_kind_of_request_gets_past_a_rejected_token() {
    let (company, _, assistant) = connected().await;
    let close = json!({"process": "close_tickets", "ids": ["1"]});
    let ann = company.ann.on(&company.gateway).await;
    let card = ann.propose(close).await;
    let expire = || {
        company.clock.advance(61);
        expire_all(&company);
    };

    expire();
    assert!(assistant.tools().await.is_ok());
    expire();
    assert!(assistant.report_turn().await.is_ok());
    expire();
    assert!(assistant.budgets().await.is_ok());
    expire();
    let batch = assistant.batch(vec![ToolCall::new("list_tickets", json!({}))], None).await;
    assert_eq!(batch.unwrap().calls[0].result.code(), None);
    expire();
    assert_eq!(ann.confirm(&card).await.status.as_str(), "finished");
    expire();
    assert!(ann.person.verify(&card.id).await.is_ok());

    assert_eq!((refreshes(&company), company.desk.written_ids()), (6, vec![1]));
}

#[tokio::test]
async fn an_application_that_rejects_new_tokens_too_causes_few_refreshes() {
    let (company, _, assistant) = connected().await;
    let ann = company.ann.on(&company.gateway).await;
    let card = ann.propose(json!({"process": "close_tickets", "ids": ["1"]})).await;
    company.clock.advance(61);
    company.desk.state().expired = (0..99).map(|it| format!("access-number-{it}")).collect();

    for _ in 0..5 {
        assert_eq!(read(&assistant).await, Some(Code::CredentialRejected));
    }
    let card = ann.confirm(&card).await;

    assert_eq!((refreshes(&company), card.status.as_str()), (1, "refused"));
    assert!(company.desk.written().is_empty());
}

#[tokio::test]
async fn a_rejected_token_whose_grant_is_gone_too_gives_the_link() {
    let (company, _, assistant) = connected().await;
    company.provider.books().refresh_tokens.clear();
    expire_all(&company);

    assert_eq!((read(&assistant).await, refreshes(&company)), (Some(Code::NotConnected), 1));
}

#[tokio::test]
async fn a_rejected_api_token_is_kept_since_nothing_could_renew_it() {
    let company = Company::with(CONNECT).await;
    let assistant = company.assistant(json!({})).await;

    company.desk.state().expired = vec![credential_of("ann")];
    assert_eq!(read(&assistant).await, Some(Code::CredentialRejected));
    company.desk.state().expired.clear();

    assert_eq!((read(&assistant).await, refreshes(&company)), (None, 0));
}
