//! The action record, and the independent observer.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use countersign_gateway::application::{Fetched, Identity, IndependentObserver, Record, Wanted};
use countersign_gateway::{Action, Clock, Code, Error, Refusal};
use serde_json::{Value, json};

use crate::conversation::close;
use crate::desk::Mishap;
use crate::pages::{Browser, assert_reads};
use crate::rig::Rig;
use crate::server::{Served, send};

/// Gives every ticket these fields. With none, it is out of reach.
struct Ledger(Mutex<Option<Value>>);

#[async_trait]
impl IndependentObserver for Ledger {
    fn name(&self) -> &str {
        "ledger"
    }

    fn covers(&self, entity: &str) -> bool {
        entity == "ticket"
    }

    async fn fetch(&self, _: &Identity, _: &str, id: &str, _: &Wanted) -> Result<Fetched, Refusal> {
        let fields = self.0.lock().unwrap().clone();
        let fields = fields.ok_or_else(|| Refusal::new(Code::ApplicationUnavailable, "Down."))?;
        Ok(Fetched::Found(Record::new(id, "", fields.as_object().unwrap().clone())))
    }
}

async fn observed(fields: Option<Value>) -> (Rig, Arc<Ledger>) {
    let (rig, ledger) = (Rig::start().await, Arc::new(Ledger(fields.into())));
    let builder = rig.folder.builder().unwrap().application(rig.desk.clone());
    let gateway = builder.clock(rig.clock.clone()).observer(ledger.clone()).open().await.unwrap();
    (Rig { ann: rig.ann.on(&gateway).await, gateway, ..rig }, ledger)
}

/// The first record's receipt, its verification, and each read behind that.
fn summary(action: &Action) -> String {
    let outcome = &action.records[0].outcome;
    let reads = outcome
        .observations
        .iter()
        .map(|it| format!("{} {}", it.observer.as_str(), it.verification.as_str()));
    let (receipt, verification) = (outcome.receipt.as_str(), outcome.verification.as_str());
    format!("{receipt}, {verification}: {}", reads.collect::<Vec<_>>().join(", "))
}

#[tokio::test]
async fn the_record_has_four_facts_each_with_its_time_and_actor() {
    let served = Served::start().await;
    let planned_at = served.clock.now().as_second();
    let card = served.ann.propose(close(&["1"])).await;
    served.clock.advance(60);
    served.ann.confirm(&card).await;

    let path = format!("/v1/actions/{}", card.id);
    let over_rest = send(served.get(&path).bearer_auth(&served.ann.person_token)).await.json();
    let for_the_model = served.ann.data("get_run_status", json!({"card": card.id})).await;

    for record in [&over_rest, &for_the_model] {
        let seconds = |at: &Value| {
            at.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second() - planned_at
        };
        let (plan, decision, outcome) =
            (&record["plan"], &record["decision"], &record["records"][0]);
        let read = &outcome["observations"][0];
        assert_eq!(
            [&plan["at"], &decision["at"], &outcome["receipt_at"], &read["at"]].map(seconds),
            [0, 60, 60, 60]
        );
        assert_eq!(
            plan["by"],
            json!({"actor": "assistant", "label": "default", "profile": "interactive"})
        );
        assert_eq!(
            json!([decision["answer"], decision["by"]["name"]]),
            json!(["confirmed", "ann"])
        );
        assert_eq!(
            json!([outcome["receipt"], outcome["receipt_by"]["actor"]]),
            json!(["accepted", "application"])
        );
        assert_eq!(
            json!([read["verification"], read["observer"]]),
            json!(["verified", "attested"])
        );
        assert_eq!(record["url"], format!("{}/actions/{}", served.pages_url, card.id));
    }
    assert_eq!(send(served.get(&path).bearer_auth(&served.bob.person_token)).await.status, 404);
    assert_eq!(send(served.get(&path).bearer_auth(&served.ann.assistant_token)).await.status, 401);
}

#[tokio::test]
async fn an_observer_that_disagrees_with_a_receipt_leaves_both_standing_and_a_later_read_adds() {
    let (rig, ledger) = observed(Some(json!({"state": "open"}))).await;
    let card = rig.ann.propose(close(&["1"])).await;
    rig.ann.confirm(&card).await;
    let first = "attested verified, independent contradicted";
    assert_eq!(
        summary(&rig.ann.person.action(&card.id).await.unwrap()),
        format!("accepted, contradicted: {first}")
    );
    assert_eq!(rig.ann.outcomes(&card).await, ["1 accepted contradicted"]);

    *ledger.0.lock().unwrap() = Some(json!({"state": "closed"}));
    let served = Served::over(rig).await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let path = format!("/actions/{}", card.id);
    assert!(browser.open(&format!("/cards/{}", card.id)).await.text.contains(&path));
    assert_eq!(send(browser.form(&format!("{path}/verify"), &[])).await.status, 303);

    assert_eq!(
        summary(&served.ann.person.action(&card.id).await.unwrap()),
        format!("accepted, verified: {first}, attested verified, independent verified")
    );
    let phrases = ["Plan", "Decision", "Confirmed by ann", "Receipt", "Accepted", "Verification"];
    let reads = ["Contradicted Independent: read from ledger", "Verified Independent"];
    assert_reads(&browser.open(&path).await, &[&phrases[..], &reads].concat());
    assert_eq!(served.desk.written_ids(), [1]);
}

#[tokio::test]
async fn an_observer_that_is_out_of_reach_or_silent_on_the_field_cannot_tell() {
    for fields in [None, Some(json!({}))] {
        let (rig, _) = observed(fields).await;
        let card = rig.ann.confirm(&rig.ann.propose(close(&["1"])).await).await;
        assert_eq!(
            summary(&rig.ann.person.action(&card.id).await.unwrap()),
            "accepted, verified: attested verified, independent inconclusive"
        );
    }
}

#[tokio::test]
async fn verifying_again_never_rewrites_a_receipt_and_needs_something_that_was_sent() {
    let rig = Rig::start().await;
    rig.desk.state().mishaps.insert(1, Mishap::CommitsAndHangsUp);
    let (card, person) = (rig.ann.propose(close(&["1"])).await, &rig.ann.person);
    assert!(person.verify(&card.id).await.unwrap_err().to_string().contains("is not over"));
    rig.ann.confirm(&card).await;
    rig.desk.set(1, "state", json!("open"));

    let action = person.verify(&card.id).await.unwrap();

    assert_eq!(summary(&action), "unknown, contradicted: attested verified, attested contradicted");
    assert!(matches!(rig.bob.person.verify(&card.id).await, Err(Error::NotFound)));
    let rejected = person.reject(&rig.ann.propose(close(&["2"])).await.id).await.unwrap();
    assert!(person.verify(&rejected.id).await.unwrap_err().to_string().contains("sent nothing"));
}

#[tokio::test]
async fn past_actions_are_listed_newest_first_each_once() {
    let rig = Rig::start().await;
    let mut ids = Vec::new();
    for n in 0..53 {
        rig.clock.advance(u64::from(n % 10 == 0));
        ids.push(rig.ann.person.reject(&rig.ann.propose(close(&["1"])).await.id).await.unwrap().id);
    }
    rig.ann.propose(close(&["2"])).await;

    let first = rig.ann.person.actions(None).await.unwrap();
    let second = rig.ann.person.actions(first.next.as_deref()).await.unwrap();

    assert_eq!((first.actions.len(), second.next), (50, None));
    let listed = [first.actions, second.actions].concat();
    assert!(listed.is_sorted_by(|a, b| a.plan.at >= b.plan.at));
    let mut listed: Vec<_> = listed.into_iter().map(|action| action.id).collect();
    listed.sort();
    ids.sort();
    assert_eq!(listed, ids);
    assert!(rig.bob.person.actions(None).await.unwrap().actions.is_empty());
}
