//! Nothing that a person types as an answer is lost.

use rstest::rstest;
use serde_json::json;

use super::{Browser, assert_reads, hidden};
use crate::conversation::talkative;
use crate::server::{Reply, Served, send};

const TYPED: (&str, &str) = ("answer", "Neither </textarea> of them");

/// A gateway with a question for Ann, and the question's id.
async fn asked() -> (Served, String) {
    let served = Served::with(talkative("")).await;
    let question = json!({"question": "Which?", "choices": ["one", "two"], "allow_other": true});
    let asked = served.ann.call("ask_user", question).await;
    let id = asked.head()["question"].as_str().unwrap().into();
    (served, id)
}

#[track_caller]
fn assert_kept(page: &Reply, says: &str) {
    assert_reads(page, &[says, "Neither", "of them"]);
    assert_eq!(page.text.matches("</textarea>").count(), 1);
}

#[rstest]
#[case(("choice", "1"), Some("two"))]
#[case(("decline", "true"), None)]
#[tokio::test]
async fn a_button_that_would_drop_typed_text_must_be_pressed_twice(
    #[case] button: (&str, &str),
    #[case] answer: Option<&str>,
) {
    let (served, id) = asked().await;
    let (path, browser) =
        (format!("/questions/{id}"), Browser::signed_in(&served, &served.ann).await);

    let first = send(browser.form(&path, &[TYPED, button])).await;

    assert_kept(&first, "Not sent yet");
    let warned = ("warned", hidden(&first, "warned").unwrap());
    assert_eq!(send(browser.form(&path, &[("answer", "More"), button, warned])).await.status, 409);
    assert_eq!(served.ann.person.questions().await.unwrap().len(), 1);
    assert_eq!(send(browser.form(&path, &[TYPED, button, warned])).await.status, 303);
    let question = served.ann.person.question(&id).await.unwrap();
    assert_eq!((question.answered_by, question.answer), (Some("person"), answer.map(Into::into)));
}

#[tokio::test]
async fn an_answer_outlasts_the_end_of_its_session() {
    let (served, id) = asked().await;
    let path = format!("/questions/{id}");
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    send(browser.form("/sign-out", &[])).await;
    let bare = |browser: &Browser<'_>| browser.with_cookie(served.post(&path)).form(&[TYPED]);

    assert_kept(&send(browser.form(&path, &[TYPED])).await, "Your answer was not sent");
    browser.sign_in("/sign-in", &served.ann.person_token).await;
    let planted = send(bare(&browser).header("sec-fetch-site", "cross-site")).await;
    assert!(planted.status == 403 && !planted.text.contains("Neither"));
    assert_kept(&browser.go(bare(&browser)).await, "Send it once more.");
    assert_eq!(served.ann.person.questions().await.unwrap().len(), 1);

    for _double_click in 0..2 {
        assert_eq!(send(browser.form(&path, &[TYPED])).await.status, 303);
    }
    assert_eq!(served.ann.person.question(&id).await.unwrap().answer, Some(TYPED.1.into()));
}

#[tokio::test]
async fn an_answer_to_a_question_that_has_ended_is_shown_as_not_sent() {
    let (served, id) = asked().await;
    let browser = Browser::signed_in(&served, &served.ann).await;
    served.ann.person.answer(&id, Some("one")).await.unwrap();

    let page = send(browser.form(&format!("/questions/{id}"), &[TYPED])).await;

    assert_kept(&page, "this answer was not sent");
}
