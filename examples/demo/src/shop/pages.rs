//! The pages that a row's link opens. The data is a sample, so they ask only who is looking.

use askama::Template;
use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::{Value, json};

use super::books::Kind;
use super::workflows::JobState;
use super::{Office, Staff, plain};

pub(crate) fn routes() -> Router<Office> {
    Router::new()
        .route("/", get(Redirect::to("/orders")))
        .route("/{kind}", get(page))
        .route("/{kind}/{id}", get(page))
        .route("/jobs/{id}/start", post(start))
}

#[derive(Deserialize)]
struct Place {
    kind: Kind,
    id: Option<u32>,
}

#[derive(Deserialize)]
struct Viewer {
    r#as: Option<String>,
}

impl Viewer {
    fn staff(&self) -> Staff {
        let named = Staff::ALL.into_iter().find(|it| self.r#as.as_deref() == Some(it.name()));
        named.unwrap_or(Staff::Support)
    }
}

#[derive(Template)]
#[template(path = "shop.html")]
struct Page {
    kind: String,
    staff: Staff,
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
    /// The jobs among them that wait to be started.
    on_hold: Vec<String>,
}

async fn page(
    State(office): State<Office>,
    Path(Place { kind, id }): Path<Place>,
    Query(viewer): Query<Viewer>,
) -> Result<(StatusCode, Html<String>), StatusCode> {
    let staff = viewer.staff();
    let mut rows = office.books().list(kind, staff);
    rows.retain(|row| id.is_none_or(|id| row["id"] == id));
    let status =
        if id.is_some() && rows.is_empty() { StatusCode::NOT_FOUND } else { StatusCode::OK };

    let rows = || rows.iter().filter_map(Value::as_object);
    let page = Page {
        kind: plain(&json!(kind)),
        staff,
        columns: rows().take(1).flat_map(|row| row.keys()).map(|it| it.replace('_', " ")).collect(),
        rows: rows().map(|row| row.values().map(plain).collect()).collect(),
        on_hold: (rows().filter(|row| row.get("state").is_some_and(|it| it == "on_hold")))
            .map(|row| plain(&row["id"]))
            .collect(),
    };
    Ok((status, Html(page.render().or(Err(StatusCode::INTERNAL_SERVER_ERROR))?)))
}

async fn start(
    State(office): State<Office>,
    Path(id): Path<u32>,
    Query(viewer): Query<Viewer>,
) -> Result<Redirect, StatusCode> {
    let staff = viewer.staff();
    office.books().jobs.get_mut(staff, id).ok_or(StatusCode::NOT_FOUND)?.state = JobState::Done;
    Ok(Redirect::to(&format!("/jobs/{id}?as={}", staff.name())))
}
