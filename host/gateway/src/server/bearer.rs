//! A route says whose it is by taking an [`Assistant`] or a [`Person`]. Neither token opens the
//! other's routes, and no cookie opens either.

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;

use super::error::HttpError;
use crate::{Assistant, Error, Gateway, Person};

/// Whoever the request's bearer token belongs to, looked up afresh.
pub(super) struct Bearer<Holder>(pub(super) Holder);

impl FromRequestParts<Gateway> for Bearer<Assistant> {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, gateway: &Gateway) -> Result<Self, HttpError> {
        let found = async { gateway.assistant(token(request)?).await };
        found.await.map(Self).map_err(|error| rejection(error, "the assistant's"))
    }
}

impl FromRequestParts<Gateway> for Bearer<Person> {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, gateway: &Gateway) -> Result<Self, HttpError> {
        let found = async { gateway.person(token(request)?).await };
        found.await.map(Self).map_err(|error| rejection(error, "the person's"))
    }
}

fn token(request: &Parts) -> Result<&str, Error> {
    let authorization = request.headers.get(header::AUTHORIZATION);
    match authorization.and_then(|value| value.to_str().ok()?.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Error::Unauthenticated),
    }
}

fn rejection(error: Error, whose: &str) -> HttpError {
    match error {
        Error::Unauthenticated => HttpError::from(error)
            .saying(format!("This route needs {whose} token, as `Authorization: Bearer`.")),
        other => other.into(),
    }
}
