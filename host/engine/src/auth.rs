//! From a token to its holder, whether the gateway issued it or the company's provider did.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_store::{Claimed, Holder, Store, TokenKind};
use secrecy::{ExposeSecret, SecretString};
use tokio_util::task::TaskTracker;

use crate::Error;
use crate::identity::{Connect, SignIn, is_jwt};

/// A client that is slow to send its request's body cannot keep a token alive by that.
const MAX_CACHED_AGE: Duration = Duration::from_millis(250);

/// Turns tokens into their holders.
pub(crate) struct Authenticator {
    pub(crate) store: Arc<Store>,
    pub(crate) sign_in: Option<SignIn>,
    pub(crate) connect: Option<Arc<Connect>>,
    /// Whether any fact comes from a token's claims.
    pub(crate) needs_claims: bool,
    pub(crate) tasks: TaskTracker,
}

/// A token that was good once, and is checked again at each use.
#[derive(Clone)]
pub(crate) struct Proof {
    kind: TokenKind,
    token: Presented,
    /// The first check's result, for the first use within the same request.
    cached_auth: Option<Arc<Mutex<Option<CachedAuth>>>>,
}

type CachedAuth = (Instant, Holder);

#[derive(Clone)]
enum Presented {
    Issued(Digest),
    Jwt(Arc<SecretString>),
}

/// How long an assistant or a person is kept.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TokenUse {
    ForOneRequest,
    Indefinitely,
}

impl Proof {
    /// Checks `token`, and also gives the name of its person.
    pub(crate) async fn of(
        auth: &Authenticator,
        kind: TokenKind,
        token: &str,
        used: TokenUse,
    ) -> Result<(Self, String), Error> {
        let token = match is_jwt(token) {
            true => Presented::Jwt(Arc::new(token.into())),
            false => Presented::Issued(Digest::of(token)),
        };
        let mut proof = Self { kind, token, cached_auth: None };
        let holder = proof.holder(auth).await?;
        let name = holder.name.clone();
        if used == TokenUse::ForOneRequest {
            proof.cached_auth = Some(Arc::new(Mutex::new(Some((Instant::now(), holder)))));
        }
        Ok((proof, name))
    }

    pub(crate) fn kind(&self) -> TokenKind {
        self.kind
    }

    /// Who holds the token, if it is still good.
    pub(crate) async fn holder(&self, auth: &Authenticator) -> Result<Holder, Error> {
        let found = self.cached_auth.as_ref().and_then(|found| lock(found).take());
        if let Some((_, holder)) = found.filter(|(at, _)| at.elapsed() < MAX_CACHED_AGE) {
            return Ok(holder);
        }
        let holder = match (&self.token, &auth.sign_in) {
            (Presented::Issued(hash), _) => auth.store.people().holder(self.kind, *hash).await?,
            (Presented::Jwt(token), Some(sign_in)) => {
                let it = sign_in.verify(self.kind, token.expose_secret(), auth.store.now()).await?;
                let claims = Claimed { facts: Arc::clone(&it.facts), at: it.issued_at };
                auth.store.people().holder_of_jwt(&it.person, it.token.clone(), claims).await?
            }
            (Presented::Jwt(_), None) => None,
        };
        let holder = holder.filter(|it| self.kind == TokenKind::Assistant || auth.is_fresh(it));
        auth.renewed(holder.ok_or(Error::Unauthenticated)?).await
    }
}

impl Authenticator {
    /// `holder`, with a credential for the application that was renewed if that was due.
    pub(crate) async fn renewed(&self, holder: Holder) -> Result<Holder, Error> {
        let Some(connect) = self.connect.as_ref().filter(|_| holder.term.is_due(self.store.now()))
        else {
            return Ok(holder);
        };
        let (connect, store) = (Arc::clone(connect), Arc::clone(&self.store));
        // A task of its own: a new refresh token that was dropped with its request is gone for good.
        let renewal = self.tasks.spawn(async move { connect.renew(&store, holder).await });
        let failed =
            |_| Refusal::new(Code::ApplicationUnavailable, "Renewing a credential failed.");
        renewal.await.map_err(failed)??.ok_or(Error::Unauthenticated)
    }

    /// Whoever can confirm must bring facts that are fresh, where those come from the provider.
    fn is_fresh(&self, holder: &Holder) -> bool {
        let Some(sign_in) = self.sign_in.as_ref().filter(|_| self.needs_claims) else {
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
