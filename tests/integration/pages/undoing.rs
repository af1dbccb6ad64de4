//! The person's own undo.

use countersign_gateway::application::Reverse;
use countersign_gateway::card::Actor;
use countersign_gateway::{Card, Code};
use rstest::rstest;
use serde_json::json;

use super::{Browser, assert_reads, has_form, link};
use crate::conversation::close;
use crate::server::{Served, send};

/// Ann has retitled ticket 1, by a process that is its own reverse.
async fn retitled() -> (Served, Card) {
    let served = Served::start().await;
    served.desk.change_process("edit_ticket", |process| {
        let mut reverse = Reverse::new("edit_ticket");
        reverse.inputs.insert("title".into(), "{before.title}".into());
        process.reverse = Some(reverse);
    });
    let edit = json!({"process": "edit_ticket", "ids": ["1"], "inputs": {"title": "New"}});
    let card = served.ann.confirm(&served.ann.propose(edit).await).await;
    served.clock.advance(1);
    (served, card)
}

#[tokio::test]
async fn the_undo_button_gives_an_ordinary_card_and_changes_nothing() {
    let (served, card) = retitled().await;
    let (path, ann) = (format!("/actions/{}", card.id), &served.ann);
    let action = format!("{path}/undo");
    let mut browser = Browser::signed_in(&served, ann).await;
    assert_eq!(link(&browser.open("/actions").await, "Undo…"), format!("{path}#undo"));
    assert!(has_form(&browser.open(&path).await, &action));
    assert_eq!(send(browser.with_cookie(served.post(&action))).await.status, 403);
    assert!(ann.person.cards().await.unwrap().is_empty());

    let (pressed, again) =
        (send(browser.form(&action, &[])).await, send(browser.form(&action, &[])).await);

    let undo = ann.person.cards().await.unwrap().pop().unwrap();
    assert_eq!(
        [pressed.header("location"), again.header("location")],
        [format!("/cards/{}", undo.id).as_str(); 2]
    );
    assert_eq!(served.desk.written().len(), 1);
    let page = browser.open(pressed.header("location")).await;
    assert_reads(&page, &["Proposed by", "You, "]);
    assert!(!page.text.contains("like change"));
    assert!(matches!(ann.person.action(&undo.id).await.unwrap().plan.by, Actor::Person { .. }));
    let withdrawn = ann.call("withdraw_card", json!({"card": undo.id})).await;
    assert_eq!(withdrawn.code(), Some(Code::NotAuthorised));

    ann.confirm(&undo).await;

    assert_eq!(served.desk.written()[1]["set"]["title"], "Ticket 1");
    let history = browser.open("/actions").await;
    assert_reads(&history, &["Undo: "]);
    assert!(!history.text.contains(&format!("{path}#undo")));
    assert!(!has_form(&browser.open(&path).await, &action));
}

#[tokio::test]
async fn over_rest_only_the_cards_own_person_can_ask_for_its_undo() {
    let (served, card) = retitled().await;
    let (path, token) = (format!("/v1/actions/{}/undo", card.id), &served.ann.person_token);
    for (other, status) in [(&served.bob.person_token, 404), (&served.ann.assistant_token, 401)] {
        for request in [served.get(&path), served.post(&path)] {
            assert_eq!(send(request.bearer_auth(other)).await.status, status);
        }
    }
    let listed = send(served.get("/v1/actions").bearer_auth(token)).await.json();
    assert_eq!(listed["actions"][0]["reversible"], true);
    assert_eq!(send(served.get(&path).bearer_auth(token)).await.json(), json!({"can_undo": true}));

    let undo = send(served.post(&path).bearer_auth(token)).await.json();

    assert_eq!(
        json!([undo["status"], undo["by_person"], undo["shown"]["undoes"]["card"]]),
        json!(["awaiting_confirmation", true, card.id])
    );
    assert_eq!(served.desk.written().len(), 1);
}

#[rstest]
#[case::edited(|it: &Served| it.desk.set(1, "title", json!("Bob's")), "It has changed since")]
#[case::barred(
    |it: &Served| it.folder.replace("standard.toml", r#""edit_ticket", "#, ""),
    "No process that reverses it is offered.",
)]
#[tokio::test]
async fn no_undo_is_offered_or_made_where_it_cannot_work(
    #[case] meanwhile: fn(&Served),
    #[case] reason: &str,
) {
    let (served, card) = retitled().await;
    let (path, action) = (format!("/actions/{}", card.id), format!("/actions/{}/undo", card.id));
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    meanwhile(&served);
    served.gateway.reload().await.unwrap();

    let (page, pressed) = (browser.open(&path).await, send(browser.form(&action, &[])).await);

    assert!(!has_form(&page, &action));
    assert_reads(&page, &["No undo now.", reason]);
    assert_reads(&pressed, &[reason]);
    assert_eq!((pressed.status, link(&pressed, "Back to the record")), (409, path));
    assert!(served.ann.person.cards().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_change_with_no_reverse_has_no_undo() {
    let served = Served::start().await;
    let card = served.ann.confirm(&served.ann.propose(close(&["1"])).await).await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;

    for path in ["/actions".into(), format!("/actions/{}", card.id)] {
        assert!(!browser.open(&path).await.text.to_lowercase().contains("undo"));
    }
    assert!(!served.ann.person.undo_offer(&card.id).await.unwrap().can_undo);
}
