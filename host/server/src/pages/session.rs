//! The session cookie, and CSRF protection for forms.

use std::sync::OnceLock;

use axum::Form;
use axum::extract::{FromRequestParts, MatchedPath};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use cookie::Cookie;
use countersign_core::digest::Digest;
use countersign_engine::{Engine, Error, Person};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use subtle::ConstantTimeEq;
use url::Url;

use super::account::Account;
use super::then::Then;
use super::{Detour, Fields, Frame, Posted};
use crate::origin;

pub(super) type SetCookie = (HeaderName, String);

/// One request from a browser.
pub(super) struct Visit {
    pub(super) gateway: Engine,
    /// The session token or, before sign-in, a random value used only for the CSRF token.
    pub(super) cookie: Option<SecretString>,
    public: Url,
    headers: HeaderMap,
    uri: Uri,
    /// Whether the request is a form's post.
    is_form: bool,
    /// The signed-in person's name, once it is known.
    name: OnceLock<String>,
    /// Their account in the application that the request is about, once that is known.
    account: OnceLock<Account>,
    /// Whether another site's page made the request.
    pub(super) from_elsewhere: bool,
}

impl FromRequestParts<Engine> for Visit {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, gateway: &Engine) -> Result<Self, Response> {
        // Only a `Visit` reads or sets a cookie. The 404 page sets none and is not redirected,
        // since MCP clients probe paths that do not exist.
        if request.extensions.get::<MatchedPath>().is_some() {
            let own = origin::own_address(gateway, &request.headers);
            if let Some(own) = own.map_err(IntoResponse::into_response)? {
                return Err(redirect_to_own_host(&own, request).into_response());
            }
        }
        let public = gateway.public_url();
        // `same-site` is not enough: it covers every port of this host, the application's too.
        let site = request.headers.get("sec-fetch-site");
        Ok(Self {
            gateway: gateway.clone(),
            cookie: read_cookie(&request.headers, &cookie_name(&public))
                .and_then(|it| opened(gateway, &public, it.expose_secret())),
            from_elsewhere: site.is_some_and(|site| site != "same-origin" && site != "none"),
            public,
            headers: request.headers.clone(),
            uri: request.uri.clone(),
            is_form: !request.method.is_safe(),
            name: OnceLock::new(),
            account: OnceLock::new(),
        })
    }
}

impl Visit {
    /// The signed-in person. Anyone else is redirected to sign in, and then back to `then`.
    pub(super) async fn person(&self, then: Option<Then>) -> Result<Person, Detour> {
        let found = match &self.cookie {
            Some(session) => self.gateway.browser(session.expose_secret()).await,
            None => Err(Error::Unauthenticated),
        };
        if let Ok(person) = &found {
            self.name.get_or_init(|| person.name().into());
        }
        found.map_err(|error| match error {
            Error::Unauthenticated => {
                let mut path = super::then::path(then.as_ref());
                if self.is_form {
                    path = format!("{path}{}unsent", if then.is_some() { '&' } else { '?' });
                }
                Detour::SignIn(self.redirect(&path))
            }
            other => self.failed(other),
        })
    }

    /// The signed-in person, in the application of the card `id`, whose `card` or `action` page this is.
    pub(super) async fn person_at(&self, kind: &str, id: &str) -> Result<Person, Detour> {
        let person = self.person(Then::new(kind, id)).await?.for_card(id).await;
        Ok(self.about(person.map_err(|error| self.failed(error))?))
    }

    /// The signed-in person, in the `application` whose connection page this is.
    pub(super) async fn person_in(&self, application: Option<&str>) -> Result<Person, Detour> {
        let each = self.person(Then::connection(application)).await?.in_each_application();
        let person = each.into_iter().find(|it| it.application() == application);
        Ok(self.about(person.ok_or_else(|| self.no_such_page())?))
    }

    fn about(&self, person: Person) -> Person {
        self.account.get_or_init(|| Account::of(&person));
        person
    }

    /// The account that a failure of this request concerns.
    pub(super) fn account(&self) -> Account {
        let unnamed =
            || Account { application: None, is_shared: self.gateway.has_shared_account() };
        self.account.get().cloned().unwrap_or_else(unnamed)
    }

    pub(super) fn has_several(&self) -> bool {
        !self.gateway.applications().is_empty()
    }

    /// The form's fields, if its CSRF token is valid and the request is not cross-site.
    pub(super) fn verify_csrf(&self, form: Posted) -> Result<Fields, Detour> {
        let is_bound = |fields: &Fields| {
            self.csrf().is_some_and(|csrf| csrf.as_bytes().ct_eq(fields.csrf.as_bytes()).into())
        };
        match form {
            Ok(Form(fields)) if is_bound(&fields) && !self.from_elsewhere => Ok(fields),
            _ => Err(self.problem(
                StatusCode::FORBIDDEN,
                "Nothing was done",
                "You have signed in again since that form was opened, perhaps in another tab, or \
                 it did not come from here. Open the page again, and repeat what you did.",
            )),
        }
    }

    pub(super) fn frame(&self, person: Option<&Person>) -> Frame {
        Frame {
            base: self.base().to_owned(),
            csrf: self.csrf().unwrap_or_default(),
            person: person
                .map(Person::name)
                .or(self.name.get().map(String::as_str))
                .map(Into::into),
            applications: self.gateway.applications().into_iter().map(Into::into).collect(),
            path: self.uri.path().into(),
            is_still: self.has_flag("still"),
            is_unsent: self.has_flag("unsent"),
        }
    }

    /// The page whose form this request posts.
    pub(super) fn page_of_form(&self) -> Option<Then> {
        Then::of_path(self.uri.path(), self.has_several()).filter(|_| self.is_form)
    }

    /// The page of ours from which the browser came.
    pub(super) fn referring_page(&self) -> Option<Then> {
        let url = Url::parse(self.headers.get(header::REFERER)?.to_str().ok()?).ok()?;
        Then::of_path(url.path().strip_prefix(self.base())?, self.has_several())
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.uri.query().is_some_and(|query| query.split('&').any(|it| it == flag))
    }

    pub(super) fn redirect(&self, path: &str) -> Redirect {
        Redirect::to(&format!("{}{path}", self.base()))
    }

    /// Sets the session cookie to `value` until the browser closes, or deletes it with `None`.
    pub(super) fn set_cookie(&self, value: Option<&SecretString>) -> [SetCookie; 1] {
        let value = value.map(|it| sealed(&self.gateway, &self.public, it.expose_secret()));
        let max_age = value.is_none().then_some(0);
        [self.cookie_header(&cookie_name(&self.public), &value.unwrap_or_default(), max_age)]
    }

    /// Each flow has a cookie of its own, so that two tabs can sign in at once.
    pub(super) fn flow_cookie(&self, state: &str, value: &str, seconds: u32) -> SetCookie {
        self.cookie_header(&self.flow_cookie_name(state), value, Some(seconds))
    }

    pub(super) fn kept_for_flow(&self, state: &str) -> Option<String> {
        Some(read_cookie(&self.headers, &self.flow_cookie_name(state))?.expose_secret().into())
    }

    /// The redirect URI for `path`, as registered with a provider. Many providers allow plain HTTP
    /// only for a loopback address, from which the browser is redirected to the pages' host name.
    pub(super) fn address_of(&self, path: &str) -> Url {
        let mut url = crate::host_name::api_url(&self.gateway);
        url.set_path(&format!("{}{path}", self.base()));
        url
    }

    /// 256 random bits, in hexadecimal.
    pub(super) fn random(&self) -> Result<String, Detour> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|_| {
            let message = "The system gave no random numbers.";
            self.problem(StatusCode::SERVICE_UNAVAILABLE, "Signing in is unavailable", message)
        })?;
        Ok(Digest::of(random).hex())
    }

    fn flow_cookie_name(&self, state: &str) -> String {
        format!("{}-{state:.8}", cookie_name(&self.public))
    }

    fn cookie_header(&self, name: &str, value: &str, max_age: Option<u32>) -> SetCookie {
        let max_age = max_age.map(|seconds| format!("; Max-Age={seconds}")).unwrap_or_default();
        let secure = if self.public.scheme() == "https" { "; Secure" } else { "" };
        // Lax and not Strict, since a person arrives by a link in their assistant's window.
        let cookie = Cookie::new(name, value);
        (header::SET_COOKIE, format!("{cookie}{max_age}; Path=/; HttpOnly; SameSite=Lax{secure}"))
    }

    /// The CSRF token. Computing it requires the cookie, and it reveals nothing about the cookie.
    fn csrf(&self) -> Option<String> {
        Some(Digest::of_parts(["csrf", self.cookie.as_ref()?.expose_secret()]).hex())
    }

    fn base(&self) -> &str {
        self.public.path().trim_end_matches('/')
    }
}

/// Redirects to the same page at `own`. A form post goes to `/cards` instead, and has no effect.
fn redirect_to_own_host(own: &Url, request: &Parts) -> Redirect {
    let page = request.uri.path_and_query().filter(|_| request.method.is_safe());
    let page = page.map_or("/cards", |it| it.as_str());
    Redirect::to(&countersign_http::link(own, page))
}

/// The cookie's text: `value`, plus a tag that binds it to the generated host name if there is one.
/// This invalidates sessions created under a shared name, which other servers may have received.
fn sealed(gateway: &Engine, public: &Url, value: &str) -> String {
    if !origin::has_own_name(gateway) {
        return value.into();
    }
    format!("{value}~{}", gateway.store().tag(&json!(["cookie", public.host_str(), value])))
}

fn opened(gateway: &Engine, public: &Url, text: &str) -> Option<SecretString> {
    let value = text.rsplit_once('~').map_or(text, |(value, _)| value);
    bool::from(sealed(gateway, public, value).as_bytes().ct_eq(text.as_bytes()))
        .then(|| value.into())
}

/// Cookies ignore ports, so two gateways on one host need different names.
fn cookie_name(public: &Url) -> String {
    let prefix = if public.scheme() == "https" { "__Host-" } else { "" };
    format!("{prefix}countersign-{:.8}", Digest::of(public.as_str()).hex())
}

/// Reads lossily, since another program's cookie on this host need not be ASCII.
fn read_cookie(headers: &HeaderMap, name: &str) -> Option<SecretString> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let cookies = lines.flat_map(|it| Cookie::split_parse(String::from_utf8_lossy(it.as_bytes())));
    cookies
        .flatten()
        .find(|it| it.name() == name && !it.value().is_empty())
        .map(|it| it.value().into())
}
