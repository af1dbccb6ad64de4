//! Signing in with the person's token, and out again.

use askama::Template;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use countersign_core::digest::Digest;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::session::Visit;
use super::{Frame, Page, Posted, render};
use crate::Error;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage {
    frame: Frame,
    action: String,
    problem: Option<&'static str>,
}

/// Where to go after signing in. It is a card's id and never an address, so it cannot lead away.
#[derive(Deserialize)]
pub(super) struct Then {
    card: Option<String>,
}

type Asked = Result<Query<Then>, QueryRejection>;

/// The sign-in page that leads on to `card`.
pub(super) fn path(card: Option<&str>) -> String {
    card.filter(|card| is_id(card)).map_or("/sign-in".into(), |id| format!("/sign-in?card={id}"))
}

pub(super) async fn form(visit: Visit, asked: Asked) -> Page {
    let card = card_of(asked);
    match visit.person(None).await {
        Ok(_) => Ok(visit.redirect(&destination(card)).into_response()),
        Err(_) => show_form(visit, card, None),
    }
}

pub(super) async fn submit(visit: Visit, asked: Asked, form: Posted) -> Page {
    let card = card_of(asked);
    let Ok(fields) = visit.genuine(form) else {
        let problem = "That form was out of date. Try again, with cookies allowed.";
        return show_form(visit, card, Some(problem));
    };
    let session = async { visit.gateway.person(fields.token.trim()).await?.sign_in().await };
    match session.await {
        Ok(session) => {
            let cookie = visit.set_cookie(Some(&session));
            Ok((cookie, visit.redirect(&destination(card))).into_response())
        }
        Err(Error::Unauthenticated) => {
            tracing::warn!("a sign-in was refused");
            let problem = "That is not a person's token. The assistant's token cannot sign in.";
            show_form(visit, card, Some(problem))
        }
        Err(other) => Err(visit.failed(other)),
    }
}

pub(super) async fn sign_out(visit: Visit, form: Posted) -> Page {
    visit.genuine(form)?;
    if let Some(session) = &visit.cookie {
        let ended = visit.gateway.sign_out(session.expose_secret()).await;
        ended.map_err(|error| visit.failed(error))?;
    }
    Ok((visit.set_cookie(None), visit.redirect(&path(None))).into_response())
}

fn show_form(mut visit: Visit, card: Option<String>, problem: Option<&'static str>) -> Page {
    let mut new_cookie = None;
    if visit.cookie.is_none() {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|_| {
            let message = "The system gave no random numbers.";
            visit.problem(StatusCode::SERVICE_UNAVAILABLE, "Signing in is unavailable", message)
        })?;
        visit.cookie = Some(Digest::of(random).hex().into());
        new_cookie = Some(visit.set_cookie(visit.cookie.as_ref()));
    }
    let status = if problem.is_some() { StatusCode::FORBIDDEN } else { StatusCode::OK };
    let page = SignInPage { frame: visit.frame(None), action: path(card.as_deref()), problem };
    Ok((status, new_cookie, render(&page)).into_response())
}

fn card_of(asked: Asked) -> Option<String> {
    asked.ok()?.0.card.filter(|card| is_id(card))
}

fn destination(card: Option<String>) -> String {
    card.map_or("/cards".into(), |id| format!("/cards/{id}"))
}

fn is_id(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
