//! OAuth redirects to a provider and back. Each flow's state is in its own cookie.

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use countersign_core::digest::Digest;
use countersign_identity::Flow;
use secrecy::ExposeSecret;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use url::Url;

use super::session::{SetCookie, Visit};
use super::then::Then;
use super::{Detour, connection};

/// Time enough for a password and a second factor.
const FLOW_SECONDS: u32 = 15 * 60;

/// What a flow is for. Each purpose has its own redirect URI, from which the flow's `state` is
/// derived. That prevents mix-up attacks: a code that comes back to another URI is sent nowhere.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    SignIn,
    /// With the application's name, if it is one of several.
    Connect(Option<&'a str>),
}

/// The query parameters of a provider's redirect back to the gateway.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Answer {
    state: String,
    code: Option<String>,
    error: Option<String>,
}

pub(super) type Answered = Result<Query<Answer>, QueryRejection>;

/// A flow that this browser began, and the code with which it came back.
pub(super) struct Returned {
    pub(super) flow: Flow,
    pub(super) code: String,
    pub(super) then: Option<Then>,
    /// Deletes the flow's cookie.
    pub(super) forget: SetCookie,
}

impl Visit {
    /// Starts a flow. The cookie lets this browser finish it, and continue to `then`.
    pub(super) fn begin_flow(
        &self,
        purpose: Purpose<'_>,
        then: Option<Then>,
    ) -> Result<(Flow, SetCookie), Detour> {
        let kept =
            format!("{}.{}", self.random()?, then.map(|it| it.pair(".")).unwrap_or_default());
        let flow = self.flow(purpose, &kept);
        let cookie = self.flow_cookie(&flow.state(), &kept, FLOW_SECONDS);
        Ok((flow, cookie))
    }

    /// Checks that the callback's `state` matches this browser's cookie, and that it has a code.
    pub(super) fn finish_flow(
        &self,
        purpose: Purpose<'_>,
        answered: Answered,
    ) -> Result<Returned, Detour> {
        let Answer { state, code, error } = answered.map(|it| it.0).unwrap_or_default();
        let stopped = |message| self.problem(StatusCode::FORBIDDEN, "Nothing was done", message);
        let is_its = |kept: &String| {
            self.flow(purpose, kept).state().as_bytes().ct_eq(state.as_bytes()).into()
        };
        let Some(kept) = self.kept_for_flow(&state).filter(is_its) else {
            return Err(stopped(
                "That was begun in another browser, or too long ago. Start again.",
            ));
        };
        let Some(code) = code.filter(|_| error.is_none()) else {
            let error = format!("{:.64}", error.unwrap_or_default());
            tracing::info!(error, "a provider gave no code");
            return Err(stopped(match error.as_str() {
                "access_denied" => "The request was declined at the provider.",
                _ => "The provider could not take the request. The gateway's log has its reason.",
            }));
        };
        let mut then = kept.split('.').skip(1);
        Ok(Returned {
            flow: self.flow(purpose, &kept),
            then: then.next().zip(then.next()).and_then(|(kind, id)| Then::new(kind, id)),
            forget: self.flow_cookie(&state, "", 0),
            code,
        })
    }

    /// A `Connect` flow is also bound to the session that started it.
    fn flow(&self, purpose: Purpose<'_>, kept: &str) -> Flow {
        let (path, session) = match purpose {
            Purpose::SignIn => ("/sign-in".into(), None),
            Purpose::Connect(application) => (connection::path(application), self.cookie.as_ref()),
        };
        let session = session.map_or("", ExposeSecret::expose_secret);
        Flow::new(Digest::of_parts([kept, session]), self.address_of(&format!("{path}/callback")))
    }
}

/// Sends the browser to the provider at `url`.
pub(super) fn away(url: &Url, cookie: SetCookie) -> Response {
    (AppendHeaders([cookie]), Redirect::to(url.as_str())).into_response()
}
