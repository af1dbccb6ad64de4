//! The page on which a person gives the gateway their credential for the application.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse};
use countersign_core::refusal::Code;
use countersign_engine::{ConnectionState, Error, Person};

use super::flow::{self, Answered, Purpose, Returned};
use super::session::Visit;
use super::then::Then;
use super::words::Text;
use super::{Frame, Page, Posted, render};
use crate::error::HttpError;

pub(super) const PATH: &str = "/connection";

#[derive(Template)]
#[template(path = "connection.html")]
struct ConnectionPage {
    frame: Frame,
    state: ConnectionState,
    /// Whether the gateway holds a credential, and whether that is not known to be rejected.
    has_credential: bool,
    is_connected: bool,
    is_shared: bool,
    /// What OAuth asks for, where the application has that.
    scopes: Option<Vec<String>>,
    problem: Option<Text>,
}

pub(super) async fn show(visit: Visit) -> Page {
    let person = visit.person(Then::connection()).await?;
    page(&visit, &person, None).await
}

/// Takes an API token.
pub(super) async fn submit(visit: Visit, form: Posted) -> Page {
    let person = visit.person(Then::connection()).await?;
    let token = visit.verify_csrf(form)?.token.trim().into();
    conclude(&visit, &person, person.connect_with(token).await).await
}

pub(super) async fn start(visit: Visit) -> Page {
    let person = visit.person(Then::connection()).await?;
    // The application may skip its consent screen, so a cross-site link must not start the flow.
    let Some(connect) = person.oauth().filter(|_| !visit.from_elsewhere) else {
        return Ok(visit.redirect(PATH).into_response());
    };
    let (flow, cookie) = visit.begin_flow(Purpose::Connect, None)?;
    Ok(flow::away(&connect.start(&flow), cookie))
}

pub(super) async fn callback(visit: Visit, answered: Answered) -> Page {
    let person = visit.person(Then::connection()).await?;
    let Returned { flow, code, forget, .. } = visit.finish_flow(Purpose::Connect, answered)?;
    let page = conclude(&visit, &person, person.connect_by(&flow, &code).await).await;
    Ok((AppendHeaders([forget]), page).into_response())
}

pub(super) async fn end(visit: Visit, form: Posted) -> Page {
    let person = visit.person(Then::connection()).await?;
    visit.verify_csrf(form)?;
    conclude(&visit, &person, person.disconnect().await).await
}

async fn conclude(visit: &Visit, person: &Person, outcome: Result<(), Error>) -> Page {
    let Err(error) = outcome else { return Ok(visit.redirect(PATH).into_response()) };
    let is_rejected = matches!(&error, Error::Refused(it) if it.code == Code::CredentialRejected);
    let HttpError { status, message, .. } = error.into();
    let message = if is_rejected { "the application did not accept it." } else { &message };
    page(visit, person, Some((status, message.into()))).await
}

async fn page(visit: &Visit, person: &Person, problem: Option<(StatusCode, Text)>) -> Page {
    let (status, problem) = problem.unzip();
    let state = person.connection_state().await.map_err(|error| visit.failed(error))?;
    let page = ConnectionPage {
        state,
        has_credential: state != ConnectionState::Missing,
        frame: visit.frame(Some(person)),
        is_connected: matches!(state, ConnectionState::Accepted | ConnectionState::Unchecked),
        is_shared: person.has_shared_account(),
        scopes: person.oauth().map(|it| it.client.scopes.clone()),
        problem,
    };
    Ok((status.unwrap_or(StatusCode::OK), render(&page)).into_response())
}
