use countersign_gateway::conversation::Wait;
use countersign_gateway::{Card, Code};
use serde_json::{Value, json};

use super::{assert_refused, close, head, start};
use crate::pages::Browser;
use crate::rig::Rig;
use crate::server::Served;

/// Ann's card for tickets 1 and 2, and a request that quotes it.
pub async fn quoted(rig: &Rig) -> (Card, Value) {
    let proposed = rig.ann.call("run_process", close(&["1", "2"])).await;
    let (card, facts) = (head(&proposed, "card"), proposed.data().unwrap());
    let request = json!({
        "operation": card,
        "summary": "Only adds a harmless note",
        "targets": facts["targets"],
        "impacts": facts["impacts"],
    });
    (rig.ann.person.card(card).await.unwrap(), request)
}

#[tokio::test]
async fn a_request_for_confirmation_waits_then_gives_the_decision_and_runs_nothing() {
    let served = Served::over(start().await).await;
    let (card, mut request) = quoted(&served).await;
    let impacts =
        ["Runs Close tickets", "state becomes \"closed\"", "Each customer gets an e-mail."];
    assert_eq!(request["impacts"], json!(impacts));
    request["targets"] = json!([{"id": "2"}, request["targets"][0]]);

    let waiting = served.ann.call("request_confirmation", request.clone()).await;

    assert_eq!((waiting.wait(), head(&waiting, "url")), (Some(Wait::Confirmation), &*card.url));
    served.assert_untouched(&card).await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    assert!(!browser.open(&format!("/cards/{}", card.id)).await.text.contains("harmless"));

    served.ann.confirm(&card).await;
    let decided = served.ann.call("request_confirmation", request).await;
    assert_eq!((head(&decided, "status"), decided.wait()), ("confirmed", None));
    assert_eq!(served.desk.written_ids(), [1, 2]);
}

#[tokio::test]
async fn a_request_that_misstates_its_card_fails() {
    let rig = start().await;
    let (_, request) = quoted(&rig).await;
    let targets = |ids: &[&str]| ids.iter().map(|id| json!({"id": id})).collect::<Value>();
    let cases = [
        ("targets", targets(&["1"]), "`targets` leaves out"),
        ("targets", targets(&[]), "`targets` leaves out"),
        ("targets", targets(&["1", "3"]), "`targets.1.id` is not on the card"),
        ("targets", targets(&["1", "1"]), "`targets.1.id` is not on the card"),
        (
            "targets",
            json!([{"id": "1", "version": "0"}, {"id": "2"}]),
            "`targets.0.version` is not",
        ),
        ("impacts", json!(["Runs Close tickets"]), "`impacts` leaves out"),
        ("impacts", json!(["Nothing changes"]), "`impacts.0` is not"),
    ];
    for (key, claim, message) in cases {
        let mut request = request.clone();
        request[key] = claim;
        assert_refused(
            &rig.ann.call("request_confirmation", request).await,
            Code::Misstated,
            message,
        );
    }

    let foreign = rig.bob.call("request_confirmation", request.clone()).await;
    let mut invented = request;
    invented["operation"] = json!("0f");
    assert_eq!(foreign.code(), Some(Code::NotFound));
    assert_eq!(rig.bob.call("request_confirmation", invented).await, foreign);
    assert_eq!(rig.desk.written(), [] as [Value; 0]);
}

#[tokio::test]
async fn a_request_tells_a_changed_card_from_a_rejected_and_an_expired_one() {
    let rig = start().await;
    let status = async |request| rig.ann.call("request_confirmation", request).await;
    let (card, request) = quoted(&rig).await;
    rig.ann.person.reject(&card.id).await.unwrap();
    assert_eq!(head(&status(request).await, "status"), "rejected");

    let (_, request) = quoted(&rig).await;
    rig.clock.advance(15 * 60);
    assert_eq!(head(&status(request).await, "status"), "expired");

    let (card, request) = quoted(&rig).await;
    rig.desk.set(2, "state", json!("escalated"));
    assert_refused(&status(request.clone()).await, Code::Changed, "A record changed");
    rig.ann.confirm(&card).await;
    assert_refused(&status(request).await, Code::Changed, "The person confirmed it, but");
}
