//! A browser's way to a provider and back, kept in a cookie of its own.

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use countersign_core::digest::Digest;
use countersign_engine::identity::Flow;
use secrecy::ExposeSecret;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use url::Url;

use super::Detour;
use super::session::{SetCookie, Visit};
use super::then::Then;

/// Time enough for a password and a second factor.
const FLOW_SECONDS: u32 = 15 * 60;

/// What a flow is for. Each has its own address, so one provider's answer cannot pass for the other's.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    SignIn,
    Connect,
}

/// What a provider adds to the address to which it sends the browser back.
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
    /// Takes the flow's cookie away.
    pub(super) forget: SetCookie,
}

impl Visit {
    /// A new flow, and the cookie by which this browser can finish it and go on to `then`.
    pub(super) fn depart(
        &self,
        purpose: Purpose,
        then: Option<Then>,
    ) -> Result<(Flow, SetCookie), Detour> {
        let kept =
            format!("{}.{}", self.random()?, then.map(|it| it.pair(".")).unwrap_or_default());
        let flow = self.flow(purpose, &kept);
        let cookie = self.flow_cookie(&flow.state(), &kept, FLOW_SECONDS);
        Ok((flow, cookie))
    }

    /// The flow to which `answered` belongs, if it is this browser's and the provider said yes.
    pub(super) fn arrive(&self, purpose: Purpose, answered: Answered) -> Result<Returned, Detour> {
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

    /// A connection is also bound to the sign-in under which it began.
    fn flow(&self, purpose: Purpose, kept: &str) -> Flow {
        let (path, session) = match purpose {
            Purpose::SignIn => ("/sign-in/callback", None),
            Purpose::Connect => ("/connection/callback", self.cookie.as_ref()),
        };
        let session = session.map_or("", ExposeSecret::expose_secret);
        Flow::new(Digest::of_parts([kept, session]), self.address_of(path))
    }
}

/// Sends the browser to the provider at `url`.
pub(super) fn away(url: &Url, cookie: SetCookie) -> Response {
    (AppendHeaders([cookie]), Redirect::to(url.as_str())).into_response()
}
