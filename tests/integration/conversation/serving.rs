use serde_json::{Value, json};

use super::{head, talkative};
use crate::pages::{Browser, assert_reads};
use crate::server::{Served, send};

async fn start() -> Served {
    let budget = "[budgets.model]\ncounts = \"cost\"\nlimit = 100\nwindow = \"300d\"";
    Served::with(talkative(budget)).await
}

#[tokio::test]
async fn a_question_is_answered_over_rest_by_its_person_alone() {
    let served = start().await;
    let asked = served.ann.call("ask_user", json!({"question": "Which?"})).await;
    let path = format!("/v1/questions/{}/answer", head(&asked, "question"));
    let answer = async |token: &str, body: Value| {
        send(served.post(&path).bearer_auth(token).json(&body)).await
    };
    let ann = &served.ann;
    let listed = send(served.get("/v1/questions").bearer_auth(&ann.person_token)).await.json();
    assert_eq!(listed["questions"][0]["url"], head(&asked, "url"));

    assert_eq!(answer(&ann.assistant_token, json!({"answer": "A"})).await.status, 401);
    assert_eq!(answer(&served.bob.person_token, json!({"answer": "B"})).await.status, 404);
    assert_eq!(
        answer(&ann.person_token, json!({"answer": "C", "confirm": true})).await.status,
        400
    );
    assert_eq!(
        answer(&ann.person_token, json!({"answer": "D"})).await.json()["status"],
        "answered"
    );

    let data = ann.data("ask_user", json!({"question": "Which?"})).await;
    assert_eq!((&data["answer"], &data["answered_by"]), (&json!("D"), &json!("person")));
}

#[tokio::test]
async fn a_reply_through_the_assistants_client_is_marked_so_for_its_person() {
    let served = start().await;
    let asked = served.ann.call("ask_user", json!({"question": "Which?"})).await;
    let id = head(&asked, "question");
    let pass_on = |token| {
        send(
            served
                .post(&format!("/v1/elicitations/{id}"))
                .bearer_auth(token)
                .json(&json!({"answer": "A"})),
        )
    };
    let sibling = served.gateway.issue_token("ann", "other", "interactive").await.unwrap();
    assert_eq!(pass_on(secrecy::ExposeSecret::expose_secret(&sibling)).await.status, 404);

    assert_eq!(pass_on(&served.ann.assistant_token).await.status, 200);

    assert_eq!(served.ann.person.question(id).await.unwrap().answered_by, Some("client"));
    let page =
        Browser::signed_in(&served, &served.ann).await.open(&format!("/questions/{id}")).await;
    assert_reads(&page, &["Answered", "came through your assistant's own window"]);
}

#[tokio::test]
async fn a_questions_page_shows_the_models_words_as_text_and_takes_only_its_own_form() {
    let served = start().await;
    let question = json!({"question": "<b>Which</b>\u{202E}?", "choices": ["<i>", "two"], "allow_other": true});
    let asked = served.ann.call("ask_user", question.clone()).await;
    let path = format!("/questions/{}", head(&asked, "question"));
    let mut browser = Browser::new(&served);
    let detour = browser.open(&path).await.header("location").to_owned();
    assert_eq!(browser.sign_in(&detour, &served.ann.person_token).await.header("location"), path);

    assert!(browser.open("/cards").await.text.contains(&path));
    let page = browser.open(&path).await;
    assert!(!["<b>", "<i>", "\u{202E}"].iter().any(|it| page.text.contains(it)));
    assert_reads(&page, &["Which", "U+202E", "two", "Send answer", "Decline"]);

    let forged = browser.with_cookie(served.post(&path)).form(&[("choice", "1")]);
    assert_eq!(send(forged).await.status, 403);
    assert_reads(&send(browser.form(&path, &[("answer", " ")])).await, &["The answer is empty."]);
    assert_eq!(send(browser.form(&path, &[("choice", "0"), ("answer", "")])).await.status, 303);
    assert_eq!(served.ann.data("ask_user", question).await["answer"], "<i>");
}

#[tokio::test]
async fn a_host_batches_repeats_reserves_and_settles_over_rest() {
    let served = start().await;
    let token = &served.ann.assistant_token;
    let post = |path: &str, body: Value| served.post(path).bearer_auth(token).json(&body);
    let plan = async |key| {
        send(post("/v1/tools/update_plan", json!({"steps": []})).header("Idempotency-Key", key))
            .await
            .text
    };
    assert_eq!(plan("a").await, plan("a").await);
    assert_ne!(plan("a").await, plan("b").await);

    let ask = json!({"id": "c1", "tool": "ask_user", "arguments": {"question": "?"}});
    let calls = json!({"calls": [ask, {"id": "c2", "tool": "list_tickets"}]});
    let batch = send(post("/v1/batches", calls)).await.json();
    assert_eq!(batch["calls"][1]["id"], "c2");
    assert_eq!(batch["calls"][1]["result"]["structuredContent"]["code"], "deferred");
    let path = format!("/v1/batches/{}", batch["id"].as_str().unwrap());
    assert_eq!(send(served.get(&path).bearer_auth(token)).await.json(), batch);
    let claim = json!({"calls": [{"tool": "list_tickets", "profile": "interactive"}]});
    assert_eq!(send(post("/v1/batches", claim)).await.status, 400);

    let reserved = send(post("/v1/reservations", json!({"amount": 80}))).await.json();
    let over = send(post("/v1/reservations", json!({"amount": 80}))).await;
    assert_eq!((over.status, &over.json()["code"]), (429, &json!("budget_spent")));
    let settle = format!("/v1/reservations/{}/settle", reserved["id"].as_str().unwrap());
    assert_eq!(send(post(&settle, json!({"amount": -1}))).await.status, 400);
    assert_eq!(send(post(&settle, json!({"amount": 30}))).await.status, 200);
    let budgets = send(served.get("/v1/budgets").bearer_auth(token)).await.json();
    assert_eq!(budgets["budgets"][0]["remaining"], 70);
}
