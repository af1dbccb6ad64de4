//! What the assistant was shown in part is never written back as the whole.

use countersign_gateway::Code;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Wiki, changes, on_page};
use crate::pages::{Browser, assert_reads};
use crate::server::Served;

/// The connector cuts it after "quarter,".
const LONG: &str = "The warehouse in Leeds closes at the end of the next quarter, and all its stock \
                    moves to York. Nobody may tell the suppliers yet.";

async fn assert_refused(wiki: &Wiki, process: &str, inputs: Value, how: &str) {
    let result = wiki.ann.call("run_process", on_page(process, inputs)).await;
    assert_eq!(result.code(), Some(Code::InvalidValue), "{}", result.text());
    assert!(result.text().contains(how), "{}", result.text());
    assert!(wiki.ann.person.cards().await.unwrap().is_empty());
    assert_eq!(wiki.writes(), [""; 0]);
}

#[rstest]
#[case::as_read(|it: &str| it.to_owned())]
#[case::added_to(|it: &str| format!("Urgent: {it} Ask Bo."))]
#[case::edited(|it: &str| it.replace("Leeds", "Hull"))]
#[case::without_its_mark(|it: &str| it.replace('…', ""))]
#[case::with_dots(|it: &str| it.replace('…', "..."))]
#[case::all_three(|it: &str| it.replace("Leeds", "Hull").replace('…', ". Ask Bo."))]
#[case::in_capitals(|it: &str| it.to_uppercase().replace('…', ""))]
#[tokio::test]
async fn a_cut_text_is_not_written_back(#[case] change: fn(&str) -> String) {
    let wiki = Wiki::start().await;
    wiki.set("body", LONG);
    let text = change(wiki.read("body").await.as_str().unwrap());
    assert_refused(&wiki, "edit", json!({"text": text}), "cut short").await;
}

#[rstest]
#[case::near_the_cut(4, Some(Code::InvalidValue))]
#[case::well_before_it(2, None)]
#[case::well_after_it(8, None)]
#[tokio::test]
async fn a_text_in_other_words_is_refused_only_if_it_breaks_off_where_the_read_did(
    #[case] sentences: usize,
    #[case] code: Option<Code>,
) {
    let wiki = Wiki::with(|it| it.replace("connector.toml", "cut = 60", "cut = 200")).await;
    wiki.set("body", LONG.repeat(5));
    let text = "Das Lager schließt zum Ende des nächsten Quartals. ".repeat(sentences) + "Und…";
    let result = wiki.ann.call("run_process", on_page("edit", json!({"text": text}))).await;
    assert_eq!((result.code(), wiki.writes()), (code, vec![]));
}

#[rstest]
#[case::shortened(|it: &str| it[..80].to_owned() + " …")]
#[case::shortened_and_added_to(|it: &str| it[..40].to_owned() + "… Ask Bo.")]
#[case::in_capitals(|it: &str| it.to_uppercase().replace('…', ""))]
#[tokio::test]
async fn a_part_of_a_cut_text_is_not_written_back(#[case] change: fn(&str) -> String) {
    let cut = |folder: &crate::rig::Folder| {
        folder.replace("connector.toml", "cut = 60", "cut = 2000");
        folder.replace("standard.toml", r#"body = "show""#, r#"body = "cut:200""#);
    };
    let wiki = Wiki::with(cut).await;
    wiki.set("body", Vec::from_iter((0..400).map(|it| format!("word{it}"))).join(" "));
    let text = change(wiki.read("body").await.as_str().unwrap());
    assert_refused(&wiki, "edit", json!({"text": text}), "cut short").await;
}

#[tokio::test]
async fn a_whole_text_that_ends_in_an_ellipsis_can_be_edited() {
    let wiki = Wiki::start().await;
    wiki.set("body", "The warehouse in Leeds closes, or so they say…");
    let text = wiki.read("body").await.as_str().unwrap().replace("Leeds", "Hull");
    assert_eq!(wiki.run(on_page("edit", json!({"text": text}))).await, ["1 accepted verified"]);
    assert_eq!(wiki.writes(), [format!("PATCH /pages/1 {}", json!({"body": text}))]);
}

#[tokio::test]
async fn a_text_that_a_policy_cut_or_that_repeats_itself_is_not_written_back() {
    let cut = |folder: &crate::rig::Folder| {
        folder.replace("standard.toml", r#"body = "show""#, r#"body = "cut:30""#)
    };
    let wiki = Wiki::with(cut).await;
    wiki.set("body", "x".repeat(50));
    assert_refused(&wiki, "edit", json!({"text": "x".repeat(30) + " and more"}), "cut short").await;
}

#[rstest]
#[case::a_new_text("It stays open.".into())]
#[case::with_an_ellipsis("More soon…".into())]
#[case::as_long_as_the_cut("Our plans have changed, so watch this space for more news soon…".into())]
#[case::the_whole_with_an_ellipsis(LONG.replace("yet.", "yet…"))]
#[case::the_whole_with_an_edit(LONG.replace("York", "Hull"))]
#[case::cleared(String::new())]
#[tokio::test]
async fn a_long_text_can_be_replaced_and_the_card_has_all_of_it(#[case] text: String) {
    let wiki = Wiki::start().await;
    wiki.set("body", LONG);
    let card = wiki.ann.propose(on_page("edit", json!({"text": text}))).await;
    assert_eq!(changes(&card), json!([["body", LONG, text]]));

    wiki.ann.confirm(&card).await;

    assert_eq!(wiki.writes(), [format!("PATCH /pages/1 {}", json!({"body": text}))]);
}

#[tokio::test]
async fn a_redacted_text_is_not_written_back_though_the_word_can_be() {
    let wiki = Wiki::start().await;
    wiki.set("body", "Use db://app:hunter2@db/x");
    let text = format!("{}, not the replica.", wiki.read("body").await.as_str().unwrap());
    assert_refused(&wiki, "edit", json!({"text": text}), "redacted").await;

    let card =
        wiki.ann.propose(on_page("edit", json!({"title": "[redacted]", "text": "Ask Bo."}))).await;
    assert_eq!(changes(&card)[1][1], "Use db://app:[redacted]@db/x");
}

#[rstest]
#[case::as_read(51)]
#[case::without_its_mark(50)]
#[tokio::test]
async fn a_cut_list_is_not_written_back(#[case] kept: usize) {
    let wiki = Wiki::start().await;
    wiki.set("tags", (0..60).map(|it| format!("tag {it}")).collect::<Value>());
    let mut tags = wiki.read("tags").await.as_array().unwrap()[..kept].to_vec();
    tags.push("new".into());
    assert_refused(&wiki, "edit", json!({"tags": tags}), "cut short").await;
}

#[rstest]
#[case("email", "email", "masked")]
#[case("address", "email", "masked")]
#[case("body", "body", "cut short")]
#[case("content", "body", "cut short")]
#[tokio::test]
async fn an_input_that_names_no_field_cannot_write_back_a_part_either(
    #[case] input: &str,
    #[case] field: &str,
    #[case] how: &str,
) {
    let process = format!(
        "entity = 'page'\ntakes = 'one'\nrequest = 'POST /pages/{{id}}/edit'\n\
         inputs.{input} = 'text'\nbody.{input} = '{{{input}}}'"
    );
    let wiki = Wiki::with_other(&process).await;
    wiki.set("body", LONG);
    assert_refused(&wiki, "other", json!({input: wiki.read(field).await}), how).await;
}

#[tokio::test]
async fn a_present_value_that_no_card_can_hold_is_not_overwritten() {
    let wiki = Wiki::with(|it| it.append("countersign.toml", "[limits]\ncard_bytes = 100")).await;
    wiki.set("body", LONG);
    let result = wiki.ann.call("run_process", on_page("edit", json!({"text": "New"}))).await;
    assert_eq!((result.code(), wiki.writes()), (Some(Code::CannotBeShown), vec![]));
}

#[tokio::test]
async fn the_page_says_what_a_long_text_would_lose() {
    let served = Served::start().await;
    served.desk.set(1, "title", json!(LONG));
    let shorter = LONG.replace(" Nobody may tell the suppliers yet.", "");
    let card = served.ann.propose(on_page("edit_ticket", json!({"title": shorter}))).await;

    let page =
        Browser::signed_in(&served, &served.ann).await.open(&format!("/cards/{}", card.id)).await;

    assert_reads(
        &page,
        &["Removes or rewrites 35 characters", "Nobody may tell the suppliers yet."],
    );
}
