//! A claim that was left out of a token, or cannot be read, never passes for "none".

use serde_json::{Value, json};

use super::Company;
use crate::server::send;

const OPTIONAL: &str = r#"
claims.roles = "groups"
claims.permissions = "/access/grants"
claims.optional = ["groups", "/access/grants"]

[facts]
roles = "token"
permissions = "token"
"#;

/// The statuses of an assistant's call, a host's request and a browser's sign-in with `claims`.
async fn statuses(company: &Company, claims: &Value) -> [u16; 3] {
    let token = |audience| company.jwt(audience, claims.clone());
    let call = company.post("/v1/tools/list_tickets").bearer_auth(token("assistants"));
    let cards = company.get("/v1/cards").bearer_auth(token("host"));
    let (mut browser, signed_in) = company.sign_in(claims.clone()).await;
    assert_eq!(browser.is_signed_in().await, signed_in.status == 303);
    [send(call).await.status, send(cards).await.status, signed_in.status]
}

#[tokio::test]
async fn an_optional_claim_that_is_kept_elsewhere_or_unreadable_refuses_the_token() {
    let company = Company::with(OPTIONAL).await;
    let sources = json!({"src1": {"endpoint": format!("{}/groups", company.provider.books().url)}});

    for claims in [
        json!({"_claim_names": {"groups": "src1"}, "_claim_sources": sources}),
        json!({"_claim_names": {"groups": "src1"}, "groups": ["staff"]}),
        json!({"_claim_names": {"access": "src1"}, "groups": []}),
        json!({"_claim_names": "{\"groups\":\"src1\"}"}),
        json!({"_claim_sources": sources}),
        json!({"hasgroups": true}),
        json!({"hasgroups": "true"}),
        json!({"groups:src1": "elsewhere"}),
        json!({"groups": true}),
        json!({"groups": {"contractor": true}}),
        json!({"groups": "[\"contractor\"]"}),
        json!({"access": "{\"grants\":[]}"}),
        json!({"access": [{"grants": []}]}),
    ] {
        assert_eq!(statuses(&company, &claims).await, [403; 3], "{claims}");
    }
    assert!(company.desk.asked("read").is_empty());

    let token = company.jwt("assistants", json!({"hasgroups": true}));
    let reply = send(company.get("/v1/tools").bearer_auth(token)).await;
    assert!(reply.text.contains("left the claim `groups` out"), "{reply:?}");
}

#[tokio::test]
async fn an_optional_claim_that_is_simply_absent_means_none() {
    let company = Company::with(OPTIONAL).await;
    for claims in [
        json!({}),
        json!({"access": {}, "groups": "Site staff", "hasgroups": false}),
        json!({"_claim_names": {"address": "src1"}, "_claim_sources": {"src1": {"JWT": "a.b.c"}}}),
    ] {
        assert_eq!(statuses(&company, &claims).await, [200, 200, 303], "{claims}");
    }
}
