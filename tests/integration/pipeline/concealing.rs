//! A record's hidden and masked values are taken out of the application's words.

use rstest::rstest;
use serde_json::{Value, json};

use super::edit;
use super::spelling::lenient;
use crate::desk::Mishap;
use crate::rest::{application, files, note_with};
use crate::rig::{Folder, Rig, User};
use crate::upstream::{Reply, Upstream};

/// What the assistant reads of the first record's receipt. The person's card must say the same.
async fn message(user: &User, proposal: Value) -> String {
    let card = user.confirm(&user.propose(proposal).await).await;
    let status = user.data("get_run_status", json!({"card": card.id})).await;
    assert_eq!(json!(card)["records"][0]["message"], status["records"][0]["message"]);
    status["records"][0]["message"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_hidden_value_is_found_however_a_refusal_writes_it() {
    let rig = Rig::start().await;
    let note = "Owes the bank a great deal of money since the fire";
    for (value, words, concealed) in [
        (json!("1980-02-03"), "Born 1980-02-03.", "Born [hidden]."),
        (json!("1980-02-03T00:00:00Z"), "On 03/02/1980 or Feb 3, 1980", "On [hidden] or [hidden]"),
        (json!("Ada Lovelace"), "Ask ADA  LOVELACE first", "Ask [hidden] first"),
        (json!("5551234567"), "Call 555-123-4567 now", "Call [hidden] now"),
        (json!(85000), "Above 85,000, not 850001", "Above [hidden], not 850001"),
        (json!(19.9), "It costs 19.90", "It costs [hidden]"),
        (json!(["art", "法務"]), "To start art, ask 法務部", "To start [hidden], ask [hidden]部"),
        (json!(note), "Note: owes the bank a great de...", "Note: [hidden]..."),
        (json!(null), "carol@example.org or carol%40example.org", "[hidden] or [hidden]"),
        (json!(null), "Undeclared: SENTINEL-4c1f", "Undeclared: [hidden]"),
        (json!("sales"), "Ticket 1 is open, in sales", "Ticket 1 is open, in sales"),
        (json!(["IS", "CAN"]), "It is in IS, and can wait", "It is in [hidden], and can wait"),
        (json!("ticket"), "That ticket is locked", "That ticket is locked"),
    ] {
        rig.desk.set(1, "internal", value);
        rig.desk.state().mishaps.insert(1, Mishap::Refuses(words.into()));
        assert_eq!(message(&rig.ann, edit(r#"{"title": "New"}"#)).await, concealed);
    }
    assert_eq!(rig.desk.written_ids(), [1; 13]);
}

#[rstest]
#[case::ordinals("1980-02-03", "February 3rd, 1980|3rd February 1980|3rd of February, 1980")]
#[case::more_ordinals("1951-09-22", "Sept. 22nd 1951|September the 22nd, 1951|22nd Sep '51")]
#[case::two_digit_years("1980-02-03", "02/03/80|2/3/80|3-Feb-80|3.02.80|800203|1980/2/3")]
#[case::case("12 Müller Straße", "12 MÜLLER STRASSE|12 Mu\u{308}ller Straße|12 Muller Strasse")]
#[case::greek_case("Οδός", "ΟΔΟΣ")]
#[case::json("12 Müller\nStraße", r"12 M\u00fcller\nStra\u00DFe")]
#[case::surrogates("𠮷田", r"\ud842\udfb7\u7530")]
#[case::url("12 Müller Straße", "12%20M%C3%BCller%20Stra%C3%9Fe|12+M%FCller+Stra%DFe")]
#[case::html("Müller & Søn", "M&uuml;ller &amp; S&oslash;n|M&#252;ller &#38; S&#xF8;n")]
#[case::stored_escaped("M&uuml;ller", "Müller|M&uuml;ller")]
#[tokio::test]
async fn a_hidden_value_is_found_in_any_date_form_case_or_escape(
    #[case] value: &str,
    #[case] forms: &str,
) {
    let rig = Rig::start().await;
    rig.desk.set(1, "internal", json!(value));
    rig.desk.state().mishaps.insert(1, Mishap::Refuses(forms.replace('|', " or ")));
    let concealed = vec!["[hidden]"; forms.split('|').count()].join(" or ");
    assert_eq!(message(&rig.ann, edit(r#"{"title": "New"}"#)).await, concealed);
    assert_eq!(rig.desk.written_ids(), [1]);
}

#[rstest]
#[case::a_number_is_no_short_date("1980-02-03", "Above 2380 or 2,380", "Above 2380 or 2,380")]
#[case::no_escape("nancy", r"Ask STAFF\nancy", r"Ask STAFF\[hidden]")]
#[tokio::test]
async fn a_text_that_only_resembles_a_date_or_an_escape_is_read_as_it_stands(
    #[case] value: &str,
    #[case] words: &str,
    #[case] concealed: &str,
) {
    let rig = Rig::start().await;
    rig.desk.set(1, "internal", json!(value));
    rig.desk.state().mishaps.insert(1, Mishap::Refuses(words.into()));
    assert_eq!(message(&rig.ann, edit(r#"{"title": "New"}"#)).await, concealed);
}

#[tokio::test]
async fn an_echoed_input_does_not_tell_which_guess_was_right() {
    let rig = Rig::start().await;
    let guesses = "1980-02-01 1980-02-02 1980-02-03 1980-02-04";
    rig.desk.set(1, "internal", json!("1980-02-03"));
    let words = format!("Bad title {guesses}, for someone born 1980-02-03");
    rig.desk.state().mishaps.insert(1, Mishap::Refuses(words));

    let message = message(&rig.ann, edit(&json!({"title": guesses}).to_string())).await;

    assert_eq!(message, format!("Bad title {guesses}, for someone born [hidden]"));
}

#[tokio::test]
async fn a_role_that_is_shown_a_field_is_shown_it_in_a_refusal() {
    let lead = "[roles.lead.fields.ticket]\nemail = 'show'";
    let rig = Rig::with(Folder::standard().and("standard.toml", lead)).await;
    rig.desk.change_facts("bob", |facts| facts.roles.extend(["lead".into()]));
    rig.desk.state().mishaps.insert(1, Mishap::Refuses("Ask carol@example.org".into()));
    assert_eq!(message(&rig.bob, edit(r#"{"title": "A"}"#)).await, "Ask carol@example.org");
    assert_eq!(message(&rig.ann, edit(r#"{"title": "B"}"#)).await, "Ask [hidden]");
}

#[rstest]
#[case("read_ticket", json!({"id": "4"}))]
#[case("run_process", json!({"process": "close_tickets", "ids": ["4"]}))]
#[tokio::test]
async fn a_rust_applications_refusal_to_read_or_plan_loses_them_too(
    #[case] tool: &str,
    #[case] arguments: Value,
) {
    let rig = Rig::start().await;
    let refusal = lenient(&rig, |builder| builder).await.call(tool, arguments).await;
    assert_eq!(refusal.data().unwrap()["reason"], "Ticket 4 is locked by [hidden]");
    assert!(rig.desk.written().is_empty());
}

/// The notes, with a process that names a note in an input. Note 1 has values that are not shown.
async fn notes(has_get: bool) -> (Upstream, User, Folder) {
    let upstream = application().await;
    let hidden = json!({
        "salary": 91000,
        "stars": 0,
        "bonus": 500,
        "config": {"key": "hunter2"},
        "owner": {"born": "1980-02-03", "emails": ["ada@example.org"], "cut": "HALF"},
    });
    let note = note_with(1, hidden).to_string().replace("HALF", r"\ud83d");
    upstream.on("GET /api/notes/1", Reply::typed("application/json", note.clone()));
    upstream.on("GET /api/notes", Reply::typed("application/json", format!("[{note}]")));
    let words = "Note 1: ada@example.org, born 1980-02-03, earns 91000 and has the key hunter2.";
    for route in ["PATCH /api/notes/1", "POST /api/copies"] {
        upstream.on(route, Reply::json(json!({"message": words})).status(422));
    }
    let copy = "[processes.copy]\ntakes = 'none'\nrequest = 'POST /copies'\n\
                inputs.of = { id_of = 'note', required = true }\nbody = { of = '{of}' }";
    let folder = files(&upstream.url).and("connector.toml", copy);
    folder.replace("standard.toml", r#"["finish","#, r#"["copy", "finish","#);
    if !has_get {
        folder.replace("connector.toml", "get = \"/notes/{id}\"\n", "");
    }
    let gateway = folder.builder().unwrap().open().await.unwrap();
    let ann = User::add(&gateway, "ann", "credential-of-ann").await;
    (upstream, ann, folder)
}

#[rstest]
#[case::pinned(json!({"process": "finish", "ids": ["1"]}))]
#[case::named_by_an_input(json!({"process": "copy", "inputs": {"of": "1"}}))]
#[tokio::test]
async fn a_422_loses_the_records_hidden_secret_and_undeclared_values(
    #[case] proposal: Value,
    #[values(true, false)] has_get: bool,
) {
    let (upstream, ann, _folder) = notes(has_get).await;
    assert_eq!(
        message(&ann, proposal).await,
        "Note 1: [hidden], born [hidden], earns [hidden] and has the key [hidden]."
    );
    assert_eq!(upstream.take().iter().filter(|it| !it.line.starts_with("GET ")).count(), 1);
}

#[tokio::test]
async fn words_about_a_record_that_cannot_be_read_are_left_out() {
    let (upstream, ann, _folder) = notes(true).await;
    let script = upstream.clone();
    upstream.handle("POST /api/copies", move |_| {
        script.on("GET /api/notes/1", Reply::empty(503));
        Reply::json(json!({"message": "Born 1980-02-03."})).status(422)
    });
    let message = message(&ann, json!({"process": "copy", "inputs": {"of": "1"}})).await;
    assert!(message.starts_with("The application's words are left out"), "{message}");
}

#[rstest]
#[case::status(Reply::empty(500), "The application answered 500 Internal Server Error.")]
#[case::no_answer(Reply::HangUp, "The connection closed with no answer.")]
#[tokio::test]
async fn the_gateways_own_sentence_is_neither_marked_nor_left_out(
    #[case] reply: Reply,
    #[case] sentence: &str,
) {
    let (upstream, ann, _folder) = notes(true).await;
    upstream.on("PATCH /api/notes/1", reply.clone());
    assert_eq!(message(&ann, json!({"process": "finish", "ids": ["1"]})).await, sentence);

    let script = upstream.clone();
    upstream.handle("POST /api/copies", move |_| {
        script.on("GET /api/notes/1", Reply::empty(503));
        reply.clone()
    });
    assert_eq!(message(&ann, json!({"process": "copy", "inputs": {"of": "1"}})).await, sentence);
}

#[rstest]
#[case::undeclared("", "Stars must be above 0.")]
#[case::declared("stars = 'stars'", "Stars must be above [hidden].")]
#[tokio::test]
async fn a_zero_is_hidden_only_if_a_declared_field_holds_it(
    #[case] field: &str,
    #[case] concealed: &str,
) {
    let (upstream, ann, folder) = notes(true).await;
    let refusal = Reply::json(json!({"message": "Stars must be above 0."})).status(422);
    upstream.on("PATCH /api/notes/1", refusal);
    let fields = "[entities.note.fields]";
    folder.replace("connector.toml", fields, &format!("{fields}\n{field}"));
    let ann = ann.on(&folder.builder().unwrap().open().await.unwrap()).await;
    assert_eq!(message(&ann, json!({"process": "finish", "ids": ["1"]})).await, concealed);
}
