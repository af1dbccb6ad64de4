//! A request that failed, as a status and JSON with a `code` and a `message`.

use std::borrow::Cow;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use countersign_core::refusal::{Code, RETRY_AFTER, Refusal};
use countersign_core::result::ToolResult;
use countersign_engine::Error;
use serde::Serialize;

/// Contains only text that the gateway wrote, so a client may pass it to a model.
#[derive(Debug, Serialize)]
pub(super) struct HttpError {
    #[serde(skip)]
    pub(super) status: StatusCode,
    pub(super) code: Cow<'static, str>,
    pub(super) message: Cow<'static, str>,
    /// Overrides the default `WWW-Authenticate` header.
    #[serde(skip)]
    pub(super) challenge: Option<HeaderValue>,
    /// Seconds until it is worth trying again.
    #[serde(skip)]
    retry_after: Option<u64>,
}

impl HttpError {
    pub(super) fn new(status: StatusCode, code: &'static str, message: &'static str) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
            challenge: None,
            retry_after: None,
        }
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
            Error::InsufficientScope(scope) => {
                Self::new(StatusCode::FORBIDDEN, "insufficient_scope", "")
                    .saying(format!("The token lacks the scope `{scope}`."))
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
            Error::Store(error) if error.is_damage() => Refusal::from(error).into(),
            // The cause can name a path or a database, so it goes only to the log.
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
        let retry_after = refusal.retry_after().map(|it| it.as_secs());
        Self {
            status,
            code: refusal.code.to_string().into(),
            message: refusal.message,
            challenge: None,
            retry_after,
        }
    }
}

/// The HTTP error for a call that admission control refused, if `result` is one.
pub(super) fn shed(result: &ToolResult) -> Option<HttpError> {
    let code = result.code().filter(|it| matches!(it, Code::RateLimited | Code::Overloaded))?;
    let refusal = Refusal::new(code, result.head()["message"].as_str()?.to_owned());
    Some(refusal.with(RETRY_AFTER, result.data()?.get(RETRY_AFTER)).into())
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        self.with_body(Json(&self))
    }
}

impl HttpError {
    /// A response with this error's status and headers, for a route with its own error format.
    pub(super) fn with_body(&self, body: impl IntoResponse) -> Response {
        let mut response = (self.status, body).into_response();
        response.headers_mut().extend(self.retry_after.map(|it| (header::RETRY_AFTER, it.into())));
        let usual = || HeaderValue::from_static(r#"Bearer realm="countersign""#);
        let usual = (self.status == StatusCode::UNAUTHORIZED).then(usual);
        if let Some(challenge) = self.challenge.clone().or(usual) {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

/// The HTTP status for a refusal that happens outside a tool call.
pub(super) fn status_of(code: Code) -> StatusCode {
    match code {
        Code::InvalidValue | Code::MissingInput | Code::UnknownKey => StatusCode::BAD_REQUEST,
        Code::ArgumentsTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::KeyReused | Code::Changed | Code::OutcomeUnknown | Code::NoRecords => {
            StatusCode::CONFLICT
        }
        Code::BudgetSpent | Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::PolicyFault => StatusCode::INTERNAL_SERVER_ERROR,
        Code::ApplicationUnavailable => StatusCode::BAD_GATEWAY,
        Code::StoreUnavailable | Code::Overloaded | Code::WritesStopped => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        _ => StatusCode::FORBIDDEN,
    }
}
