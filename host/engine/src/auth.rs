//! Authenticates tokens, whether the gateway or the company's identity provider issued them.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_identity::{Connect, SignIn, is_jwt};
use countersign_store::{Claimed, Holder, Store, TokenKind};
use secrecy::{ExposeSecret, SecretString};
use tokio_util::task::TaskTracker;

use crate::Error;

/// Bounds the reuse of a token check, so that a slow request body cannot extend a token's life.
const MAX_CACHED_AGE: Duration = Duration::from_millis(250);

pub(crate) struct Authenticator {
    pub(crate) store: Arc<Store>,
    pub(crate) sign_in: Option<Arc<SignIn>>,
    pub(crate) connect: Option<Arc<Connect>>,
    /// Whether any fact comes from a token's claims.
    pub(crate) needs_claims: bool,
    pub(crate) tasks: TaskTracker,
}

/// A token that passed authentication, and is checked again at each use.
#[derive(Clone)]
pub(crate) struct Proof {
    kind: TokenKind,
    token: Presented,
    person: Arc<str>,
    /// The first check's result, for the first use within the same request.
    cached_auth: Option<Arc<Mutex<Option<CachedAuth>>>>,
}

type CachedAuth = (Instant, Holder);

#[derive(Clone)]
enum Presented {
    Issued(Digest),
    Jwt(Arc<SecretString>),
}

/// How long an `Assistant` or `Person` handle lives.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TokenUse {
    ForOneRequest,
    Indefinitely,
}

impl Proof {
    /// Authenticates `token`, and also returns its person's name.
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
        let mut proof = Self { kind, token, person: Arc::default(), cached_auth: None };
        let holder = proof.holder(auth).await?;
        let name = holder.name.clone();
        proof.person = holder.person.as_str().into();
        if used == TokenUse::ForOneRequest {
            proof.cached_auth = Some(Arc::new(Mutex::new(Some((Instant::now(), holder)))));
        }
        Ok((proof, name))
    }

    pub(crate) fn kind(&self) -> TokenKind {
        self.kind
    }

    /// The id of the token's person. It does not show that the token is still valid.
    pub(crate) fn person(&self) -> &str {
        &self.person
    }

    /// The token's holder, if the token is still valid.
    pub(crate) async fn holder(&self, auth: &Authenticator) -> Result<Holder, Error> {
        let found = self.cached_auth.as_ref().and_then(|found| lock(found).take());
        // It holds one application's credential, and the request may turn out to be for another.
        let found = found.filter(|(_, holder)| *holder.scope == *auth.store.scope());
        if let Some((_, holder)) = found.filter(|(at, _)| at.elapsed() < MAX_CACHED_AGE) {
            return Ok(holder);
        }
        auth.renewed(self.verify(auth).await?).await
    }

    /// Like [`Proof::holder`], but never cached, and renews no credential.
    pub(crate) async fn verify(&self, auth: &Authenticator) -> Result<Holder, Error> {
        let holder = match (&self.token, &auth.sign_in) {
            (Presented::Issued(hash), _) => auth.store.people().holder(self.kind, *hash).await?,
            (Presented::Jwt(token), Some(sign_in)) => {
                let it = sign_in.verify(self.kind, token.expose_secret(), auth.store.now()).await?;
                let claims = Claimed { facts: Arc::clone(&it.facts), at: it.issued_at };
                auth.store.people().holder_of_jwt(&it.person, it.token.clone(), claims).await?
            }
            (Presented::Jwt(_), None) => None,
        };
        let holder = holder.filter(|it| auth.is_fresh(self.kind, it));
        holder.ok_or(Error::Unauthenticated)
    }
}

impl Authenticator {
    /// Renews `holder`'s application credential, if renewal is due.
    pub(crate) async fn renewed(&self, holder: Holder) -> Result<Holder, Error> {
        let Some(connect) = self.connect.as_ref().filter(|_| holder.term.is_due(self.store.now()))
        else {
            return Ok(holder);
        };
        let (connect, store) = (Arc::clone(connect), Arc::clone(&self.store));
        // Spawned, because cancelling the request would lose a rotated refresh token permanently.
        let renewal = self.tasks.spawn(async move { connect.renew(&store, holder).await });
        let failed =
            |_| Refusal::new(Code::ApplicationUnavailable, "Renewing a credential failed.");
        renewal.await.map_err(failed)??.ok_or(Error::Unauthenticated)
    }

    /// If `refusal` is the application's rejection of `holder`'s OAuth token, has their next call
    /// renew it. True if that call will not be made with the same token.
    pub(crate) async fn expire_if_rejected(&self, holder: &Holder, refusal: &Refusal) -> bool {
        let connect = self.connect.as_ref().filter(|_| refusal.code == Code::CredentialRejected);
        let Some(connect) = connect else { return false };
        let expired = connect.expire(&self.store, holder).await;
        expired
            .inspect_err(|cause| tracing::error!(%cause, "a token was not expired"))
            .is_ok_and(|it| it)
    }

    /// Makes `attempt` once more if the application rejected an OAuth token. It must authenticate
    /// afresh, which renews the token, and must change nothing in the application.
    pub(crate) async fn retrying<Attempt: Future>(
        &self,
        attempt: impl FnOnce() -> Attempt + Clone,
        code_of: fn(&Attempt::Output) -> Option<Code>,
    ) -> Attempt::Output {
        let again = self.connect.is_some().then(|| attempt.clone());
        let first = attempt().await;
        match again.filter(|_| code_of(&first) == Some(Code::CredentialRejected)) {
            Some(again) => Box::pin(again()).await,
            None => first,
        }
    }

    /// If any facts come from the provider's claims, a token that can confirm needs recent claims.
    fn is_fresh(&self, kind: TokenKind, holder: &Holder) -> bool {
        let said_at = holder.claims.as_ref().and_then(|claims| claims.at);
        let sign_in = self.sign_in.as_ref();
        let sign_in = sign_in.filter(|_| self.needs_claims && kind != TokenKind::Assistant);
        sign_in.is_none_or(|it| it.is_fresh(kind, said_at, self.store.now()))
    }
}
