//! The REST routes under `/v1`.

mod assistant;
mod passkeys;
mod person;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::{Json, Router};
use countersign_admission::BodyRoom;
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::Engine;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use self::assistant::{CALL_ID, KEY, ROUND, TASK};
pub(super) use self::passkeys::authority;
use super::body;
use super::error::HttpError;

type Reply<T> = Result<Json<T>, HttpError>;

pub(super) fn routes() -> Router<Engine> {
    assistant::routes()
        .merge(person::routes())
        .merge(passkeys::routes())
        .fallback(async || no_such_route())
        .method_not_allowed_fallback(async || {
            let message = "This route does not take that method.";
            HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", message)
        })
}

/// Whether `path`, beneath `/v1/`, is anything but one of the person's routes.
pub(super) fn is_assistants(path: &str) -> bool {
    !matches!(path.split('/').next(), Some("cards" | "questions" | "actions" | "passkeys"))
}

/// Reads a body that must be an object of the given `shape`.
async fn object<T: DeserializeOwned>(
    gateway: &Engine,
    body: Body,
    room: &mut BodyRoom<'_>,
    shape: &str,
) -> Result<T, Refusal> {
    let given = Some(body::json(body, gateway.limits(), room).await?).filter(Value::is_object);
    // Not the parser's own message, which can quote the body.
    given.and_then(|it| serde_json::from_value(it).ok()).ok_or_else(|| {
        Refusal::new(Code::InvalidValue, format!("The body must be an object with {shape}."))
    })
}

/// A route's single path parameter. Invalid UTF-8 or a NUL gives a 404.
pub(super) struct Segment(pub(super) String);

impl FromRequestParts<Engine> for Segment {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, gateway: &Engine) -> Result<Self, HttpError> {
        match Path::<String>::from_request_parts(request, gateway).await {
            Ok(Path(segment)) if !segment.contains('\0') => Ok(Self(segment)),
            _ => Err(no_such_route()),
        }
    }
}

fn no_such_route() -> HttpError {
    HttpError::new(StatusCode::NOT_FOUND, "not_found", "There is no such route.")
}
