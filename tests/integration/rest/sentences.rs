//! A card's sentence and context, with the related records that they show.

use countersign_gateway::card::{CardStatus, SentencePart, Shown};
use countersign_gateway::{Card, Code};
use serde_json::{Value, json};

use super::{Notes, note_with};
use crate::rig::Folder;
use crate::upstream::Reply;

const FINISH: &str = r#"[processes.finish]
sentence = "Finish {records}[, called {record.title}][ in {folder.name}][ for {record.salary}]"
context = ["record.cost", "record.salary", "folder.name", "folder.size", "folder.lock"]"#;

fn folder(name: &str, size: u32) -> Reply {
    Reply::json(
        json!({"slug": "work", "address": "/f", "name": name, "size": size, "lock": "SENTINEL"}),
    )
}

fn note(id: usize, cost: usize) -> Reply {
    Reply::json(note_with(id, json!({"folder": "work", "cost": cost, "salary": 987654})))
}

/// Notes 1 and 2 in the folder `work`. A note's salary and a folder's lock are hidden.
async fn notes(prepare: impl FnOnce(&Folder)) -> Notes {
    Notes::with(|files, upstream| {
        files.replace("connector.toml", "folder = \"folder\"", "folder = { id_of = \"folder\" }");
        let fields = "fields.name = \"name\"\nfields.size.type = \"integer\"\nfields.lock.for_policies = true";
        files.replace("connector.toml", "fields.name = \"name\"", fields);
        files.replace("connector.toml", "[processes.finish]", FINISH);
        files.replace("standard.toml", "folder = { name", "folder = { size = \"show\", name");
        prepare(files);
        upstream.on("GET /api/folders/work", folder("Work", 2));
        for id in [1, 2] {
            upstream.on(&format!("GET /api/notes/{id}"), note(id, id * 10));
            upstream.on(&format!("PATCH /api/notes/{id}"), Reply::empty(204));
        }
    })
    .await
}

fn finish(ids: &[&str]) -> Value {
    json!({"process": "finish", "ids": ids})
}

/// The sentence, with each value between angle brackets.
fn sentence(shown: &Shown) -> String {
    let each = shown.sentence.iter().map(|part| match part {
        SentencePart::Words(words) => words.plain().into_owned(),
        SentencePart::Value(value) => format!("<{}>", value.plain()),
    });
    each.collect()
}

fn assert_refused_as_changed(notes: &Notes, card: &Card) {
    assert_eq!(card.refusal.as_ref().map(|it| it.code), Some(Code::Changed));
    assert_eq!(notes.writes(), [""; 0]);
}

#[tokio::test]
async fn a_sentence_and_its_context_show_only_what_the_whitelist_does() {
    let notes = notes(|_| {}).await;

    let card = notes.ann.propose(finish(&["1"])).await;

    assert_eq!(sentence(&card.shown), "Finish note <1>, called <Note 1> in <Work>");
    let context = json!([
        {"label": "cost", "value": 10},
        {"label": "folder › name", "value": "Work"},
        {"label": "folder › size", "value": 2},
    ]);
    assert_eq!(json!(card.shown.context), context);
    let all = json!(card).to_string();
    assert!(!all.contains("SENTINEL") && !all.contains("987654"), "{all}");
    assert_eq!(notes.ann.confirm(&card).await.status, CardStatus::Finished);
    assert_eq!(notes.writes(), [r#"PATCH /api/notes/1 {"state":"done"}"#]);
}

#[tokio::test]
async fn many_records_are_counted_and_each_has_the_context_in_which_it_differs() {
    let notes = notes(|_| {}).await;

    let shown = notes.ann.propose(finish(&["1", "2"])).await.shown;

    assert_eq!(sentence(&shown), "Finish 2 notes in <Work>");
    assert_eq!(shown.context.len(), 2);
    assert_eq!(json!(shown.records[1].context), json!([{"label": "cost", "value": 20}]));
    assert_eq!(notes.lines().iter().filter(|it| it.contains("folders")).count(), 1);
}

#[tokio::test]
async fn a_related_record_is_not_read_if_the_field_that_names_it_is_hidden() {
    let notes = notes(|files| files.replace("standard.toml", "folder = \"show\"\n", "")).await;

    let card = notes.ann.propose(finish(&["1"])).await;

    assert_eq!(sentence(&card.shown), "Finish note <1>, called <Note 1>");
    assert_eq!(notes.distinct_lines(), ["GET /api/notes/1"]);
}

#[tokio::test]
async fn a_hidden_related_record_is_left_out_as_a_missing_one_is() {
    let rule = "[[rows]]\nentity = \"folder\"\nfield = \"/lock\"\nhide = [\"SENTINEL\"]";
    let (hiding, lacking) =
        (notes(|it| it.append("standard.toml", rule)).await, notes(|_| {}).await);
    lacking.upstream.on("GET /api/folders/work", Reply::empty(404));

    let hidden = hiding.ann.propose(finish(&["1"])).await.shown;

    assert_eq!(sentence(&hidden), "Finish note <1>, called <Note 1>");
    assert_eq!(hidden, lacking.ann.propose(finish(&["1"])).await.shown);
}

#[tokio::test]
async fn a_sentence_that_needs_a_hidden_value_gives_way_to_the_default() {
    let required = |it: &Folder| {
        it.replace("connector.toml", "[ for {record.salary}]", " for {record.salary}")
    };
    let notes = notes(required).await;

    assert_eq!(sentence(&notes.ann.propose(finish(&["1"])).await.shown), "finish: note <1>");
}

#[tokio::test]
async fn a_card_whose_related_record_changed_says_so_and_does_not_run() {
    let notes = notes(|_| {}).await;
    let card = notes.ann.propose(finish(&["1"])).await;
    notes.upstream.on("GET /api/folders/work", folder("Private", 2));

    let precheck = notes.ann.person.precheck(&card.id).await.unwrap();
    let again = notes.ann.propose(finish(&["1"])).await;

    let fields = json!([{"label": "name", "was": "Work", "now": "Private"}]);
    let changed = json!([{"kind": "folder", "id": "work", "reason": "changed", "fields": fields}]);
    assert_eq!(json!(precheck.changed), changed);
    assert!(again.id != card.id && sentence(&again.shown).ends_with("<Private>"));
    assert_refused_as_changed(&notes, &notes.ann.confirm(&card).await);
}

#[rstest::rstest]
#[case(&["2"])]
#[case(&["1", "2"])]
#[tokio::test]
async fn a_card_whose_context_changed_does_not_run(#[case] ids: &[&str]) {
    let notes = notes(|_| {}).await;
    let card = notes.ann.propose(finish(ids)).await;
    notes.upstream.on("GET /api/notes/2", note(2, 99));

    assert_refused_as_changed(&notes, &notes.ann.confirm(&card).await);
}

#[tokio::test]
async fn a_bulk_run_goes_on_when_its_own_requests_move_its_context() {
    let notes = notes(|_| {}).await;
    let later = notes.upstream.clone();
    notes.upstream.handle("PATCH /api/notes/1", move |_| {
        later.on("GET /api/folders/work", folder("Work", 1));
        later.on("GET /api/notes/2", note(2, 5));
        Reply::empty(204)
    });

    notes.run(finish(&["1", "2"])).await;

    assert_eq!(notes.writes().len(), 2);
}

#[tokio::test]
async fn each_change_of_a_card_has_its_own_sentence() {
    let order =
        "[processes.order]\nsentence = \"Order {count} [[boxes]] in {sizes} for {to.name}\"";
    let notes = notes(|it| it.replace("connector.toml", "[processes.order]", order)).await;
    let inputs = json!({"count": 3, "sizes": ["s", "m"], "to": {"name": "Ida"}});

    let changes = json!([finish(&["1", "2"]), {"process": "order", "inputs": inputs}]);
    let shown = notes.ann.propose(json!({"changes": changes})).await.shown;

    let sentences = Vec::from_iter(shown.changes.iter().map(sentence));
    assert_eq!(sentences, ["Finish 2 notes in <Work>", "Order <3> [boxes] in <s>, <m> for <Ida>"]);
}
