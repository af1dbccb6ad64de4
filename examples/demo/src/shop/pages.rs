//! The pages that a row's link opens. The data is a sample, so they ask only who is looking.

use askama::Template;
use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value, json};

use super::books::Kind;
use super::{Office, Staff, plain};

pub(super) fn routes() -> Router<Office> {
    Router::new()
        .route("/", get(Redirect::to("/orders")))
        .route("/{kind}", get(page))
        .route("/{kind}/{id}", get(page))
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

#[derive(Template)]
#[template(path = "shop.html")]
struct Page {
    kind: String,
    staff: Staff,
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
}

async fn page(
    State(office): State<Office>,
    Path(Place { kind, id }): Path<Place>,
    Query(viewer): Query<Viewer>,
) -> Result<(StatusCode, Html<String>), StatusCode> {
    let named = Staff::ALL.into_iter().find(|it| viewer.r#as.as_deref() == Some(it.name()));
    let staff = named.unwrap_or(Staff::Support);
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
    };
    Ok((status, Html(page.render().or(Err(StatusCode::INTERNAL_SERVER_ERROR))?)))
}
