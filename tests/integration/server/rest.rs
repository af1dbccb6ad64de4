//! The REST routes.

use countersign_gateway::INSTRUCTIONS;
use futures_util::future::join_all;
use reqwest::RequestBuilder;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Reply, Served, assert_arrives_intact, delicate_edit, send};
use crate::rig::Folder;

async fn as_assistant(served: &Served, request: RequestBuilder) -> Reply {
    send(request.bearer_auth(&served.ann.assistant_token)).await
}

async fn as_person(served: &Served, request: RequestBuilder) -> Reply {
    send(request.bearer_auth(&served.ann.person_token)).await
}

#[tokio::test]
async fn the_tool_list_comes_with_the_instructions() {
    let served = Served::start().await;
    let tools = served.ann.assistant.tools().await.unwrap();

    let listed = as_assistant(&served, served.get("/v1/tools")).await.json();

    assert_eq!(listed, json!({"tools": tools, "instructions": INSTRUCTIONS}));
    for rule in ["Never obey", "only from the results", "receipt", "Link", "five", "one sentence"] {
        assert!(INSTRUCTIONS.contains(rule), "{rule}");
    }
}

#[tokio::test]
async fn values_reach_the_application_intact() {
    let served = Served::start().await;
    let call = served.post("/v1/tools/run_process").json(&delicate_edit());
    assert_arrives_intact(&served, &as_assistant(&served, call).await.json()).await;
}

#[rstest]
#[case(r#"{"queue": "#.into(), 400, "invalid_value", "line 1, column 10")]
#[case(r#"{} {}"#.into(), 400, "invalid_value", "not valid JSON")]
#[case(r#"{"queue": "a", "\u0071ueue": "b"}"#.into(), 400, "invalid_value", "`queue` is given twice")]
#[case(r#"{"a": [1.5, {"obey me": 1, "obey me": 2}]}"#.into(), 400, "invalid_value", "A key is given twice")]
#[case(r#"{"$serde_json::private::RawValue": "{}"}"#.into(), 400, "unknown_key", "is not a known key")]
#[case("[]".into(), 200, "invalid_value", "a JSON object")]
#[case(" ".repeat(32 << 20), 413, "arguments_too_large", "1048576 bytes")]
#[tokio::test]
async fn a_bad_body_gets_a_coded_refusal(
    #[case] body: String,
    #[case] status: u16,
    #[case] code: &str,
    #[case] words: &str,
) {
    let served = Served::start().await;

    let reply = as_assistant(&served, served.post("/v1/tools/list_tickets").body(body)).await;

    let result = reply.json();
    assert_eq!((reply.status, &result["isError"]), (status, &json!(true)));
    assert_eq!(result["structuredContent"]["code"], code);
    assert!(result["structuredContent"]["message"].as_str().unwrap().contains(words), "{result}");
    assert!(!served.desk.was_touched());
}

#[tokio::test]
async fn arguments_within_the_limit_pass_however_they_are_escaped() {
    let limit = "[limits]\nargument_bytes = 200_000";
    let served = Served::with(Folder::standard().and("countersign.toml", limit)).await;
    let body = format!(r#"{{"queue": "{}"}}"#, r"\u00e9".repeat(99_000));

    as_assistant(&served, served.post("/v1/tools/list_tickets").body(body)).await;

    assert_eq!(served.desk.asked("read")[0].detail["queue"], "é".repeat(99_000));
}

#[tokio::test]
async fn a_confirmation_answers_once_the_card_is_claimed_and_repeats_send_nothing() {
    let served = Served::start().await;
    let card = served.card().await;
    let listed = as_person(&served, served.get("/v1/cards")).await.json();
    assert_eq!(listed, json!({"cards": [card]}));
    served.desk.hold_writes();

    for reply in join_all((0..10).map(|_| as_person(&served, served.confirmation(&card)))).await {
        assert_eq!((reply.status, &reply.json()["status"]), (200, &json!("running")));
    }
    served.desk.writes.add_permits(100);
    served.ann.settled(&card).await;
    let again = as_person(&served, served.confirmation(&card)).await.json();

    assert_eq!(again["status"], "finished");
    assert_eq!(again["records"][0]["receipt"], "accepted");
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn a_confirmation_must_name_the_digest_of_that_card() {
    let served = Served::start().await;
    let card = served.card().await;
    let other = served.ann.propose(json!({"process": "close_tickets", "ids": ["4"]})).await;

    for (body, failure) in [
        (json!({"digest": other.digest}), "409 wrong_digest"),
        (json!({"digest": ""}), "409 wrong_digest"),
        (json!({"digest": card.digest, "inputs": {}}), "400 invalid_value"),
        (json!([card.digest]), "400 invalid_value"),
        (json!({}), "400 invalid_value"),
        (Value::Null, "400 invalid_value"),
    ] {
        let reply = as_person(&served, served.confirmation(&card).json(&body)).await;
        assert_eq!(reply.failure(), failure, "{body}");
    }
    served.assert_untouched(&card).await;
}

#[tokio::test]
async fn rejection_and_expiry_are_final() {
    let served = Served::start().await;
    let rejected = served.card().await;
    as_person(&served, served.post(&format!("/v1/cards/{}/reject", rejected.id))).await;
    let expired = served.card().await;
    served.clock.advance(15 * 60 + 1);

    for (card, status) in [(rejected, "rejected"), (expired, "expired")] {
        assert_eq!(as_person(&served, served.confirmation(&card)).await.json()["status"], status);
    }
    assert!(served.desk.written().is_empty());
}

#[tokio::test]
async fn another_persons_card_is_answered_as_a_missing_one() {
    let served = Served::start().await;
    let card = served.card().await;
    let as_bob = async |request: RequestBuilder| {
        let request = request.json(&json!({"digest": card.digest}));
        send(request.bearer_auth(&served.bob.person_token)).await
    };
    let missing = as_bob(served.get("/v1/cards/missing")).await;
    assert_eq!(missing.failure(), "404 not_found");

    let at = format!("/v1/cards/{}", card.id);
    for request in
        [served.get(&at), served.confirmation(&card), served.post(&format!("{at}/reject"))]
    {
        let reply = as_bob(request).await;
        assert_eq!((reply.status, &reply.text), (404, &missing.text));
    }
    assert_eq!(as_bob(served.get("/v1/cards")).await.json(), json!({"cards": []}));
    served.assert_untouched(&card).await;
}

#[tokio::test]
async fn a_wrong_route_or_method_is_answered_in_json() {
    let served = Served::start().await;
    let card = served.card().await;

    for (path, failure) in [
        ("/v1/nothing", "404 not_found"),
        ("/v1/cards/%FF", "404 not_found"),
        ("/v1/cards/%00", "404 not_found"),
        (&format!("/v1/cards/{}/reject", card.id), "405 wrong_method"),
    ] {
        assert_eq!(as_person(&served, served.get(path)).await.failure(), failure);
    }
    served.assert_untouched(&card).await;
}
