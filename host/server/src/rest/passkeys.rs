//! The person's passkeys.

use axum::body::Body;
use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use countersign_core::passkey::{Assertion, Authority, Registration};
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::{Engine, Person};
use countersign_store::PasskeyList;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, Segment, object};
use crate::bearer::Bearer;

pub(super) fn routes() -> Router<Engine> {
    Router::new()
        .route("/passkeys", get(list).post(enrol))
        .route("/passkeys/challenge", post(enrolment_challenge))
        .route("/passkeys/{id}/remove", post(remove))
        .route("/passkeys/{id}/remove/challenge", post(removal_challenge))
}

/// A challenge, as the argument of `navigator.credentials.get()` or `create()`.
pub(super) fn challenge(options: Value) -> Reply<Value> {
    Ok(Json(json!({"publicKey": options})))
}

async fn list(Bearer(person): Bearer<Person>) -> Reply<PasskeyList> {
    Ok(Json(person.passkeys().await?))
}

async fn enrolment_challenge(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    body: Body,
) -> Reply<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Given {
        code: Option<String>,
        registration: Option<Registration>,
    }
    let shape = "at most the operator's `code`, or the new passkey's `registration`";
    let given: Given = object(&gateway, body, &mut person.body_room(), shape).await?;
    challenge(match &given.registration {
        Some(registration) => person.enrolment_challenge(registration).await?,
        None => person.creation_challenge(given.code.as_deref()).await?,
    })
}

async fn enrol(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    body: Body,
) -> Reply<PasskeyList> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Given {
        name: String,
        registration: Registration,
        code: Option<String>,
        passkey: Option<Assertion>,
    }
    let shape = "a `name`, a `registration`, and a `code` or a `passkey`";
    let Given { name, registration, code, passkey } =
        object(&gateway, body, &mut person.body_room(), shape).await?;
    Ok(Json(person.enrol_passkey(&name, &registration, &authority(code, passkey)?).await?))
}

async fn removal_challenge(Bearer(person): Bearer<Person>, Segment(id): Segment) -> Reply<Value> {
    challenge(person.removal_challenge(&id).await?)
}

async fn remove(
    State(gateway): State<Engine>,
    Bearer(person): Bearer<Person>,
    Segment(id): Segment,
    body: Body,
) -> Reply<PasskeyList> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Given {
        code: Option<String>,
        passkey: Option<Assertion>,
    }
    let Given { code, passkey } =
        object(&gateway, body, &mut person.body_room(), "a `code` or a `passkey`").await?;
    Ok(Json(person.remove_passkey(&id, &authority(code, passkey)?).await?))
}

/// The operator's `code` if there is one, or else the `passkey`'s signature.
pub(crate) fn authority(
    code: Option<String>,
    passkey: Option<Assertion>,
) -> Result<Authority, Refusal> {
    code.map(Authority::Code).or(passkey.map(Authority::Passkey)).ok_or_else(|| {
        let message = "This needs the operator's one-time code, or one of your passkeys.";
        Refusal::new(Code::PasskeyRequired, message)
    })
}
