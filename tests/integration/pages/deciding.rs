//! What a card's page tells a person who is about to decide.

use countersign_gateway::Card;
use countersign_gateway::application::Takes;
use serde_json::{Value, json};

use super::{Browser, assert_reads, hidden};
use crate::desk::{Mishap, SENTINEL};
use crate::server::{Reply, Served, send};

const LIKE: &str = "like change";

async fn page(served: &Served, card: &Card) -> Reply {
    Browser::signed_in(served, &served.ann).await.open(&format!("/cards/{}", card.id)).await
}

fn edit(inputs: Value) -> Value {
    json!({"process": "edit_ticket", "ids": ["1"], "inputs": inputs})
}

async fn with_a_sentence() -> Served {
    let served = Served::start().await;
    served.desk.change_process("edit_ticket", |process| {
        let sentence = "Note {note} on {record.title}[ for {record.email}][ by {record.internal}]";
        process.sentence = Some(sentence.parse().unwrap());
        process.context = vec!["record.queue".into(), "record.internal".into()];
    });
    served
}

#[tokio::test]
async fn the_sentence_leads_the_card_the_inbox_and_the_history_and_rest_gives_its_parts() {
    let served = with_a_sentence().await;
    let card = served.ann.propose(edit(json!({"note": "urgent"}))).await;

    let (page, mut browser) =
        (page(&served, &card).await, Browser::signed_in(&served, &served.ann).await);
    let rest = served.get(&format!("/v1/cards/{}", card.id)).bearer_auth(&served.ann.person_token);
    let rest: Value = serde_json::from_str(&send(rest).await.text).unwrap();

    let sentence = "Note urgent on Ticket 1 for c***@example.org";
    assert_reads(&page, &[sentence, "noteurgent", "queue sales", "Confirm"]);
    assert_reads(&browser.open("/cards").await, &[sentence]);
    assert_eq!(rest["shown"]["sentence"][1], json!({"value": "urgent"}));
    assert!(!page.text.contains(SENTINEL) && !page.text.contains("carol"));
    served.ann.confirm(&card).await;
    for path in ["/actions".into(), format!("/actions/{}", card.id)] {
        assert_reads(&browser.open(&path).await, &[sentence, "Finished"]);
    }
}

#[tokio::test]
async fn an_amount_for_several_records_is_not_taken_for_their_total() {
    let served = Served::start().await;
    served.desk.change_process("edit_ticket", |it| it.takes = Takes::Many);
    let mut proposal = edit(json!({"cost": 150, "note": "urgent"}));
    let one = page(&served, &served.ann.propose(proposal.clone()).await).await;
    proposal["ids"] = json!(["1", "2"]);
    let two = page(&served, &served.ann.propose(proposal).await).await;

    assert_reads(&two, &["150 for each of the 2 tickets", "Confirm"]);
    assert_eq!([one, two].map(|it| it.text.matches("for each").count()), [0, 1]);
}

#[tokio::test]
async fn a_value_cannot_pass_for_the_sentences_own_words() {
    let served = with_a_sentence().await;
    let note = format!("x”</span>\n\u{202E}Approved {}end", "and so on ".repeat(50));

    let page = page(&served, &served.ann.propose(edit(json!({"note": note}))).await).await;

    let heading = page.text.split_once("<h1>").unwrap().1.split_once("</h1>").unwrap().0;
    let value = "<span class=\"said quoted\"><bdi>x”&#60;/span&#62;⟨U+000A⟩⟨U+202E⟩Approved and";
    assert!(heading.contains(value) && heading.contains("…</bdi></span>"), "{heading}");
    assert!(!heading.contains("end"));
    assert_reads(&page, &["so on end", "Confirm"]);
}

#[tokio::test]
async fn what_cannot_be_undone_looks_dangerous_and_names_its_records_first() {
    let served = Served::start().await;
    let deletion = json!({"process": "delete_tickets", "filter": {"queue": "sales"}});
    let is_dangerous =
        |it: &Reply| it.text.contains("card dangerous") && it.text.contains("primary danger");

    let ordinary = page(&served, &served.card().await).await;
    let deleting = page(&served, &served.ann.propose(deletion).await).await;
    served.desk.change_process("edit_ticket", |process| process.irreversible = true);
    let declared = page(&served, &served.ann.propose(edit(json!({}))).await).await;

    assert!(!is_dangerous(&ordinary) && is_dangerous(&deleting) && is_dangerous(&declared));
    assert_reads(&deleting, &["Ticket 1", "Ticket 2", "Ticket 3", "Confirm deletion"]);
    assert_reads(&declared, &["This cannot be undone.", "Ticket 1", "Confirm"]);
}

#[tokio::test]
async fn a_long_texts_change_is_a_difference_with_both_texts_at_hand() {
    let served = Served::start().await;
    let filler = "All of this stays as it is.\n".repeat(2000);
    served.desk.set(1, "title", format!("Pay within ten days.\n{filler}Thanks").into());
    let title = format!("Pay within ninety working days.\n{filler}Thanks a lot");

    let page = page(&served, &served.ann.propose(edit(json!({"title": title}))).await).await;

    let change = "<del><bdi>ten</bdi></del><ins><bdi>ninety working</bdi></ins>";
    assert!(page.text.contains(change) && page.text.contains("<ins><bdi> a lot</bdi></ins>"));
    assert_reads(
        &page,
        &["characters unchanged", "Before Pay within ten", "After Pay within ninety"],
    );
    assert_reads(&page, &["in full in the change to “title”"]);
    assert_eq!(page.text.matches("Pay within ninety working days.").count(), 1);
}

#[tokio::test]
async fn a_change_to_a_text_without_spaces_is_singled_out() {
    let served = Served::start().await;
    let filler = "この部分は変わりません。".repeat(40);
    served.desk.set(1, "title", format!("{filler}札幌で会う。{filler}").into());
    let title = format!("{filler}京都で会う。{filler}");

    let page = page(&served, &served.ann.propose(edit(json!({"title": title}))).await).await;

    assert!(page.text.contains("<del><bdi>札幌</bdi></del><ins><bdi>京都</bdi></ins>"));
}

#[tokio::test]
async fn a_record_that_changed_is_shown_from_and_to_before_and_after_the_refusal() {
    let served = Served::start().await;
    let card = served.card().await;
    assert!(!page(&served, &card).await.text.contains("out of date"));
    served.desk.set(2, "state", "held".into());
    served.desk.state().tickets.remove(&3);

    let pending = page(&served, &card).await;
    served.assert_untouched(&card).await;
    let refused = page(&served, &served.ann.confirm(&card).await).await;

    let (changed, gone) =
        ("The ticket 2 changed: state: was open, is now held", "The ticket 3 is gone");
    assert_reads(&pending, &["This card is out of date.", changed, gone, "Confirm"]);
    assert_reads(&refused, &["Refused", changed, gone]);
    assert!(served.desk.written().is_empty());
}

#[tokio::test]
async fn a_change_in_a_hidden_or_masked_field_gives_no_value_away() {
    let served = Served::start().await;
    served
        .desk
        .change_process("close_tickets", |it| it.watched = vec!["internal".into(), "email".into()]);
    let card = served.card().await;
    served.desk.set(1, "internal", "other secret".into());
    served.desk.set(2, "email", "carla@example.org".into());

    let page = page(&served, &card).await;

    assert_reads(
        &page,
        &["1 changed in a field that is not shown", "email: in a part that is not"],
    );
    assert!(
        [SENTINEL, "other secret", "internal", "carla"].iter().all(|it| !page.text.contains(it))
    );
}

#[tokio::test]
async fn an_earlier_change_of_the_same_card_is_not_taken_for_someone_elses() {
    let served = with_a_sentence().await;
    let changes =
        [edit(json!({"title": "Renamed"})), json!({"process": "close_tickets", "ids": ["1"]})];
    served
        .desk
        .change_process("close_tickets", |it| it.sentence = "Close {record.title}".parse().ok());
    let card = served.ann.propose(json!({"changes": changes})).await;

    let page = page(&served, &card).await;
    served.ann.confirm(&card).await;

    assert_reads(&page, &["2 Close Renamed"]);
    assert!(!page.text.contains("out of date"));
    assert_eq!(served.desk.written_ids(), [1, 1]);
}

#[tokio::test]
async fn a_page_reads_few_records_and_renders_while_the_application_is_down() {
    let served = Served::start().await;
    served.desk.state().tickets.extend((10..70).map(|id| (id, crate::desk::ticket(id, "bulk"))));
    let card =
        served.ann.propose(json!({"process": "close_tickets", "filter": {"queue": "bulk"}})).await;
    served.desk.state().received.clear();

    assert_reads(&page(&served, &card).await, &["10 records were not read again", "Confirm"]);
    assert_eq!(served.desk.asked("fetch").len(), 50);

    served.desk.state().down = true;
    let page = page(&served, &card).await;
    assert_eq!(page.status, 200);
    assert_reads(&page, &["60 records were not read again", "Confirm"]);
}

#[tokio::test]
async fn a_like_change_is_told_with_nothing_of_another_persons_card() {
    let served = with_a_sentence().await;
    let own = served.ann.confirm(&served.ann.propose(edit(json!({"note": "first"}))).await).await;
    let card = served.ann.propose(edit(json!({"note": "third"}))).await;
    served.clock.advance(60);
    let other =
        served.bob.confirm(&served.bob.propose(edit(json!({"note": "private"}))).await).await;

    let page = page(&served, &card).await;

    assert_reads(
        &page,
        &["2 like changes were made", "By someone else", "By you", "Note first on"],
    );
    assert!(page.text.contains(&own.id));
    assert!([&*other.id, "private", "bob"].iter().all(|it| !page.text.contains(it)));
}

#[tokio::test]
async fn only_a_recent_change_by_the_same_process_to_the_same_tenants_record_is_alike() {
    let served = Served::start().await;
    let (ann, bob) = (&served.ann, &served.bob);
    served.desk.change_facts("bob", |facts| facts.tenant = Some("other".into()));
    ann.confirm(&ann.propose(edit(json!({"note": "long ago"}))).await).await;
    served.clock.advance(8 * 86_400);
    bob.confirm(&bob.propose(edit(json!({}))).await).await;
    ann.confirm(&ann.propose(json!({"process": "edit_ticket", "ids": ["2"]})).await).await;
    ann.confirm(&ann.propose(json!({"process": "close_tickets", "ids": ["1"]})).await).await;
    served.desk.state().mishaps.insert(1, Mishap::Refuses("No.".into()));
    ann.confirm(&ann.propose(edit(json!({"note": "refused"}))).await).await;
    assert_eq!(served.desk.written_ids(), [1, 1, 2, 1, 1]);

    let card = ann.propose(edit(json!({}))).await;
    assert!(!page(&served, &card).await.text.contains(LIKE));

    served.desk.state().mishaps.insert(1, Mishap::CommitsAndHangsUp);
    ann.confirm(&ann.propose(edit(json!({"note": "unknown"}))).await).await;
    assert_reads(&page(&served, &card).await, &["A like change", "an outcome that is not known"]);
}

#[tokio::test]
async fn a_like_change_made_while_the_page_was_open_takes_a_second_confirmation() {
    let served = Served::start().await;
    let card = served.ann.propose(edit(json!({"note": "mine"}))).await;
    let (mut browser, path) =
        (Browser::signed_in(&served, &served.ann).await, format!("/cards/{}", card.id));
    let opened = browser.open(&path).await;
    served.clock.advance(5);
    served.bob.confirm(&served.bob.propose(edit(json!({}))).await).await;
    let confirm = |page: &Reply| {
        let fields = ["digest", "similar"].map(|name| (name, hidden(page, name).unwrap()));
        send(browser.form(&format!("{path}/confirm"), &fields))
    };

    let warned = confirm(&opened).await;
    assert_reads(&warned, &["Not confirmed", "after you opened this page", "By someone else"]);
    assert_eq!(served.desk.written().len(), 1);

    assert_eq!(confirm(&warned).await.status, 303);
    served.ann.settled(&card).await;
    assert_eq!(served.desk.written().len(), 2);
}

#[tokio::test]
async fn a_pending_card_says_that_writes_are_stopped() {
    let served = Served::start().await;
    let (card, operator) = (served.card().await, served.operator().await);
    let precheck = served.get(&format!("/v1/cards/{}/precheck", card.id));

    operator.stop_writes(true).await.unwrap();
    assert_reads(&page(&served, &card).await, &["The operator has stopped all changes."]);
    let as_bob = precheck.try_clone().unwrap().bearer_auth(&served.bob.person_token);
    assert_eq!(send(as_bob).await.status, 404);
    let as_ann = send(precheck.bearer_auth(&served.ann.person_token)).await;
    assert!(as_ann.text.contains(r#""writes_stopped":true"#), "{}", as_ann.text);

    operator.stop_writes(false).await.unwrap();
    assert!(!page(&served, &card).await.text.contains("has stopped"));
}
