//! An edit at a record's own path sets the fields that its body names, without being told.

use countersign_gateway::card::CardStatus;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Wiki, changes, on_page};

const EDIT: &str = "entity = 'page'\ntakes = 'one'\nrequest = 'PATCH /pages/{id}'\n";

#[rstest]
#[case::plain("inputs.it = 'text'\nbody.title = '{it}'", json!("New"), "New")]
#[case::wrapped("inputs.it = 'text'\nbody.page.title = '{it}'", json!("New"), "New")]
#[case::in_a_template("inputs.it = 'text'\nbody.title = 'Re: {it}'", json!("New"), "Re: New")]
#[case::a_member("inputs.it.members.a = 'text'\nbody.title = '{it.a}'", json!({"a": "New"}), "New")]
#[case::an_object(
    "inputs.it.members.title = 'text'\nbody.page = '{it}'",
    json!({"title": "New"}),
    "New"
)]
#[tokio::test]
async fn a_field_that_an_edits_body_names_is_shown_watched_and_verified(
    #[case] process: &str,
    #[case] given: Value,
    #[case] after: &str,
) {
    let wiki = Wiki::with_other(&format!("{EDIT}{process}")).await;
    let edit = on_page("other", json!({"it": given}));
    let card = wiki.ann.propose(edit.clone()).await;
    assert_eq!(changes(&card), json!([["title", "Old", after]]));
    wiki.set("title", "Theirs");

    assert_eq!(wiki.ann.confirm(&card).await.status, CardStatus::Refused);
    assert_eq!(wiki.writes(), [""; 0]);

    assert_eq!(wiki.run(edit).await, ["1 accepted verified"]);
    assert_eq!(wiki.writes().len(), 1);
}

#[rstest]
#[tokio::test]
async fn an_edit_cannot_set_a_masked_field_that_its_body_names(
    #[values("PATCH", "PUT")] method: &str,
) {
    let inputs = "inputs = { a = 'text', b = 'text' }\nbody = { email = '{a}', title = '{b}' }";
    let wiki = Wiki::with_other(&(EDIT.replace("PATCH", method) + inputs)).await;
    let result =
        wiki.ann.call("run_process", on_page("other", json!({"a": "b@example.org"}))).await;
    assert!(result.code().is_some(), "{}", result.text());
    assert!(wiki.ann.person.cards().await.unwrap().is_empty());

    let card = wiki.ann.propose(on_page("other", json!({"b": "New"}))).await;
    assert_eq!(changes(&card), json!([["title", "Old", "New"]]));
}

#[rstest]
#[case::beneath_the_record("PUT /pages/{id}/reviewer")]
#[case::an_action("POST /pages/{id}")]
#[tokio::test]
async fn a_request_that_is_no_edit_of_the_record_sets_none_of_its_fields(#[case] request: &str) {
    let process = EDIT.replace("PATCH /pages/{id}", request);
    let wiki = Wiki::with_other(&(process + "inputs.it = 'text'\nbody.email = '{it}'")).await;
    let card = wiki.ann.propose(on_page("other", json!({"it": "b@example.org"}))).await;
    assert_eq!(changes(&card), json!([]));
}

#[tokio::test]
async fn an_object_that_an_edit_names_by_its_id_is_watched() {
    let wiki = Wiki::with(|folder| {
        let process =
            format!("[processes.other]\n{EDIT}inputs.it = 'integer'\nbody.stage = '{{it}}'");
        folder.append("connector.toml", &process);
        folder.replace(
            "connector.toml",
            "tags = \"tags[]\"",
            "tags = 'tags[]'\nstage = 'stage.name'",
        );
        folder.replace("standard.toml", r#"["edit""#, r#"["other", "edit""#);
    })
    .await;
    wiki.set("stage", json!({"name": "Draft"}));
    let card = wiki.ann.propose(on_page("other", json!({"it": 2}))).await;
    wiki.set("stage", json!({"name": "Theirs"}));

    assert_eq!(wiki.ann.confirm(&card).await.status, CardStatus::Refused);
    assert_eq!(wiki.writes(), [""; 0]);
}

#[tokio::test]
async fn a_pending_card_that_lacks_the_field_is_still_sent() {
    let wiki = Wiki::with_other(&format!("{EDIT}inputs.it = 'text'\nbody.colour = '{{it}}'")).await;
    let card = wiki.ann.propose(on_page("other", json!({"it": "red"}))).await;
    assert_eq!(changes(&card), json!([]));
    let fields = "[entities.page.fields]";
    wiki.folder.replace("connector.toml", fields, &format!("{fields}\ncolour = 'colour'"));
    wiki.folder.append("standard.toml", "colour = 'show'");
    let gateway = wiki.folder.builder().unwrap().open().await.unwrap();

    let card = wiki.ann.on(&gateway).await.confirm(&card).await;

    assert_eq!(card.status, CardStatus::Finished);
    assert_eq!(wiki.writes(), [r#"PATCH /pages/1 {"colour":"red"}"#]);
}
