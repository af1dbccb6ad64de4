//! Bearer authentication. A route extracts either an [`Assistant`] or a [`Person`]. Neither's token
//! is accepted on the other's routes, and cookies are accepted on neither.

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use countersign_engine::{Assistant, Engine, Error, Person};
use countersign_store::TokenKind;
use serde_json::{Value, json};

use super::error::HttpError;

/// Where RFC 9728 puts a resource's metadata. The resource's own path may follow.
pub(super) const METADATA: &str = "/.well-known/oauth-protected-resource";

/// The holder of the request's bearer token, looked up once per request.
pub(super) struct Bearer<Holder>(pub(super) Holder);

impl FromRequestParts<Engine> for Bearer<Assistant> {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, gateway: &Engine) -> Result<Self, HttpError> {
        let found = async { gateway.assistant_for_request(token(request)?).await };
        let found = found.await;
        found.map(Self).map_err(|error| rejection(error, request, gateway, TokenKind::Assistant))
    }
}

impl FromRequestParts<Engine> for Bearer<Person> {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, gateway: &Engine) -> Result<Self, HttpError> {
        let kind = TokenKind::Person;
        let found = async { gateway.person_for_request(token(request)?).await };
        let found = found.await;
        found.map(Self).map_err(|error| rejection(error, request, gateway, kind))
    }
}

/// Tells an MCP client where to get a token. Responds 404 unless assistants' JWTs are accepted.
pub(super) async fn metadata(State(gateway): State<Engine>) -> Result<Json<Value>, HttpError> {
    let table = gateway.sign_in().map(|it| &it.table);
    let Some((table, assistants)) = table.and_then(|it| Some((it, it.assistants.as_ref()?))) else {
        let message = "This gateway takes only the tokens that it issued.";
        return Err(HttpError::new(StatusCode::NOT_FOUND, "not_found", message));
    };
    let mut metadata = json!({
        "resource": public(&gateway, "/mcp"),
        "resource_name": "Countersign",
        "authorization_servers": [table.issuer.text],
        "bearer_methods_supported": ["header"],
    });
    let scopes = assistants.advertised_scopes();
    if !scopes.is_empty() {
        metadata["scopes_supported"] = json!(scopes);
    }
    Ok(Json(metadata))
}

fn token(request: &Parts) -> Result<&str, Error> {
    let authorization = request.headers.get(header::AUTHORIZATION);
    match authorization.and_then(|value| value.to_str().ok()?.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Error::Unauthenticated),
    }
}

/// If JWTs are accepted, adds an RFC 6750 challenge, which points an assistant to the metadata.
fn rejection(error: Error, request: &Parts, gateway: &Engine, kind: TokenKind) -> HttpError {
    let is_assistants = kind == TokenKind::Assistant;
    let (fault, mut rejection) = match error {
        Error::Unauthenticated => {
            if let Ok(token) = token(request) {
                countersign_identity::log_wrong_form(token, gateway.sign_in().is_some());
            }
            let whose = if is_assistants { "the assistant's" } else { "the person's" };
            let message = match token(request) {
                Ok(_) => format!("This token is not accepted as {whose}. It may have ended."),
                Err(_) => format!("This route needs {whose} token, as `Authorization: Bearer`."),
            };
            (
                token(request).is_ok().then_some("invalid_token"),
                HttpError::from(error).saying(message),
            )
        }
        Error::InsufficientScope(_) => (Some("insufficient_scope"), error.into()),
        other => return other.into(),
    };
    if let Some(audience) = gateway.sign_in().and_then(|it| it.audience(kind)) {
        let metadata = is_assistants.then(|| public(gateway, &format!("{METADATA}/mcp")));
        let scopes = audience.advertised_scopes().join(" ");
        let parameters = [
            ("resource_metadata", metadata.as_deref()),
            ("realm", (!is_assistants).then_some("countersign")),
            ("error", fault),
            ("scope", Some(&*scopes).filter(|it| !it.is_empty())),
        ];
        let given =
            parameters.iter().filter_map(|(name, it)| Some(format!("{name}=\"{}\"", (*it)?)));
        rejection.challenge = format!("Bearer {}", Vec::from_iter(given).join(", ")).parse().ok();
    }
    rejection
}

fn public(gateway: &Engine, path: &str) -> String {
    countersign_http::link(&crate::host_name::api_url(gateway), path)
}
