//! A request that failed, as a status and JSON with a `code` and a `message`.

use std::borrow::Cow;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::{Code, Error, Refusal};

/// Holds only the gateway's own words, so a client may hand it to a model.
#[derive(Debug, Serialize)]
pub(super) struct HttpError {
    #[serde(skip)]
    pub(super) status: StatusCode,
    code: Cow<'static, str>,
    pub(super) message: Cow<'static, str>,
}

impl HttpError {
    pub(super) fn new(status: StatusCode, code: &'static str, message: &'static str) -> Self {
        Self { status, code: code.into(), message: message.into() }
    }

    pub(super) fn saying(self, message: String) -> Self {
        Self { message: message.into(), ..self }
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        match error {
            Error::Unauthenticated => {
                Self::new(StatusCode::UNAUTHORIZED, "unauthenticated", "The token is not valid.")
            }
            Error::NotFound => {
                Self::new(StatusCode::NOT_FOUND, "not_found", "You have no such card.")
            }
            Error::WrongDigest => Self::new(
                StatusCode::CONFLICT,
                "wrong_digest",
                "That is not this card's digest. Read the card again, and confirm what it shows.",
            ),
            Error::Invalid(message) => Refusal::new(Code::InvalidValue, message).into(),
            Error::Refused(refusal) => refusal.into(),
            // The cause can name a path or a database, which is the operator's business.
            cause => {
                tracing::error!(%cause, "a request failed");
                let message = "The gateway cannot reach its store. Try again in a moment.";
                Refusal::new(Code::StoreUnavailable, message).into()
            }
        }
    }
}

impl From<Refusal> for HttpError {
    fn from(refusal: Refusal) -> Self {
        let status = status_of(refusal.code);
        Self { status, code: refusal.code.to_string().into(), message: refusal.message }
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static(r#"Bearer realm="countersign""#);
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

/// The status of a request that is refused before it becomes a tool call, or that is none.
pub(super) fn status_of(code: Code) -> StatusCode {
    match code {
        Code::InvalidValue | Code::MissingInput | Code::UnknownKey => StatusCode::BAD_REQUEST,
        Code::ArgumentsTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::PolicyFault => StatusCode::INTERNAL_SERVER_ERROR,
        Code::ApplicationUnavailable => StatusCode::BAD_GATEWAY,
        Code::StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::FORBIDDEN,
    }
}
