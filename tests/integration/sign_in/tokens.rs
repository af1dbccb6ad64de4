//! JWTs, from assistants and from a host.

use countersign_gateway::{Code, Error};
use futures_util::future::join_all;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use super::provider::{SHARED_SECRET, signed, unsigned};
use super::{Company, PUBLIC, read};
use crate::desk::credential_of;
use crate::server::{Served, send};

const FACTS: &str = r#"
claims.tenant = "/org/id"
claims.roles = "https://example.com/roles"
claims.profile = "use"
claims.optional = ["use"]

[facts]
tenant = "token"
roles = "token"

[budgets.juniors]
counts = "cards"
limit = 5
window = "1h"
roles = ["junior"]
"#;

#[tokio::test]
async fn an_assistants_jwt_calls_as_its_person_and_is_never_passed_on() {
    let company = Company::start().await;
    let call =
        company.post("/v1/tools/run_process").bearer_auth(company.jwt("assistants", json!({})));

    send(call.json(&json!({"process": "close_tickets", "ids": ["1"]}))).await;
    let card = company.ann.person.cards().await.unwrap().remove(0);
    let confirmed = company.confirm_with(&company.jwt("host", json!({})), &card).await;
    company.ann.settled(&card).await;

    assert_eq!((card.assistant.as_str(), confirmed.status), ("chat", 200));
    assert_eq!(company.desk.written_ids(), [1]);
    assert!(company.desk.state().received.iter().all(|it| it.credential == credential_of("ann")));
}

#[tokio::test]
async fn an_expired_foreign_unsigned_or_assistants_jwt_confirms_nothing() {
    let company = Company::start().await;
    let (card, now) = (company.card().await, company.now());
    let (good, host) = (company.claims("host", json!({})), |changes| company.jwt("host", changes));
    let shared = Header { kid: Some("shared".into()), ..Header::default() };
    let secret = EncodingKey::from_secret(SHARED_SECRET).unwrap();
    let header = json!({"alg": "EdDSA", "kid": "1"});
    let bobs = host(json!({"sub": "2"}));
    let tokens = [
        ("expired", host(json!({"exp": now}))),
        ("endless", host(json!({"exp": null}))),
        ("early", host(json!({"nbf": now + 120}))),
        ("from the future", host(json!({"iat": now + 120}))),
        ("foreign audience", host(json!({"aud": "another-service"}))),
        ("no audience", host(json!({"aud": null}))),
        ("foreign issuer", host(json!({"iss": "https://other.example"}))),
        ("unlisted client", host(json!({"azp": "chat"}))),
        ("the assistant's", company.jwt("assistants", json!({"azp": "panel"}))),
        ("the assistant's too", host(json!({"aud": ["host", "assistants"]}))),
        ("an ID token", company.jwt("pages", json!({"azp": "panel"}))),
        ("unsigned", unsigned(&json!({"alg": "none"}), &good) + "."),
        ("stripped", unsigned(&header, &good) + "."),
        ("altered", format!("{}.{}", unsigned(&header, &good), bobs.rsplit('.').next().unwrap())),
        ("a stranger's key", signed(9, &header, &good)),
        ("a shared secret", jsonwebtoken::encode(&shared, &good, &secret).unwrap()),
        ("an unknown demand", signed(1, &json!({"alg": "EdDSA", "crit": ["b64"]}), &good)),
        ("no JWT", "..".into()),
    ];
    // Having been verified for one purpose must not help with another.
    assert_eq!(company.tools_status(&tokens[8].1).await, 200);

    for (kind, token) in tokens {
        assert_eq!(company.confirm_with(&token, &card).await.status, 401, "{kind}");
    }

    assert_eq!(company.confirm_with(&bobs, &card).await.status, 404);
    assert_eq!(company.tools_status(&host(json!({}))).await, 401);
    company.assert_untouched(&card).await;
    let among_others = host(json!({"aud": ["host", "another-service"]}));
    assert_eq!(company.confirm_with(&among_others, &card).await.status, 200);
}

#[tokio::test]
async fn a_jwt_that_was_verified_still_ends_when_it_expires() {
    let company = Company::start().await;
    let assistant = company.assistant(json!({"exp": company.now() + 30})).await;
    assert_eq!(read(&assistant).await, None);

    company.clock.advance(30);

    assert_eq!(read(&assistant).await, Some(Code::Unauthenticated));
}

#[tokio::test]
async fn an_mcp_client_is_led_to_the_provider_and_told_what_its_token_lacks() {
    let company = Company::start().await;
    let path = "/.well-known/oauth-protected-resource/mcp";
    let challenge = async |token: Option<String>| {
        let request =
            token.into_iter().fold(company.post("/mcp"), |it, token| it.bearer_auth(token));
        let reply = send(request).await;
        let challenge = reply.header("www-authenticate");
        let rest =
            challenge.strip_prefix(&format!("Bearer resource_metadata=\"{PUBLIC}{path}\", "));
        format!("{} {}", reply.status, rest.expect(challenge))
    };
    let jwt = |changes| Some(company.jwt("assistants", changes));

    assert_eq!(challenge(None).await, r#"401 scope="tools""#);
    assert_eq!(
        challenge(jwt(json!({"exp": 1}))).await,
        r#"401 error="invalid_token", scope="tools""#
    );
    assert_eq!(
        challenge(jwt(json!({"scope": "openid toolshed"}))).await,
        r#"403 error="insufficient_scope", scope="tools""#
    );
    for path in [path, path.trim_end_matches("/mcp")] {
        let metadata = send(company.get(path)).await.json();
        assert_eq!(metadata["resource"], format!("{PUBLIC}/mcp"));
        assert_eq!(metadata["authorization_servers"], json!([company.provider.books().url]));
        assert_eq!(metadata["scopes_supported"], json!(["tools"]));
    }
    assert_eq!(send(Served::start().await.get(path)).await.status, 404);
}

#[tokio::test]
async fn keys_rotate_and_unknown_ones_cause_few_fetches() {
    let company = Company::start().await;
    let claims = company.claims("assistants", json!({}));
    let by = |key: u8| signed(key, &json!({"alg": "EdDSA", "kid": key.to_string()}), &claims);
    assert_eq!(company.tools_status(&by(1)).await, 200);

    company.clock.advance(11);
    let strangers = join_all((10..40).map(async |key| company.tools_status(&by(key)).await)).await;
    assert_eq!((strangers, company.provider.books().key_fetches), (vec![401; 30], 2));

    company.provider.books().keys = vec![1, 2];
    company.clock.advance(11);
    assert_eq!(company.tools_status(&by(2)).await, 200);

    company.provider.books().keys = vec![2];
    company.clock.advance(301);
    assert_eq!(
        [company.tools_status(&by(1)).await, company.tools_status(&by(2)).await],
        [401, 200]
    );
    assert_eq!(company.provider.books().key_fetches, 4);
}

#[tokio::test]
async fn known_keys_outlast_the_provider_by_an_hour_and_no_more() {
    let company = Company::start().await;
    let token = company.jwt("assistants", json!({}));
    assert_eq!(company.tools_status(&token).await, 200);
    company.provider.books().down = true;

    company.clock.advance(3500);
    assert_eq!(company.tools_status(&token).await, 200);
    company.clock.advance(100);
    assert_eq!(company.tools_status(&token).await, 502);

    company.provider.books().down = false;
    company.clock.advance(11);
    assert_eq!(company.tools_status(&token).await, 200);
}

#[tokio::test]
async fn an_assistant_is_the_same_after_a_refresh_and_another_is_not() {
    let company = Company::start().await;
    let calls = vec![countersign_gateway::ToolCall::new("list_tickets", json!({}))];
    let batch = company.assistant(json!({"jti": "1"})).await.batch(calls, None).await.unwrap();

    company.clock.advance(5);

    assert!(company.assistant(json!({"jti": "2"})).await.past_batch(&batch.id).await.is_ok());
    for other in [json!({"azp": "https://other.example/client.json"}), json!({"sub": "2"})] {
        let refusal = company.assistant(other).await.past_batch(&batch.id).await.unwrap_err();
        assert_eq!(refusal.code, Code::NotFound);
    }
}

fn facts(tenant: &str, roles: Value) -> Value {
    json!({"org": {"id": tenant}, "https://example.com/roles": roles})
}

#[tokio::test]
async fn roles_and_the_profile_come_from_the_claims_of_each_call() {
    let company = Company::with(FACTS).await;
    let junior = company.assistant(facts("acme", json!(["junior"]))).await;
    let mut looking = facts("acme", json!([]));
    looking["use"] = json!("investigation");
    let looking = company.assistant(looking).await;

    assert_eq!(
        [junior.budgets().await.unwrap().len(), looking.budgets().await.unwrap().len()],
        [2, 1]
    );
    for (assistant, may_propose) in [(junior, true), (looking, false)] {
        let tools = assistant.tools().await.unwrap();
        assert_eq!(tools.iter().any(|tool| tool.name == "run_process"), may_propose);
    }
}

#[tokio::test]
async fn a_token_that_does_not_give_a_fact_is_refused() {
    let company = Company::with(FACTS).await;

    for roles in [Value::Null, json!({"junior": true})] {
        let token = company.jwt("assistants", facts("acme", roles));
        let reply = send(company.get("/v1/tools").bearer_auth(token)).await;
        assert_eq!(reply.status, 403);
        assert!(reply.text.contains("claim `https://example.com/roles`"), "{reply:?}");
    }
    let issued_here = company.gateway.assistant(&company.ann.assistant_token).await.unwrap();
    assert_eq!(read(&issued_here).await, Some(Code::NotAuthorised));
    let own = company.gateway.person(&company.ann.person_token).await;
    assert!(matches!(own, Err(Error::Unauthenticated)));
}

#[tokio::test]
async fn a_confirmation_takes_its_facts_from_fresh_claims_of_the_persons_own() {
    let company = Company::with(FACTS).await;
    let acme = || facts("acme", json!([]));
    let close = json!({"process": "close_tickets", "ids": ["1"]});
    company.assistant(acme()).await.call("run_process", close).await;
    let early = company.jwt("host", acme());
    let card = company.gateway.person(&early).await.unwrap().cards().await.unwrap().remove(0);
    let (mut browser, _) = company.sign_in(acme()).await;
    assert!(browser.is_signed_in().await);

    company.clock.advance(300);

    assert_eq!(company.confirm_with(&early, &card).await.status, 401);
    assert!(!browser.is_signed_in().await);
    let mut stale = browser;
    let (mut browser, _) = company.sign_in(facts("globex", json!([]))).await;
    assert!(!stale.is_signed_in().await);
    let page = format!("/cards/{}", card.id);
    let (shown, digest) = (browser.open(&page).await, card.digest.to_string());
    let mut fields = vec![("digest", digest.as_str())];
    fields.extend(crate::pages::ticked(&shown).into_iter().map(|name| (name, "on")));
    browser.submit(&format!("{page}/confirm"), &fields).await;
    assert!(browser.open(&page).await.text.contains("tenant changed"));
    assert_eq!(company.desk.written(), [Value::Null; 0]);
}
