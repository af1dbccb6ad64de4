//! The page of a person's passkeys, and the passkey's part in any other form.
//!
//! A form that needs a passkey has a [`Prompt`]. The script posts such a form, as it was submitted,
//! to its action plus `/challenge`, does what the answer asks, and then submits it with the result.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Json;
use axum::extract::State;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use countersign_core::passkey::{Authority, Registration};
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::{Engine, Error, Person};
use countersign_http::link;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::session::Visit;
use super::then::Then;
use super::words::{Moment, Text};
use super::{Detour, Fields, Frame, Page, Posted, render};
use crate::error::{HttpError, status_of};
use crate::rest::{Segment, authority};

pub(super) const PATH: &str = "/passkeys";
pub(super) const SCRIPT: &str = "/passkey.js";

/// What a form needs in order to be signed with a passkey.
#[derive(Template)]
#[template(path = "passkey.html")]
pub(super) enum Prompt {
    NotNeeded,
    /// It has the pages' base path.
    Sign(String),
    /// The base path, and why no passkey of the person's can sign.
    Impossible(String, Text),
}

impl HtmlSafe for Prompt {}

impl Visit {
    /// The prompt for `person`'s answer to a card. `by_rule` says that the card itself needs one.
    pub(super) async fn prompt(&self, person: &Person, by_rule: bool) -> Result<Prompt, Detour> {
        if !by_rule && !person.passkeys().await.map_err(|error| self.failed(error))?.required {
            return Ok(Prompt::NotNeeded);
        }
        let base = self.frame(None).base;
        match person.require_usable_passkey().await {
            Ok(()) => Ok(Prompt::Sign(base)),
            Err(Error::Refused(it)) => {
                Ok(Prompt::Impossible(base, it.message_without_link().as_str().into()))
            }
            Err(error) => Err(self.failed(error)),
        }
    }
}

/// Lets a page run the gateway's one script. Naming the file, and not the origin, keeps out the
/// scripts of whatever else a proxy serves there.
pub(super) async fn allow_script(State(gateway): State<Engine>, mut page: Response) -> Response {
    if gateway.supports_passkeys().is_ok() {
        let script = link(&gateway.public_url(), SCRIPT).replace(';', "%3B").replace(',', "%2C");
        let policy = format!(
            "{}; script-src {script}; connect-src 'self'; require-trusted-types-for 'script'",
            crate::CONTENT_SECURITY_POLICY,
        );
        if let Ok(policy) = HeaderValue::try_from(policy) {
            page.headers_mut().insert(header::CONTENT_SECURITY_POLICY, policy);
        }
    }
    page
}

/// Asks the script for a signature with these `options`, or gives it the reason to show.
pub(super) fn ask_to_sign(options: Result<Value, Error>) -> Page {
    instruct(options.map(|options| json!({"get": options})))
}

fn instruct(step: Result<Value, Error>) -> Page {
    Ok(step.map(Json).map_err(HttpError::from).into_response())
}

/// What the script put in a form's `field`, if anything.
pub(super) fn credential<T: DeserializeOwned>(field: &str) -> Result<Option<T>, Error> {
    let malformed = |_| Refusal::new(Code::PasskeyRejected, "The passkey's answer is malformed.");
    Ok((!field.is_empty()).then(|| serde_json::from_str(field)).transpose().map_err(malformed)?)
}

#[derive(Template)]
#[template(path = "passkeys.html")]
struct PasskeysPage {
    frame: Frame,
    required: bool,
    keys: Vec<Row>,
    /// Whether one of them can sign here.
    can_sign: bool,
    /// Why browsers allow no passkeys here.
    unsupported: Option<Text>,
    /// Why the change that was just asked for was not made.
    problem: Option<Text>,
}

struct Row {
    id: String,
    /// `None` if it is damaged.
    name: Option<Text>,
    /// Its host name, if that is not the pages'.
    elsewhere: Option<Text>,
    added: Moment,
    used: Option<Moment>,
}

pub(super) async fn show(visit: Visit) -> Page {
    page(&visit, &visit.person(Then::passkeys()).await?, None).await
}

pub(super) async fn enrolment_challenge(visit: Visit, form: Posted) -> Page {
    let person = visit.person(Then::passkeys()).await?;
    let fields = visit.verify_csrf(form)?;
    let step = async {
        Ok(match (credential::<Registration>(&fields.registration)?, code_in(&fields)) {
            (None, code) => json!({"create": person.creation_challenge(code).await?}),
            (Some(new), None) => json!({"get": person.enrolment_challenge(&new).await?}),
            (Some(_), Some(_)) => json!({}),
        })
    };
    instruct(step.await)
}

pub(super) async fn enrol(visit: Visit, form: Posted) -> Page {
    let person = visit.person(Then::passkeys()).await?;
    let fields = visit.verify_csrf(form)?;
    let enrolled = async {
        let no_script = || Refusal::new(Code::MissingInput, "Adding a passkey needs JavaScript.");
        let new = credential::<Registration>(&fields.registration)?.ok_or_else(no_script)?;
        let name = Some(fields.name.trim()).filter(|it| !it.is_empty()).unwrap_or("Passkey");
        person.enrol_passkey(name, &new, &authority_in(&fields)?).await.map(drop)
    };
    after_change(&visit, &person, enrolled.await).await
}

pub(super) async fn removal_challenge(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person(Then::passkeys()).await?;
    match code_in(&visit.verify_csrf(form)?).is_some() {
        true => instruct(Ok(json!({}))),
        false => ask_to_sign(person.removal_challenge(&id).await),
    }
}

pub(super) async fn remove(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person(Then::passkeys()).await?;
    let fields = visit.verify_csrf(form)?;
    let removed = async { person.remove_passkey(&id, &authority_in(&fields)?).await.map(drop) };
    after_change(&visit, &person, removed.await).await
}

fn code_in(fields: &Fields) -> Option<&str> {
    Some(fields.code.trim()).filter(|it| !it.is_empty())
}

fn authority_in(fields: &Fields) -> Result<Authority, Error> {
    Ok(authority(code_in(fields).map(Into::into), credential(&fields.passkey)?)?)
}

async fn after_change(visit: &Visit, person: &Person, changed: Result<(), Error>) -> Page {
    match changed {
        Ok(()) => Ok(visit.redirect(PATH).into_response()),
        Err(Error::Refused(refusal)) => {
            let page = page(visit, person, Some(refusal.message.as_ref().into())).await?;
            Ok((status_of(refusal.code), page).into_response())
        }
        Err(error) => Err(visit.failed(error)),
    }
}

async fn page(visit: &Visit, person: &Person, problem: Option<Text>) -> Page {
    let list = person.passkeys().await.map_err(|error| visit.failed(error))?;
    let (public, now) = (visit.gateway.public_url(), Timestamp::now());
    let rows = list.passkeys.iter().map(|key| Row {
        id: key.id.clone(),
        name: key.name.as_deref().map(Text::from),
        elsewhere: key.host.as_deref().filter(|it| Some(*it) != public.domain()).map(Text::from),
        added: Moment::new(key.added_at.min(now), now),
        used: key.used_at.map(|at| Moment::new(at.min(now), now)),
    });
    let keys = Vec::from_iter(rows);
    Ok(render(&PasskeysPage {
        frame: visit.frame(Some(person)),
        required: list.required,
        can_sign: keys.iter().any(|key| key.name.is_some() && key.elsewhere.is_none()),
        keys,
        unsupported: visit.gateway.supports_passkeys().err().map(|it| it.message.as_ref().into()),
        problem,
    }))
}
