//! The two changes that are more than one request: an exchange, and a job that sends invoices.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Error, NOT_FOUND, permit};
use super::books::{Kind, Order, Status};
use super::money::Money;
use super::{Office, Staff};

/// A request that bears this header came through an assistant.
pub(crate) const CHANNEL_HEADER: &str = "x-countersign-channel";

pub(crate) fn routes() -> Router<Office> {
    Router::new()
        .route("/features", get(Json(json!({"holds_assistants_jobs": true}))))
        .route("/orders/{id}/exchanges", post(quote))
        .route("/exchanges/{id}/accept", post(accept))
        .route("/invoice-runs", post(send_invoices))
}

/// An exchange is quoted first, and takes effect when the quote is accepted.
#[derive(Debug, Serialize)]
pub(crate) struct Exchange {
    order: u32,
    reason: String,
    postage: Money,
    /// The order that replaces it, once it is accepted.
    replacement: Option<u32>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Job {
    orders: Vec<u32>,
    pub(crate) state: JobState,
}

/// The sample sends no mail, so a job is done as soon as it starts.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JobState {
    OnHold,
    Done,
}

#[derive(Deserialize)]
struct Reason {
    reason: String,
}

async fn quote(
    staff: Staff,
    State(office): State<Office>,
    Path(order): Path<u32>,
    Json(Reason { reason }): Json<Reason>,
) -> Result<Json<Option<Value>>, Error> {
    permit(staff, "orders.ship")?;
    let mut books = office.books();
    let sold = books.orders.get_mut(staff, order).ok_or(NOT_FOUND)?;
    if sold.status != Status::Shipped {
        return Err(Error(StatusCode::CONFLICT, "Only a shipped order can be exchanged."));
    }
    let postage = Money(if sold.total.0 > 10_000 { 1490 } else { 490 });
    let id =
        books.exchanges.add(staff.tenant(), Exchange { order, reason, postage, replacement: None });
    Ok(Json(books.find(Kind::Exchanges, staff, id)))
}

#[derive(Deserialize)]
struct Terms {
    charge_postage: bool,
}

async fn accept(
    staff: Staff,
    State(office): State<Office>,
    Path(id): Path<u32>,
    Json(terms): Json<Terms>,
) -> Result<Json<Option<Value>>, Error> {
    permit(staff, "orders.ship")?;
    let books = &mut *office.books();
    let exchange = books.exchanges.get_mut(staff, id).ok_or(NOT_FOUND)?;
    if exchange.replacement.is_some() {
        return Err(Error(StatusCode::CONFLICT, "That exchange was accepted already."));
    }
    let sold = books.orders.get_mut(staff, exchange.order).ok_or(NOT_FOUND)?;
    let total = if terms.charge_postage { exchange.postage } else { Money(0) };
    let replacement = Order { status: Status::Paid, total, refunded: Money(0), note: "", ..*sold };
    exchange.replacement = Some(books.orders.add(staff.tenant(), replacement));
    Ok(Json(books.find(Kind::Exchanges, staff, id)))
}

async fn send_invoices(
    staff: Staff,
    State(office): State<Office>,
    headers: HeaderMap,
    Json(orders): Json<Vec<u32>>,
) -> Result<Json<Option<Value>>, Error> {
    let mut books = office.books();
    if orders.iter().any(|&order| books.find(Kind::Orders, staff, order).is_none()) {
        return Err(NOT_FOUND);
    }
    let state =
        if headers.contains_key(CHANNEL_HEADER) { JobState::OnHold } else { JobState::Done };
    let id = books.jobs.add(staff.tenant(), Job { orders, state });
    Ok(Json(books.find(Kind::Jobs, staff, id)))
}
