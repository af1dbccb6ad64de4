//! Confirming a part of a card.

use countersign_gateway::card::{CardStatus, Conclusion, Confirmation};
use countersign_gateway::{Card, Code, Error};
use countersign_review::Selection;
use rstest::rstest;
use serde_json::{Value, json};

use super::Wiki;
use crate::audit::{listed, verify};
use crate::pipeline::close_sales;
use crate::rig::{Folder, Rig, User, eventually};
use crate::server::{Served, send};
use crate::upstream::Reply;

pub async fn try_without(user: &User, card: &Card, leave_out: Value) -> Result<Card, Error> {
    let mut confirmation = Confirmation::new(card.digest.to_string());
    confirmation.leave_out = serde_json::from_value(leave_out).unwrap();
    user.person.confirm_with(&card.id, &confirmation).await
}

pub async fn confirm_without(user: &User, card: &Card, leave_out: Value) -> Card {
    try_without(user, card, leave_out).await.unwrap();
    user.settled(card).await
}

pub fn record(id: &str) -> Value {
    json!([{"change": 1, "id": id}])
}

async fn assert_refused_and_pending(user: &User, card: &Card, leave_out: Value, words: &str) {
    let Err(Error::Refused(refusal)) = try_without(user, card, leave_out).await else {
        panic!("it was not refused");
    };
    assert_eq!(refusal.code, Code::InvalidValue);
    assert!(refusal.message.contains(words), "{refusal:?}");
    assert_eq!(user.person.card(&card.id).await.unwrap().status, CardStatus::AwaitingConfirmation);
}

#[tokio::test]
async fn a_record_that_is_left_out_is_not_sent_and_everyone_learns_which() {
    let served = Served::start().await;
    let card = served.card().await;
    let confirm = |leave_out: Value| {
        let request = served.post(&format!("/v1/cards/{}/confirm", card.id));
        let body = json!({"digest": card.digest, "leave_out": leave_out});
        send(request.bearer_auth(&served.ann.person_token).json(&body))
    };
    assert_eq!(confirm(json!([{"change": 1, "ids": ["2"]}])).await.status, 400);
    served.assert_untouched(&card).await;

    assert_eq!(confirm(record("2")).await.status, 200);
    for repeat in [json!([]), record("1"), record("nonsense")] {
        assert_eq!(confirm(repeat).await.status, 200);
    }

    let card = served.ann.settled(&card).await;
    let left_out = json!([{"change": 1, "ids": ["2"], "reason": "left_out"}]);
    assert_eq!(served.desk.written_ids(), [1, 3]);
    assert_eq!((card.conclusion, &json!(card.left_out)), (Some(Conclusion::Accepted), &left_out));
    assert_eq!(json!(served.ann.person.verify(&card.id).await.unwrap().left_out), left_out);
    let status = served.ann.call("get_run_status", json!({"card": card.id})).await;
    let data = status.data().unwrap();
    assert_eq!((&status.head()["outcome"], &data["left_out"]), (&json!("partly_done"), &left_out));
    assert_eq!(data.get("propose_again"), None);
    assert_eq!(served.ann.outcomes(&card).await[1], "2 not_sent(left_out) not_attempted");
    let log = listed(&served, Selection::default()).await;
    let logged: Vec<_> = log.iter().filter(|it| it["reason"] == "left_out").collect();
    assert_eq!((logged.len(), &logged[0]["touched"][0]["ids"]), (1, &json!(["2"])));
    assert_eq!(verify(&served, None).await.broken, None);
}

#[rstest]
#[case::no_such_change(json!([{"change": 2}]), "no change 2")]
#[case::counted_from_zero(json!([{"change": 0, "id": "1"}]), "no change 0")]
#[case::no_such_record(json!([{"change": 1, "id": "1"}, {"change": 1, "id": "4"}]), "no record")]
#[case::the_only_change(json!([{"change": 1}]), "everything")]
#[case::each_record(json!(["1", "2", "3"].map(|id| json!({"change": 1, "id": id}))), "everything")]
#[tokio::test]
async fn a_choice_that_cannot_be_meant_leaves_the_card_pending(
    #[case] leave_out: Value,
    #[case] words: &str,
) {
    let rig = Rig::start().await;
    let card = rig.ann.propose(close_sales()).await;

    assert_refused_and_pending(&rig.ann, &card, leave_out, words).await;

    assert!(rig.desk.written().is_empty());
    rig.ann.confirm(&card).await;
    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn only_a_record_that_remains_can_void_the_card() {
    let rig = Rig::start().await;
    let first = rig.ann.propose(close_sales()).await;
    let second =
        rig.ann.propose(json!({"process": "delete_tickets", "ids": ["1", "2", "4"]})).await;
    rig.desk.set(1, "state", "held".into());
    rig.desk.state().tickets.remove(&2);

    let second = confirm_without(&rig.ann, &second, record("2")).await;
    let both = json!([{"change": 1, "id": "1"}, {"change": 1, "id": "2"}]);
    let first = confirm_without(&rig.ann, &first, both).await;

    assert_eq!((first.status, second.status), (CardStatus::Finished, CardStatus::Refused));
    assert_eq!(rig.ann.outcomes(&second).await[0], "1 not_sent(changed) not_attempted");
    assert_eq!(rig.desk.written_ids(), [3]);
}

#[tokio::test]
async fn of_two_confirmations_at_once_one_choice_holds() {
    let rig = Rig::start().await;
    let elsewhere = rig.ann.on(&rig.replica().await.unwrap()).await;
    let card = rig.ann.propose(close_sales()).await;

    let (one, other) = tokio::join!(
        confirm_without(&rig.ann, &card, record("1")),
        confirm_without(&elsewhere, &card, record("3")),
    );

    assert_eq!(one.left_out, other.left_out);
    let sent = if one.left_out[0].ids == ["1"] { [2, 3] } else { [1, 2] };
    assert_eq!(rig.desk.written_ids(), sent);
}

#[tokio::test]
async fn what_was_left_out_is_known_after_a_crash() {
    let rig = Rig::start().await;
    let card = rig.ann.propose(close_sales()).await;
    rig.desk.hold_writes();
    try_without(&rig.ann, &card, record("3")).await.unwrap();
    eventually(async || (rig.desk.written().len() == 1).then_some(())).await;

    rig.clock.advance(31);
    let ann = rig.ann.on(&rig.replica().await.unwrap()).await;

    assert_eq!(ann.person.card(&card.id).await.unwrap().status, CardStatus::Interrupted);
    let outcomes = ann.outcomes(&card).await;
    assert_eq!(
        outcomes[1..],
        ["2 not_sent(interrupted)", "3 not_sent(left_out)"].map(|it| format!("{it} not_attempted"))
    );
}

#[tokio::test]
async fn budgets_get_back_what_is_left_out() {
    let budgets = "[budgets.a]\ncounts = 'records'\nprocess = 'edit_ticket'\nlimit = 9\nwindow = '366d'
        [budgets.b]\ncounts = 'sum'\nprocess = 'edit_ticket'\ninput = '/cost'\nlimit = 100\nwindow = '366d'";
    let rig = Rig::with(Folder::standard().and("countersign.toml", budgets)).await;
    let edit = |id, cost| json!({"process": "edit_ticket", "ids": [id], "inputs": {"cost": cost}});
    let card = rig.ann.propose(json!({"changes": [edit("1", 70), edit("2", 30)]})).await;
    assert_eq!(rig.ann.call("run_process", edit("3", 70)).await.code(), Some(Code::BudgetSpent));

    confirm_without(&rig.ann, &card, json!([{"change": 1}])).await;

    assert_eq!(rig.desk.written_ids(), [2]);
    assert_eq!(rig.ann.assistant.budgets().await.unwrap()[0].remaining, 8);
    assert_eq!(rig.ann.call("run_process", edit("3", 71)).await.code(), Some(Code::BudgetSpent));
    rig.ann.propose(edit("3", 70)).await;
}

async fn with_batches(route: &str) -> Wiki {
    let wiki = Wiki::with_other(&format!("entity = 'page'\ntakes = 'batch'\n{route}")).await;
    for id in [2, 3] {
        wiki.upstream
            .on(&format!("GET /pages/{id}"), Reply::json(json!({"id": id, "title": "Old"})));
    }
    wiki.upstream.on("POST /archive", Reply::empty(204));
    wiki
}

#[rstest]
#[case::body(
    "request = 'POST /archive'\nbody.ids = '{records.id}'",
    r#"POST /archive {"ids":["2","3"]}"#
)]
#[case::query("request = 'POST /archive'\nquery.id = '{records.id}'", "POST /archive?id=2&id=3")]
#[tokio::test]
async fn one_request_for_several_records_is_sent_without_those_left_out(
    #[case] route: &str,
    #[case] sent: &str,
) {
    let wiki = with_batches(route).await;
    let card = wiki.ann.propose(json!({"process": "other", "ids": ["1", "2", "3"]})).await;
    assert!(card.can_leave_out[0].records);

    confirm_without(&wiki.ann, &card, record("1")).await;

    assert_eq!(wiki.writes(), [sent]);
    let told = crate::audit::run(&wiki.folder, &format!("audit show --card {}", card.id)).await;
    let mut lines = told.stdout.lines().map(str::trim);
    assert!(lines.any(|it| it == r#"change 1, records ["1"]: by the person's choice"#), "{told:?}");
    let request = lines.find(|it| it.starts_with("sent: ")).unwrap();
    assert!(request.starts_with(r#"sent: other ["2","3"]"#), "{request}");
    assert!(!request.contains(r#""1""#), "{request}");
}

#[tokio::test]
async fn an_input_that_looks_like_the_list_of_records_is_never_narrowed() {
    let route = "inputs.labels = { items = 'integer' }\nrequest = 'POST /archive'
        body = { ids = '{records.id}', labels = '{labels}' }";
    let wiki = with_batches(route).await;
    let call = json!({"process": "other", "ids": ["1", "2"], "inputs": {"labels": [1, 2]}});
    let card = wiki.ann.propose(call).await;

    assert_refused_and_pending(&wiki.ann, &card, record("1"), "in one request").await;

    assert_eq!(wiki.writes(), [""; 0]);
}

#[tokio::test]
async fn a_request_that_does_not_list_its_records_is_left_out_whole_or_not_at_all() {
    let rig = Rig::start().await;
    rig.desk.state().in_one_request = Some("delete_tickets");
    let delete = json!({"process": "delete_tickets", "ids": ["3", "4"]});
    let card = rig.ann.propose(json!({"changes": [close_sales(), delete]})).await;
    assert_eq!(json!(card.can_leave_out), json!([{"change": 2, "whole": true, "records": false}]));

    for choice in [json!([{"change": 2, "id": "4"}]), record("3")] {
        assert_refused_and_pending(&rig.ann, &card, choice, "Change 2 sends its records").await;
    }

    confirm_without(&rig.ann, &card, json!([{"change": 2}])).await;
    assert_eq!((rig.desk.written().len(), rig.desk.written_ids()), (3, vec![1, 2, 3]));
}
