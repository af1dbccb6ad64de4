//! The pages on which a person gives the gateway their credential for an application.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse};
use axum::routing::{get, post};
use countersign_core::refusal::Code;
use countersign_engine::{ConnectionState, Engine, Error, Person};
use futures_util::future::try_join_all;

use super::account::Account;
use super::flow::{self, Answered, Purpose, Returned};
use super::session::Visit;
use super::summary::Tone;
use super::then::Then;
use super::words::Text;
use super::{Detour, Frame, Page, Posted, render};
use crate::error::HttpError;

const PATH: &str = "/connection";

/// The path of the single application's page, or of the page of one of several.
pub(super) fn path(application: Option<&str>) -> String {
    application.map_or(PATH.into(), |name| format!("{PATH}/{name}"))
}

/// A gateway has one set of routes or the other, so an application can be called `start` or `end`.
pub(super) fn routes(gateway: &Engine) -> Router<Engine> {
    let (router, page) = match gateway.applications().is_empty() {
        true => (Router::new(), path(None)),
        false => (Router::new().route(PATH, get(list)), path(Some("{application}"))),
    };
    router
        .route(&page, get(show).post(submit))
        .route(&format!("{page}/start"), get(start))
        .route(&format!("{page}/callback"), get(callback))
        .route(&format!("{page}/end"), post(end))
}

/// The application's name in the path, if the route has one.
type Named = Result<Option<Path<String>>, PathRejection>;

#[derive(Template)]
#[template(path = "connections.html")]
struct ConnectionsPage {
    frame: Frame,
    rows: Vec<(Account, Tone, &'static str)>,
}

#[derive(Template)]
#[template(path = "connection.html")]
struct ConnectionPage {
    frame: Frame,
    account: Account,
    state: ConnectionState,
    /// Whether the gateway holds a credential, and whether that is not known to be rejected.
    has_credential: bool,
    is_connected: bool,
    /// What OAuth asks for, where the application has that.
    scopes: Option<Vec<String>>,
    problem: Option<Text>,
}

/// Asks all applications at once. The engine bounds the wait for each.
async fn list(visit: Visit) -> Page {
    let person = visit.person(Then::connection(None)).await?;
    let each = person.in_each_application();
    let states = try_join_all(Vec::from_iter(each.iter().map(Person::connection_state))).await;
    let states = states.map_err(|error| visit.failed(error))?;
    let rows = each.iter().map(Account::of).zip(states).map(|(account, state)| {
        let (tone, words) = match state {
            _ if account.is_shared => (Tone::Quiet, "Shared account"),
            ConnectionState::Missing => (Tone::Busy, "Not connected"),
            ConnectionState::Accepted => (Tone::Good, "Connected"),
            ConnectionState::Rejected => (Tone::Bad, "Credential rejected"),
            ConnectionState::Unchecked => (Tone::Unsure, "Saved, not checked"),
        };
        (account, tone, words)
    });
    Ok(render(&ConnectionsPage { frame: visit.frame(Some(&person)), rows: rows.collect() }))
}

async fn show(visit: Visit, named: Named) -> Page {
    page(&visit, &person(&visit, named).await?, None).await
}

/// Takes an API token.
async fn submit(visit: Visit, named: Named, form: Posted) -> Page {
    let person = person(&visit, named).await?;
    let token = visit.verify_csrf(form)?.token.trim().into();
    conclude(&visit, &person, person.connect_with(token).await).await
}

async fn start(visit: Visit, named: Named) -> Page {
    let person = person(&visit, named).await?;
    // The application may skip its consent screen, so a cross-site link must not start the flow.
    let Some(connect) = person.oauth().filter(|_| !visit.from_elsewhere) else {
        return Ok(visit.redirect(&path(person.application())).into_response());
    };
    let (flow, cookie) = visit.begin_flow(Purpose::Connect(person.application()), None)?;
    Ok(flow::away(&connect.start(&flow), cookie))
}

async fn callback(visit: Visit, named: Named, answered: Answered) -> Page {
    let person = person(&visit, named).await?;
    let Returned { flow, code, forget, .. } =
        visit.finish_flow(Purpose::Connect(person.application()), answered)?;
    let page = conclude(&visit, &person, person.connect_by(&flow, &code).await).await;
    Ok((AppendHeaders([forget]), page).into_response())
}

async fn end(visit: Visit, named: Named, form: Posted) -> Page {
    let person = person(&visit, named).await?;
    visit.verify_csrf(form)?;
    conclude(&visit, &person, person.disconnect().await).await
}

async fn person(visit: &Visit, named: Named) -> Result<Person, Detour> {
    let name = named.map_err(|_| visit.no_such_page())?;
    visit.person_in(name.as_ref().map(|it| it.as_str())).await
}

async fn conclude(visit: &Visit, person: &Person, outcome: Result<(), Error>) -> Page {
    let Err(error) = outcome else {
        return Ok(visit.redirect(&path(person.application())).into_response());
    };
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
        account: Account::of(person),
        scopes: person.oauth().map(|it| it.client.scopes.clone()),
        problem,
    };
    Ok((status.unwrap_or(StatusCode::OK), render(&page)).into_response())
}
