//! The HTTP client: every request leaves through here.

use std::time::Duration;

use countersign_core::limits::Limits;
use countersign_core::refusal::Refusal;
use countersign_engine::consent::Approved;
use countersign_files::decode_text;
use countersign_http as http;
use countersign_http::{Unanswered, cause};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::spec::ApplicationSpec;
use crate::refusals;

/// The placeholder for the person's credential in the header's value.
pub(super) const CREDENTIAL: &str = "{credential}";

pub(super) struct Client {
    http: http::Clients,
    credential: (HeaderName, String),
    not_found: Vec<u16>,
    reply_bytes: usize,
    reply_time: Duration,
}

pub(super) enum Miss {
    /// What was asked for is missing, or hidden from the person.
    Absent(StatusCode),
    Failed(Refusal),
}

impl From<Refusal> for Miss {
    fn from(refusal: Refusal) -> Self {
        Self::Failed(refusal)
    }
}

impl Client {
    pub(super) fn new(spec: &ApplicationSpec, url: &Url, limits: &Limits) -> reqwest::Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        headers.extend(spec.headers.iter().map(|(name, value)| (name.0.clone(), value.0.clone())));
        headers.insert(spec.channel.header.0.clone(), spec.channel.value.0.clone());

        let reply_time = limits.reply_time();
        let form = String::from_utf8_lossy(spec.credential.value.0.as_bytes());
        Ok(Self {
            http: http::Clients::new(url, limits, headers)?,
            credential: (spec.credential.header.0.clone(), form.into_owned()),
            not_found: spec.absent_statuses(),
            reply_bytes: limits.reply_bytes.get(),
            reply_time,
        })
    }

    /// The headers and the text of a successful GET. An error's body is never read.
    pub(super) async fn read(
        &self,
        url: Url,
        credential: &SecretString,
    ) -> Result<(HeaderMap, String), Miss> {
        self.read_page(url, false, credential).await
    }

    /// Like [`Client::read`]. If `is_probe`, the request carries the probe header.
    pub(super) async fn read_page(
        &self,
        url: Url,
        is_probe: bool,
        credential: &SecretString,
    ) -> Result<(HeaderMap, String), Miss> {
        let request = self.http.reads.get(url);
        let request = if is_probe { request.header(http::PROBE, "1") } else { request };
        let mut response = self.open(request, credential).await?;
        match response.status() {
            status if status.is_success() => {
                Ok((std::mem::take(response.headers_mut()), self.text(response).await?))
            }
            status if self.not_found.contains(&status.as_u16()) => Err(Miss::Absent(status)),
            status => Err(refusals::status(status).into()),
        }
    }

    /// A file's response, with its body unread. `None` if it is missing, hidden or redirected.
    pub(super) async fn file(
        &self,
        url: Url,
        credential: &SecretString,
    ) -> Result<Option<Response>, Refusal> {
        let request = self.http.reads.get(url).header(header::ACCEPT, "*/*");
        let response = self.open(request, credential).await?;
        match response.status() {
            status if status.is_success() => Ok(Some(response)),
            status if status.is_redirection() || self.not_found.contains(&status.as_u16()) => {
                Ok(None)
            }
            status => Err(refusals::status(status)),
        }
    }

    /// Sends a write. It is never retried.
    pub(super) async fn write(
        &self,
        _: &Approved,
        method: Method,
        url: Url,
        body: Option<String>,
        credential: &SecretString,
    ) -> Result<Response, Unanswered> {
        let request = self.authorize(self.http.writes.request(method, url), credential);
        let request = request.ok_or(Unanswered::NotSent)?;
        let request = match body {
            Some(body) => request.header(header::CONTENT_TYPE, "application/json").body(body),
            // Some servers reject a POST without a `Content-Length`.
            None => request.header(header::CONTENT_LENGTH, 0),
        };
        request.send().await.map_err(Unanswered::of)
    }

    /// The whole body, within the limit on replies.
    pub(super) async fn text(&self, response: Response) -> Result<String, Refusal> {
        let bytes = self.bytes(response, self.reply_bytes).await?;
        decode_text(&bytes.ok_or_else(|| refusals::too_large(self.reply_bytes))?)
            .map_err(|_| refusals::not_json())
    }

    /// The whole body, or `None` as soon as it exceeds `most` bytes.
    pub(super) async fn bytes(
        &self,
        response: Response,
        most: usize,
    ) -> Result<Option<Vec<u8>>, Refusal> {
        http::bytes(response, most).await.map_err(|error| self.failure(error))
    }

    async fn open(
        &self,
        read: RequestBuilder,
        credential: &SecretString,
    ) -> Result<Response, Refusal> {
        let read = self.authorize(read, credential).ok_or_else(refusals::credential_rejected)?;
        read.send().await.map_err(|error| self.failure(error))
    }

    fn authorize(
        &self,
        request: RequestBuilder,
        credential: &SecretString,
    ) -> Option<RequestBuilder> {
        let (name, form) = &self.credential;
        let value = form.replace(CREDENTIAL, credential.expose_secret());
        let mut value = HeaderValue::try_from(value).ok()?;
        value.set_sensitive(true);
        Some(countersign_http::trace::attach(request).header(name, value))
    }

    fn failure(&self, error: reqwest::Error) -> Refusal {
        let refusal = match &error {
            error if error.is_connect() => refusals::unreachable(),
            error if error.is_timeout() => refusals::too_slow(self.reply_time.as_secs()),
            _ => refusals::broken_off(),
        };
        tracing::warn!(cause = cause(error), "a read failed");
        refusal
    }
}
