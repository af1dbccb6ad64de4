//! From a token to its holder, whether the gateway issued it or the company's provider did.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_store::{Claimed, Holder, TokenKind};
use secrecy::{ExposeSecret, SecretString};

use super::Shared;
use crate::Error;
use crate::identity::is_jwt;

/// A client that is slow to send its request's body cannot keep a token alive by that.
const JUST_NOW: Duration = Duration::from_millis(250);

/// A token that was good once, and is checked again at each use.
#[derive(Clone)]
pub(super) struct Proof {
    kind: TokenKind,
    token: Presented,
    /// What the check at the door found, for the first use within the same request.
    at_the_door: Option<Arc<Mutex<Option<Found>>>>,
}

type Found = (Instant, Holder);

#[derive(Clone)]
enum Presented {
    Issued(Digest),
    Jwt(Arc<SecretString>),
}

/// How long an [`Assistant`](super::Assistant) or a [`Person`](super::Person) is kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    ForOneRequest,
    Indefinitely,
}

impl Proof {
    /// Checks `token`, and also gives the name of its person.
    pub(super) async fn of(
        gateway: &Arc<Shared>,
        kind: TokenKind,
        token: &str,
        kept: Kept,
    ) -> Result<(Self, String), Error> {
        let token = match is_jwt(token) {
            true => Presented::Jwt(Arc::new(token.into())),
            false => Presented::Issued(Digest::of(token)),
        };
        let mut proof = Self { kind, token, at_the_door: None };
        let holder = proof.holder(gateway).await?;
        let name = holder.name.clone();
        if kept == Kept::ForOneRequest {
            proof.at_the_door = Some(Arc::new(Mutex::new(Some((Instant::now(), holder)))));
        }
        Ok((proof, name))
    }

    /// Who holds the token, if it is still good.
    pub(super) async fn holder(&self, gateway: &Arc<Shared>) -> Result<Holder, Error> {
        let found = self.at_the_door.as_ref().and_then(|found| lock(found).take());
        if let Some((_, holder)) = found.filter(|(at, _)| at.elapsed() < JUST_NOW) {
            return Ok(holder);
        }
        let holder = match (&self.token, &gateway.sign_in) {
            (Presented::Issued(hash), _) => gateway.store.holder(self.kind, *hash).await?,
            (Presented::Jwt(token), Some(sign_in)) => {
                let it =
                    sign_in.verify(self.kind, token.expose_secret(), gateway.store.now()).await?;
                let claims = Claimed { facts: Arc::clone(&it.facts), at: it.issued_at };
                gateway.store.holder_vouched(&it.person, it.token.clone(), claims).await?
            }
            (Presented::Jwt(_), None) => None,
        };
        let holder = holder.filter(|it| self.kind == TokenKind::Assistant || gateway.is_fresh(it));
        gateway.renewed(holder.ok_or(Error::Unauthenticated)?).await
    }
}

impl Shared {
    /// `holder`, with a credential for the application that was renewed if that was due.
    pub(super) async fn renewed(&self, holder: Holder) -> Result<Holder, Error> {
        let Some(connect) = self.connect.as_ref().filter(|_| holder.term.is_due(self.store.now()))
        else {
            return Ok(holder);
        };
        let (connect, store) = (Arc::clone(connect), Arc::clone(&self.store));
        // A task of its own: a new refresh token that was dropped with its request is gone for good.
        let renewal = self.runs.spawn(async move { connect.renew(&store, holder).await });
        let failed =
            |_| Refusal::new(Code::ApplicationUnavailable, "Renewing a credential failed.");
        renewal.await.map_err(failed)??.ok_or(Error::Unauthenticated)
    }

    /// Whoever can confirm must bring facts that are fresh, where those come from the provider.
    fn is_fresh(&self, holder: &Holder) -> bool {
        let Some(sign_in) = self.sign_in.as_ref().filter(|_| self.settings.facts.need_claims())
        else {
            return true;
        };
        let said_at = holder.claims.as_ref().and_then(|claims| claims.at);
        let is_fresh = said_at
            .is_some_and(|at| self.store.now().duration_since(at) < sign_in.table.freshness());
        if !is_fresh {
            tracing::info!(person = holder.person, "a token has no claims within `fresh_seconds`");
        }
        is_fresh
    }
}
