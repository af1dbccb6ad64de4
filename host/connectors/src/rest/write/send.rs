//! Sends one confirmed request, and turns the reply into a receipt.

use countersign_core::card::{Delivery, NotSent, Receipt};
use countersign_core::record::Link;
use countersign_core::refusal::Refusal;
use countersign_engine::connector::own_words;
use countersign_engine::consent::Approved;
use countersign_http::Unanswered;
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::{copied, reason};
use crate::refusals;
use crate::rest::Session;
use crate::rest::client::Client;
use crate::rest::filter::{alike, items};
use crate::rest::key::Parts;
use crate::rest::projection::Projection;
use crate::rest::request::Request;
use crate::rest::rows::Reader;
use crate::rest::spec::{Create, ProcessSpec};

impl Session<'_> {
    pub(in crate::rest) async fn deliver(self, approved: Approved) -> Delivery {
        let stored = &approved.step().request;
        let process = self.rest.spec.processes.get(approved.process());
        let (Some(process), Some((method, mut request)), Ok(client)) =
            (process, self.as_planned(stored), self.rest.client())
        else {
            return NotSent::CardRefused.into();
        };
        if let Err(cause) = copied::add(&self.rest.spec, process, approved.before(), &mut request) {
            return Delivery { cause: Some(cause.into()), ..NotSent::Unreadable.into() };
        }
        let sent = client.write(&approved, method, request, &self.caller.credential);
        match sent.await {
            Ok(response) => {
                let is_queued = response.status() == StatusCode::ACCEPTED;
                Delivery {
                    is_queued,
                    ..self.receipt(client, process, stored, response).await.into()
                }
            }
            Err(Unanswered::NotSent) => NotSent::Unreachable.into(),
            Err(Unanswered::TimedOut) => unknown(own_words::NO_ANSWER.into()).into(),
            Err(Unanswered::Lost) => unknown(own_words::CLOSED.into()).into(),
        }
    }

    /// The request that a card has `stored`.
    fn as_planned(self, stored: &Value) -> Option<(Method, Request)> {
        let url = self.rest.api.join(stored["path"].as_str()?)?;
        let headers = Option::deserialize(&stored["headers"]).ok()?.unwrap_or_default();
        let request = Request { url, headers, body: stored.get("body").cloned() };
        Some((stored["method"].as_str()?.parse().ok()?, request))
    }

    async fn receipt(
        self,
        client: &Client,
        process: &ProcessSpec,
        stored: &Value,
        response: Response,
    ) -> Receipt {
        let (status, paths) = (response.status(), &self.rest.spec.application.error);
        let answered = own_words::answered(status);
        if process.version.as_ref().is_some_and(|it| it.conflicts().contains(&status.as_u16())) {
            return NotSent::Changed.into();
        }
        if status.is_client_error() {
            let reason = reason::of_response(paths, response).await;
            if let Some(words) = reason.as_ref().filter(|_| status == StatusCode::FORBIDDEN) {
                client.http.note_forbidden(&self.caller.credential, words);
            }
            return Receipt::Refused { message: reason.unwrap_or(answered).into() };
        }
        let is_expected = process.success.is_empty() || process.success.contains(&status.as_u16());
        if !status.is_success() || !is_expected {
            return unknown(answered);
        }
        if process.effect.create.is_none() && process.accepted_if.is_empty() {
            return Receipt::Accepted { created: None };
        }
        let body = client.text(response).await;
        let text = body.as_deref().unwrap_or_default();
        match process.accepts(text) {
            Some(true) => {}
            Some(false) => {
                let message = reason::in_json(paths, text).unwrap_or(answered).into();
                return Receipt::Refused { message };
            }
            None => return unknown(answered),
        }
        let created = process.effect.create.as_ref().and_then(|create| {
            let created = body.and_then(|it| self.created(create, stored["parent"].as_object(), &it));
            let log = |error: &Refusal| tracing::warn!(%error, "a created record was not found in the reply");
            created.inspect_err(log).ok()
        });
        Receipt::Accepted { created }
    }

    /// A link to the record that `body` describes, under the `parent` that the request named.
    pub(in crate::rest) fn created(
        self,
        create: &Create,
        parent: Option<&Parts>,
        body: &str,
    ) -> Result<Link, Refusal> {
        let entity = self.rest.entity(&create.entity)?;
        let scope = self.scope().within(&entity.key, parent.unwrap_or(&Parts::new()));
        let reader = Reader::new(entity, None, &[], &scope, &self.rest.links)?;
        let row = reader.row(&reader.projection.pick_at(create.row.as_ref(), body)?)?;
        Ok(row.ok_or_else(refusals::not_found)?.record.link())
    }
}

impl ProcessSpec {
    /// Whether the reply `body` has the values of `accepted_if`. `None` if it does not say.
    pub(in crate::rest) fn accepts(&self, body: &str) -> Option<bool> {
        for (path, expected) in &self.accepted_if {
            let found = Projection::one(path, body).ok()??;
            if !items(expected).iter().any(|it| alike(&found, it)) {
                return Some(false);
            }
        }
        Some(true)
    }
}

fn unknown(message: String) -> Receipt {
    Receipt::Unknown { message: message.into() }
}
