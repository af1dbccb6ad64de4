//! Rules that look up a related record, a card's other changes or the time, and their evidence.

use countersign_review::{OpenOperator, Selection};
use serde_json::json;

use super::{CREDENTIAL, Notes, note_with};
use crate::cards::leaving_out::{confirm_without, record};
use crate::upstream::Reply;

const RULES: &str = r#"
[[limits]]
process = "finish"
related = "folder"
field = "/lock"
refuse = ["SENTINEL"]

[[limits]]
process = "order"
input = "/count"
max_sum = 10

[[limits]]
process = "order"
hours = { from = "00:00", to = "24:00", zone = "Asia/Tokyo" }

[[rows]]
entity = "note"
field = "/folder"
hide = ["private"]
"#;

fn folder(slug: &str, lock: &str) -> Reply {
    Reply::json(json!({"slug": slug, "address": "/f", "name": "A folder", "lock": lock}))
}

/// Notes 1 and 2 in the folder `work`, 3 in the locked `done`, and the hidden 4.
async fn notes() -> Notes {
    Notes::with(|files, upstream| {
        files.replace("connector.toml", "folder = \"folder\"", "folder = { id_of = \"folder\" }");
        let lock = "fields.name = \"name\"\nfields.lock.for_policies = true";
        files.replace("connector.toml", "fields.name = \"name\"", lock);
        files.append("standard.toml", RULES);
        upstream.on("GET /api/folders/work", folder("work", "none"));
        upstream.on("GET /api/folders/done", folder("done", "SENTINEL"));
        for (id, slug) in [(1, "work"), (2, "work"), (3, "done"), (4, "private")] {
            let note = note_with(id, json!({"folder": slug}));
            upstream.on(&format!("GET /api/notes/{id}"), Reply::json(note));
        }
    })
    .await
}

#[tokio::test]
async fn a_related_record_is_read_as_the_person_and_its_hidden_field_stays_hidden() {
    let notes = notes().await;

    let (_, text) = notes.refusal("run_process", json!({"process": "finish", "ids": ["3"]})).await;

    assert!(text.contains("refused-value") && !text.contains("SENTINEL"), "{text}");
    let read = notes.requests().pop().unwrap();
    assert_eq!(read.line, "GET /api/folders/done");
    assert_eq!(read.headers["authorization"], format!("Bearer {CREDENTIAL}"));
}

#[tokio::test]
async fn a_related_record_that_changes_during_a_run_stops_the_records_after_it() {
    let notes = notes().await;
    let later = notes.upstream.clone();
    notes.upstream.handle("PATCH /api/notes/1", move |_| {
        later.on("GET /api/folders/work", folder("work", "SENTINEL"));
        Reply::empty(204)
    });

    let card = notes.run(json!({"process": "finish", "ids": ["1", "2"]})).await;

    assert!(notes.ann.outcomes(&card).await[1].starts_with("2 not_sent"));
    assert_eq!(notes.writes(), [r#"PATCH /api/notes/1 {"state":"done"}"#]);
}

#[tokio::test]
async fn every_look_up_replays_from_the_log_alone() {
    let notes = notes().await;
    let orders = |count| json!({"changes": [{"process": "order", "inputs": {"count": 6}}, {"process": "order", "inputs": {"count": count}}]});
    notes.run(json!({"process": "finish", "ids": ["1", "2"]})).await;
    notes.refusal("run_process", json!({"process": "finish", "ids": ["3"]})).await;
    notes.run(orders(4)).await;
    notes.refusal("run_process", orders(5)).await;
    notes.refusal("read_note", json!({"id": "4"})).await;
    notes.upstream.take();

    let operator = notes.folder.builder().unwrap().operator().await.unwrap();
    let mut findings = Vec::new();
    let found = |seq, finding| findings.push(json!([seq, finding]));
    let counts = operator.replay(Selection::default(), None, &|_, _| (), found).await.unwrap();

    assert_eq!(json!(findings), json!([]));
    assert!(json!(counts)["same"].as_u64().unwrap() >= 7, "{}", json!(counts));
    assert!(notes.upstream.take().is_empty());
}

#[tokio::test]
async fn a_related_record_is_not_watched_for_a_record_that_is_left_out() {
    let notes = notes().await;
    notes.upstream.on("GET /api/folders/done", folder("done", "none"));
    notes.upstream.on("PATCH /api/notes/1", Reply::empty(204));
    let card = notes.ann.propose(json!({"process": "finish", "ids": ["1", "3"]})).await;
    notes.upstream.on("GET /api/folders/done", folder("done", "SENTINEL"));

    confirm_without(&notes.ann, &card, record("3")).await;

    let writes = notes.requests().into_iter().filter(|it| !it.line.starts_with("GET "));
    assert_eq!(Vec::from_iter(writes.map(|it| it.line)), ["PATCH /api/notes/1"]);
}
