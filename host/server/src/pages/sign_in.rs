//! Signing in with the person's token, with a passkey or at the company's provider, and out again.

use askama::Template;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse};
use countersign_core::digest::Digest;
use countersign_engine::{Error, Person};
use countersign_files::TokenFlaw;
use futures_util::future::try_join_all;
use secrecy::{ExposeSecret, SecretString};

use super::flow::{self, Answered, Purpose, Returned};
use super::session::Visit;
use super::then::{Then, path, query};
use super::{Detour, Frame, Page, Posted, passkey, render};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    action: String,
    /// Where a passkey signs in, if browsers allow one here.
    passkey_action: Option<String>,
    problem: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "provider.html")]
struct ProviderPage {
    frame: Frame,
    provider: String,
    start: String,
}

type Asked = Result<Query<Vec<(String, String)>>, QueryRejection>;

pub(super) async fn form(visit: Visit, asked: Asked) -> Page {
    let then = then_of(asked);
    match visit.person(None).await {
        Ok(_) => Ok(visit.redirect(&destination(then)).into_response()),
        Err(_) => show_form(visit, then, None),
    }
}

pub(super) async fn submit(visit: Visit, asked: Asked, form: Posted) -> Page {
    let then = then_of(asked);
    if visit.gateway.sign_in().is_some() {
        // Token sign-in would bypass the provider's rules, such as a second factor.
        return Ok(visit.redirect(&path(then.as_ref())).into_response());
    }
    let Ok(fields) = visit.verify_csrf(form) else {
        if visit.person(None).await.is_ok() {
            // Another tab has signed in since this form was opened.
            return Ok(visit.redirect(&destination(then)).into_response());
        }
        let problem = "That form was out of date. Try again, with cookies allowed.";
        return show_form(visit, then, Some(problem));
    };
    let session = async { visit.gateway.person(fields.token.trim()).await?.sign_in().await };
    match session.await {
        Ok(session) => admit(&visit, &session, then).await,
        Err(Error::Unauthenticated) => {
            tracing::warn!("a sign-in was refused");
            let problem = match TokenFlaw::likely(fields.token.trim()) {
                Some(flaw) => &format!("What you gave {flaw}."),
                None => "That is not a person's token. The assistant's token cannot sign in.",
            };
            show_form(visit, then, Some(problem))
        }
        Err(other) => Err(visit.failed(other)),
    }
}

/// Asks for a passkey's signature. It stores nothing, so anyone may ask.
pub(super) async fn challenge(visit: Visit, form: Posted) -> Page {
    let browser = Digest::of(visit.verify_csrf(form)?.csrf);
    passkey::ask_to_sign(visit.gateway.sign_in_challenge(browser).await)
}

pub(super) async fn with_passkey(visit: Visit, asked: Asked, form: Posted) -> Page {
    let (then, fields) = (then_of(asked), visit.verify_csrf(form)?);
    let session = async {
        let assertion = passkey::credential(&fields.passkey)?.ok_or(Error::Unauthenticated)?;
        visit.gateway.sign_in_with(Digest::of(&fields.csrf), &assertion).await
    };
    match session.await {
        Ok(session) => admit(&visit, &session, then).await,
        Err(Error::Unauthenticated) => show_form(visit, then, Some("No passkey was given.")),
        Err(Error::Refused(refusal)) => show_form(visit, then, Some(&refusal.message)),
        Err(other) => Err(visit.failed(other)),
    }
}

pub(super) async fn start(visit: Visit, asked: Asked) -> Page {
    let (flow, cookie) = visit.begin_flow(Purpose::SignIn, then_of(asked))?;
    let url = visit.gateway.begin_sign_in(&flow).await.map_err(|error| visit.failed(error))?;
    Ok(flow::away(&url, cookie))
}

/// Handles the provider's redirect.
pub(super) async fn callback(visit: Visit, answered: Answered) -> Page {
    let Returned { flow, code, then, forget } = visit.finish_flow(Purpose::SignIn, answered)?;
    let signed_in = async {
        let session = visit.gateway.finish_sign_in(&flow, &code).await?;
        let then = or_to_connect(&visit, &session, then).await?;
        Ok((session, then))
    };
    let (session, then) = signed_in.await.map_err(|error| match error {
        Error::Unauthenticated => {
            let message =
                "The provider's answer could not be verified. The gateway's log has the cause.";
            visit.problem(StatusCode::FORBIDDEN, "You are not signed in", message)
        }
        other => visit.failed(other),
    })?;
    let [session] = visit.set_cookie(Some(&session));
    Ok((AppendHeaders([session, forget]), visit.redirect(&destination(then))).into_response())
}

pub(super) async fn sign_out(visit: Visit, form: Posted) -> Page {
    if let Err(Detour::SignIn(_)) = visit.person(None).await {
        // The session has ended already, perhaps in another tab.
        return Ok(visit.redirect(&path(None)).into_response());
    }
    let come_back = visit.verify_csrf(form)?.come_back;
    let then = visit.referring_page().filter(|_| come_back);
    if let Some(session) = &visit.cookie {
        let ended = visit.gateway.sign_out(session.expose_secret()).await;
        ended.map_err(|error| visit.failed(error))?;
    }
    Ok((visit.set_cookie(None), visit.redirect(&path(then.as_ref()))).into_response())
}

/// Gives the browser its `session`. With a single application, the operator has connected it.
async fn admit(visit: &Visit, session: &SecretString, mut then: Option<Then>) -> Page {
    if visit.has_several() {
        then = or_to_connect(visit, session, then).await.map_err(|error| visit.failed(error))?;
    }
    Ok((visit.set_cookie(Some(session)), visit.redirect(&destination(then))).into_response())
}

/// `then` or, for someone who can use no application at all, the connection page.
async fn or_to_connect(
    visit: &Visit,
    session: &SecretString,
    then: Option<Then>,
) -> Result<Option<Then>, Error> {
    if then.is_some() {
        return Ok(then);
    }
    let each = visit.gateway.browser(session.expose_secret()).await?.in_each_application();
    let usable = try_join_all(Vec::from_iter(each.iter().map(Person::is_connected))).await?;
    Ok(Then::connection(None).filter(|_| !usable.contains(&true)))
}

fn show_form(mut visit: Visit, then: Option<Then>, problem: Option<&str>) -> Page {
    if let Some(sign_in) = visit.gateway.sign_in() {
        // A link, since the CSP's `form-action` stops a form from redirecting to another site.
        return Ok(render(&ProviderPage {
            frame: visit.frame(None),
            provider: sign_in.table.issuer.url.host_str().unwrap_or_default().into(),
            start: format!("/sign-in/start{}", query(then.as_ref())),
        }));
    }
    let mut new_cookie = None;
    if visit.cookie.is_none() {
        visit.cookie = Some(visit.random()?.into());
        new_cookie = Some(visit.set_cookie(visit.cookie.as_ref()));
    }
    let status = if problem.is_some() { StatusCode::FORBIDDEN } else { StatusCode::OK };
    let passkey_action = (visit.gateway.supports_passkeys().is_ok())
        .then(|| format!("/sign-in/passkey{}", query(then.as_ref())));
    let page = SignInPage {
        frame: visit.frame(None),
        action: path(then.as_ref()),
        passkey_action,
        problem,
    };
    Ok((status, new_cookie, render(&page)).into_response())
}

fn then_of(asked: Asked) -> Option<Then> {
    asked.ok()?.iter().find_map(|(kind, id)| Then::new(kind, id))
}

fn destination(then: Option<Then>) -> String {
    then.map_or("/cards".into(), |then| then.destination())
}
