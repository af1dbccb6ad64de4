//! The REST routes under `/v1`: the assistant's tools, and the person's cards.

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{get, post};
use axum::{Json, Router};
use countersign_core::redact::Redactor;
use countersign_core::result::{INSTRUCTIONS, ToolResult};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bearer::Bearer;
use super::body;
use super::error::{HttpError, status_of};
use crate::{Assistant, Card, Code, Gateway, Person, Refusal};

type Reply<T> = Result<Json<T>, HttpError>;

pub(super) fn routes() -> Router<Gateway> {
    Router::new()
        .route("/tools", get(tools))
        .route("/tools/{name}", post(call))
        .route("/cards", get(cards))
        .route("/cards/{id}", get(card))
        .route("/cards/{id}/confirm", post(confirm))
        .route("/cards/{id}/reject", post(reject))
        .fallback(async || no_such_route())
        .method_not_allowed_fallback(async || {
            let message = "This route does not take that method.";
            HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", message)
        })
}

async fn tools(Bearer(assistant): Bearer<Assistant>) -> Reply<Value> {
    Ok(Json(json!({"tools": assistant.tools().await?, "instructions": INSTRUCTIONS})))
}

/// Always answers a tool result, so that a client has one thing to hand to its model.
async fn call(
    State(gateway): State<Gateway>,
    Bearer(assistant): Bearer<Assistant>,
    Segment(name): Segment,
    body: Body,
) -> (StatusCode, Json<ToolResult>) {
    match body::json(body, gateway.limits()).await {
        Ok(arguments) => (StatusCode::OK, Json(assistant.call(&name, arguments).await)),
        Err(refusal) => {
            let status = status_of(refusal.code);
            (status, Json(ToolResult::refusal(&name, refusal, &Redactor::default())))
        }
    }
}

async fn cards(Bearer(person): Bearer<Person>) -> Reply<Value> {
    Ok(Json(json!({"cards": person.cards().await?})))
}

async fn card(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Card> {
    Ok(Json(person.card(&id).await?))
}

async fn confirm(
    State(gateway): State<Gateway>,
    Bearer(person): Bearer<Person>,
    Segment(id): Segment,
    body: Body,
) -> Reply<Card> {
    let given = body::json(body, gateway.limits()).await?;
    let consent =
        Some(given).filter(Value::is_object).and_then(|it| serde_json::from_value(it).ok());
    let Consent { digest, start } = consent.ok_or_else(|| {
        let message =
            "The body must be an object with the card's `digest`, and at most a boolean `start`.";
        Refusal::new(Code::InvalidValue, message)
    })?;
    Ok(Json(person.consent(&id, &digest, start).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Consent {
    digest: String,
    #[serde(default)]
    start: bool,
}

async fn reject(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Card> {
    Ok(Json(person.reject(&id).await?))
}

/// The one variable part of a route's path. What is not text names nothing.
pub(super) struct Segment(pub(super) String);

impl FromRequestParts<Gateway> for Segment {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, gateway: &Gateway) -> Result<Self, HttpError> {
        match Path::<String>::from_request_parts(request, gateway).await {
            Ok(Path(segment)) if !segment.contains('\0') => Ok(Self(segment)),
            _ => Err(no_such_route()),
        }
    }
}

fn no_such_route() -> HttpError {
    HttpError::new(StatusCode::NOT_FOUND, "not_found", "There is no such route.")
}
