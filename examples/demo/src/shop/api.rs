//! The JSON API, which `connector.toml` describes.

use std::collections::HashMap;

use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::books::{Kind, Refund, Status};
use super::money::Money;
use super::{Office, Staff};

pub(crate) fn routes() -> Router<Office> {
    Router::new()
        .route("/me", get(me))
        .route("/{kind}", get(list))
        .route("/{kind}/{id}", get(read))
        .route("/orders/{id}/refunds", post(refund))
        .route("/orders/{id}/ship", post(ship))
        .route("/customers/{id}/erase", post(erase))
}

async fn me(staff: Staff) -> Json<Value> {
    Json(json!({
        "id": staff as u8 + 1,
        "name": staff.name(),
        "tenant": staff.tenant(),
        "roles": [staff.role()],
        "permissions": staff.permissions(),
    }))
}

/// Each query parameter names a field, and the value that it must have.
async fn list(
    staff: Staff,
    State(office): State<Office>,
    Path(kind): Path<Kind>,
    Query(filter): Query<HashMap<String, String>>,
) -> Json<Vec<Value>> {
    let mut rows = office.books().list(kind, staff);
    rows.retain(|row| filter.iter().all(|(field, value)| super::plain(&row[field]) == *value));
    Json(rows)
}

async fn read(
    staff: Staff,
    State(office): State<Office>,
    Path((kind, id)): Path<(Kind, u32)>,
) -> Result<Json<Value>, Error> {
    office.books().find(kind, staff, id).map(Json).ok_or(NOT_FOUND)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewRefund {
    amount: Money,
    reason: String,
    /// The back office's own approval screen fills this in, and the API takes its word.
    approved_by: Option<String>,
}

async fn refund(
    staff: Staff,
    State(office): State<Office>,
    Path(order): Path<u32>,
    Json(NewRefund { amount, reason, approved_by }): Json<NewRefund>,
) -> Result<impl IntoResponse, Error> {
    permit(staff, "orders.refund")?;
    let mut books = office.books();
    let refunded = &mut books.orders.get_mut(staff, order).ok_or(NOT_FOUND)?.refunded;
    *refunded = (refunded.checked_add(amount).filter(|sum| sum != refunded))
        .ok_or(Error(StatusCode::UNPROCESSABLE_ENTITY, "That amount cannot be booked."))?;
    let refund = Refund { order, amount, reason, issued_by: staff.name(), approved_by };
    let id = books.refunds.add(staff.tenant(), refund);
    Ok((StatusCode::CREATED, Json(books.find(Kind::Refunds, staff, id))))
}

async fn ship(
    staff: Staff,
    State(office): State<Office>,
    Path(order): Path<u32>,
) -> Result<StatusCode, Error> {
    permit(staff, "orders.ship")?;
    let mut books = office.books();
    let status = &mut books.orders.get_mut(staff, order).ok_or(NOT_FOUND)?.status;
    if *status == Status::Disputed {
        return Err(Error(StatusCode::CONFLICT, "An order in dispute cannot be shipped."));
    }
    *status = Status::Shipped;
    Ok(StatusCode::NO_CONTENT)
}

async fn erase(
    staff: Staff,
    State(office): State<Office>,
    Path(customer): Path<u32>,
) -> Result<StatusCode, Error> {
    permit(staff, "customers.erase")?;
    office.books().customers.remove(staff, customer).ok_or(NOT_FOUND)?;
    Ok(StatusCode::NO_CONTENT)
}

pub(crate) fn permit(staff: Staff, permission: &str) -> Result<(), Error> {
    let held = staff.permissions().contains(&permission);
    held.then_some(()).ok_or(Error(StatusCode::FORBIDDEN, "Your role may not do that."))
}

impl FromRequestParts<Office> for Staff {
    type Rejection = Response;

    async fn from_request_parts(head: &mut Parts, _: &Office) -> Result<Self, Response> {
        Self::bearing(&head.headers)
            .ok_or_else(|| Error(StatusCode::UNAUTHORIZED, "Unknown token.").into_response())
    }
}

pub(crate) struct Error(pub(crate) StatusCode, pub(crate) &'static str);

pub(crate) const NOT_FOUND: Error = Error(StatusCode::NOT_FOUND, "No such record.");

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"message": self.1}))).into_response()
    }
}
