//! A confirmed card is sent, or says truly why it was not.

use std::sync::atomic::{AtomicUsize, Ordering};

use rstest::rstest;
use serde_json::{Value, json};

use super::{Wiki, on_page};
use crate::upstream::Reply;

/// Answers page 1 at the proposal and at the confirmation, and gives `reply` from then on.
fn fail_the_last_look(wiki: &Wiki, reply: Reply) {
    let reads = AtomicUsize::new(0);
    let page = Reply::json(wiki.page.lock().unwrap().clone());
    wiki.upstream.handle("GET /pages/1", move |_| match reads.fetch_add(1, Ordering::SeqCst) {
        0 | 1 => page.clone(),
        _ => reply.clone(),
    });
}

/// Pages `ids` can be read at the proposal and at the confirmation, and then answer `status`.
fn pages_that_turn(wiki: &Wiki, ids: impl IntoIterator<Item = u32>, status: u16) {
    for id in ids {
        let reads = AtomicUsize::new(0);
        wiki.upstream.handle(&format!("GET /pages/{id}"), move |_| {
            match reads.fetch_add(1, Ordering::SeqCst) {
                0 | 1 => Reply::json(json!({"id": id, "title": "Old"})),
                _ => Reply::empty(status),
            }
        });
    }
}

#[rstest]
#[case::given_key("key.id = { given = true }", "/memos/{id}", "4", "/memos/4")]
#[case::constant_id("id = 'memo'", "/memo", "memo", "/memo")]
#[tokio::test]
async fn a_process_on_a_record_whose_reply_gives_no_key_is_sent_once(
    #[case] key: &str,
    #[case] route: &str,
    #[case] id: &str,
    #[case] path: &str,
) {
    let wiki = Wiki::with(|folder| {
        folder.append(
            "connector.toml",
            &format!(
                "[entities.memo]\n{key}\nurl = '{route}'\nget = '{route}'\nfields.title = 'title'\n\
                 [processes.pin]\nentity = 'memo'\ntakes = 'one'\nrequest = 'PUT {route}/pin'"
            ),
        );
        folder.replace("standard.toml", r#"["edit"]"#, r#"["edit", "pin"]"#);
        folder.replace("standard.toml", r#"["page"]"#, r#"["page", "memo"]"#);
        folder.append("standard.toml", "[fields.memo]\ntitle = 'show'");
    });
    let wiki = wiki.await;
    wiki.upstream.on(&format!("GET {path}"), Reply::json(json!({"title": "A memo"})));
    wiki.upstream.on(&format!("PUT {path}/pin"), Reply::empty(204));

    let outcomes = wiki.run(json!({"process": "pin", "ids": [id]})).await;

    assert_eq!(outcomes, [format!("{id} accepted not_attempted")]);
    assert_eq!(wiki.writes(), [format!("PUT {path}/pin")]);
}

#[rstest]
#[case(Reply::empty(401), "credential_rejected", "does not accept")]
#[case(Reply::empty(500), "unreadable", "status 500")]
#[case(Reply::empty(400), "unreadable", "status 400")]
#[case(Reply::typed("text/html", "<p>Maintenance"), "unreadable", "not JSON")]
#[tokio::test]
async fn a_failed_read_before_a_write_is_reported_and_logged_as_what_it_was(
    #[case] reply: Reply,
    #[case] reason: &str,
    #[case] cause: &str,
) {
    let wiki = Wiki::start().await;
    fail_the_last_look(&wiki, reply);
    let card = wiki.ann.propose(on_page("edit", json!({"title": "New"}))).await;

    wiki.ann.confirm(&card).await;

    let status = wiki.ann.data("get_run_status", json!({"card": card.id})).await;
    let record = &status["records"][0];
    assert_eq!(json!([record["receipt"], record["reason"]]), json!(["not_sent", reason]));
    assert!(record["cause"].as_str().unwrap().contains(cause), "{record}");
    assert_eq!(status["conclusion"], "not_sent");
    assert_eq!(wiki.writes(), [""; 0]);
    wiki.gateway.shutdown().await;
    assert!(wiki.folder.state_holds(&format!(r#""reason":"{reason}""#)));
}

#[tokio::test]
async fn records_that_were_not_tried_do_not_take_the_reason_of_those_that_were() {
    let wiki = Wiki::start().await;
    pages_that_turn(&wiki, 1..=4, 500);

    let edit = json!({"process": "edit", "ids": ["1", "2", "3", "4"], "inputs": {"title": "New"}});
    let outcomes = wiki.run(edit).await;

    assert_eq!(
        outcomes[2..],
        ["3 not_sent(unreadable) not_attempted", "4 not_sent(not_tried) not_attempted"]
    );
    assert_eq!(wiki.writes(), [""; 0]);
}

#[rstest]
#[case(404, "gone")]
#[case(500, "unreadable")]
#[tokio::test]
async fn a_record_that_holds_back_a_batch_is_told_from_the_rest(
    #[case] status: u16,
    #[case] reason: &str,
) {
    let batch =
        "entity = 'page'\ntakes = 'batch'\nrequest = 'POST /archive'\nbody = '{records.id}'";
    let wiki = Wiki::with_other(batch).await;
    pages_that_turn(&wiki, [2], status);

    let outcomes =
        wiki.run(json!({"process": "other", "ids": ["1", "2"], "inputs": Value::Null})).await;

    let cause = format!("2 not_sent({reason}) not_attempted");
    assert_eq!(outcomes, [cause.as_str(), "1 not_sent(same_request) not_attempted"]);
    assert_eq!(wiki.writes(), [""; 0]);
}

#[tokio::test]
async fn a_record_that_is_gone_at_confirmation_is_not_said_to_have_changed() {
    let wiki = Wiki::start().await;
    let card = wiki.ann.propose(on_page("edit", json!({"title": "New"}))).await;
    wiki.upstream.on("GET /pages/1", Reply::empty(404));

    let refusal = wiki.ann.confirm(&card).await.refusal.unwrap();

    assert!(refusal.message.starts_with("A record is gone"), "{refusal}");
    assert_eq!(wiki.writes(), [""; 0]);
}
