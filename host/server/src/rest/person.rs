//! The person's routes: cards, questions and past actions.

use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use countersign_core::card::{Confirmation, LeaveOut, Precheck};
use countersign_core::passkey::Assertion;
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::{Action, Actions, Card, Engine, Error, Person, Question, UndoOffer};
use serde::Deserialize;
use serde_json::{Value, json};

use super::passkeys::challenge;
use super::{Reply, Segment, object};
use crate::bearer::Bearer;
use crate::history_query::HistoryQuery;

pub(super) fn routes() -> Router<Engine> {
    Router::new()
        .route("/cards", get(cards))
        .route("/cards/{id}", get(card))
        .route("/cards/{id}/precheck", get(precheck))
        .route("/cards/{id}/confirm", post(confirm))
        .route("/cards/{id}/confirm/challenge", post(confirmation_challenge))
        .route("/cards/{id}/approve", post(approve))
        .route("/cards/{id}/approve/challenge", post(approval_challenge))
        .route("/cards/{id}/reject", post(reject))
        .route("/cards/{id}/next", post(next_card))
        .route("/questions", get(questions))
        .route("/questions/{id}", get(question))
        .route("/questions/{id}/answer", post(answer))
        .route("/questions/{id}/decline", post(decline))
        .route("/actions", get(actions))
        .route("/actions/{id}", get(action))
        .route("/actions/{id}/verify", post(verify))
        .route("/actions/{id}/undo", get(undo_offer).post(undo))
}

async fn cards(Bearer(person): Bearer<Person>) -> Reply<Value> {
    Ok(Json(json!({"cards": person.cards().await?})))
}

async fn card(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Card> {
    Ok(Json(person.card(&id).await?))
}

async fn precheck(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Precheck> {
    Ok(Json(person.precheck(&id).await?))
}

async fn confirm(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    Segment(id): Segment,
    body: Body,
) -> Reply<Card> {
    let confirmation = confirmation(&gateway, &person, body).await?;
    Ok(Json(person.confirm_with(&id, &confirmation).await?))
}

async fn confirmation_challenge(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    Segment(id): Segment,
    body: Body,
) -> Reply<Value> {
    let confirmation = confirmation(&gateway, &person, body).await?;
    challenge(person.confirmation_challenge(&id, &confirmation).await?)
}

async fn confirmation(
    gateway: &Engine,
    person: &Person,
    body: Body,
) -> Result<Confirmation, Refusal> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Consent {
        digest: String,
        #[serde(default)]
        start: bool,
        #[serde(default)]
        leave_out: Vec<LeaveOut>,
        passkey: Option<Assertion>,
    }
    let shape = "the card's `digest`, and at most a boolean `start`, a `passkey` and a list \
                 `leave_out`, whose items have a number `change` and perhaps a text `id`";
    let Consent { digest, start, leave_out, passkey } =
        object(gateway, body, &mut person.body_room(), shape).await?;
    let mut confirmation = Confirmation::new(digest);
    confirmation.starts_job = start;
    confirmation.leave_out = leave_out;
    confirmation.passkey = passkey;
    Ok(confirmation)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Approval {
    digest: String,
    passkey: Option<Assertion>,
}

const APPROVAL: &str = "the card's `digest`, and at most a `passkey`";

async fn approve(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    Segment(id): Segment,
    body: Body,
) -> Reply<Card> {
    let Approval { digest, passkey } =
        object(&gateway, body, &mut person.body_room(), APPROVAL).await?;
    Ok(Json(person.approve_with(&id, &digest, passkey.as_ref()).await?))
}

async fn approval_challenge(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    Segment(id): Segment,
    body: Body,
) -> Reply<Value> {
    let Approval { digest, .. } = object(&gateway, body, &mut person.body_room(), APPROVAL).await?;
    challenge(person.approval_challenge(&id, &digest).await?)
}

async fn reject(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Card> {
    Ok(Json(person.reject(&id).await?))
}

async fn questions(Bearer(person): Bearer<Person>) -> Reply<Value> {
    Ok(Json(json!({"questions": person.questions().await?})))
}

async fn question(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Question> {
    Ok(Json(person.question(&id).await?))
}

async fn answer(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    Segment(id): Segment,
    body: Body,
) -> Reply<Question> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Answer {
        answer: String,
    }
    let Answer { answer } =
        object(&gateway, body, &mut person.body_room(), "the `answer` alone, as text").await?;
    Ok(Json(person.answer(&id, Some(&answer)).await?))
}

async fn decline(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Question> {
    Ok(Json(person.answer(&id, None).await?))
}

async fn actions(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    RawQuery(query): RawQuery,
) -> Reply<Actions> {
    let (search, before) = HistoryQuery::new(query.as_deref()).parse(&gateway)?;
    let unknown = |error| match error {
        Error::NotFound => {
            Refusal::about(Code::NotFound, "before", "is none of your cards.").into()
        }
        error => error,
    };
    Ok(Json(person.search_actions(&search, before.as_deref()).await.map_err(unknown)?))
}

async fn action(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Action> {
    Ok(Json(person.action(&id).await?))
}

async fn verify(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Action> {
    Ok(Json(person.verify(&id).await?))
}

async fn undo_offer(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<UndoOffer> {
    Ok(Json(person.undo_offer(&id).await?))
}

async fn undo(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Card> {
    Ok(Json(person.undo(&id).await?))
}

async fn next_card(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Card> {
    Ok(Json(person.next_card(&id).await?))
}
