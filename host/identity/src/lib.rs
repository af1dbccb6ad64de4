//! A company's own sign-in: OpenID Connect for the pages, JWTs for assistants and for a host, and
//! OAuth for each person's connection to the application. Also the ceremonies of passkeys.
//!
//! This crate holds no state that another replica needs. A flow's state is in the browser's
//! cookie, and a connection is in the store.

mod claims;
mod connect;
mod fault;
mod jwt;
mod key;
mod oauth;
mod passkeys;
mod provider;
mod reply;
mod table;

use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::policy::Facts;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Token, TokenKind};
use jiff::Timestamp;
use quick_cache::sync::Cache;
use secrecy::SecretString;
use url::Url;

pub use self::claims::ClaimNames;
use self::claims::Claims;
pub use self::connect::Connect;
use self::fault::Fault;
use self::jwt::Signed;
pub use self::jwt::{is_jwt, log_wrong_form};
pub use self::oauth::{Client, Endpoints, Flow};
pub use self::passkeys::Ceremonies;
pub use self::provider::{Address, Provider};
pub use self::table::{Audience, Scope, SignInTable};

const MAX_VERIFIED: usize = 10_000;

/// Why a token was not accepted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this token is not accepted here")]
    Unauthenticated,
    #[error("this token lacks the scope `{0}`")]
    InsufficientScope(String),
    /// The provider could not be asked, or a claim could not be read.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// The OpenID Connect client and JWT verifier that the `[sign_in]` table configures.
pub struct SignIn {
    pub table: SignInTable,
    provider: Arc<Provider>,
    client: Client,
    verified: Cache<(TokenKind, Digest), Arc<VerifiedToken>>,
}

/// The identity and facts from a verified JWT.
pub struct VerifiedToken {
    /// The person's id in the application.
    pub person: String,
    pub name: Option<String>,
    pub token: Token,
    pub facts: Arc<Facts>,
    pub issued_at: Option<Timestamp>,
    expires_at: Timestamp,
    key: Digest,
}

impl SignIn {
    pub fn new(table: SignInTable, provider: Provider, client: Client) -> Self {
        Self { table, provider: provider.into(), client, verified: Cache::new(MAX_VERIFIED) }
    }

    /// Verifies a JWT presented as a token of this `kind`. The result is cached, but only until the
    /// token expires or its key is withdrawn.
    pub async fn verify(
        &self,
        kind: TokenKind,
        token: &str,
        now: Timestamp,
    ) -> Result<Arc<VerifiedToken>, Error> {
        let known_by = (kind, Digest::of(token));
        if let Some(vouched) = self.verified.get(&known_by)
            && now < vouched.expires_at
            && self.provider.published(now, |_| true).await?.has_key(vouched.key)
        {
            return Ok(vouched);
        }
        let table = if kind == TokenKind::Assistant { "assistants" } else { "host" };
        let audience = self.audience(kind);
        let audience =
            audience.ok_or_else(|| Fault::new("no JWT is taken for this").setting(table))?;
        let signed = Signed::check(&self.provider, token, now).await?;
        let (names, claims) = (&self.table.claims, &signed.claims);
        self.check_audience(kind, claims, &audience.audience, &format!("{table}.audience"))?;
        // An ID token that names no client was issued to its audience.
        let client = names.client(claims);
        let client = client.as_ref().unwrap_or(&audience.audience);
        if audience.clients.as_ref().is_some_and(|all| !all.contains(client)) {
            let fault = Fault::new("it was issued to a client that is not listed");
            let fault = fault.quoting(names.client_claim(claims), claims);
            return Err(fault.setting(format_args!("{table}.clients")).into());
        }
        if let Some(scope) = audience.scope.as_ref().filter(|it| !claims.has_scope(it)) {
            let fault = Fault::new("it lacks the scope").quoting(claims.scope_claim(), claims);
            fault.setting(format_args!("{table}.scope")).log();
            return Err(Error::InsufficientScope(scope.clone()));
        }
        let vouched = Arc::new(self.vouched(kind, signed)?);
        self.verified.insert(known_by, Arc::clone(&vouched));
        Ok(vouched)
    }

    /// Whether claims from `said_at`, in a token of this `kind`, are recent enough to confirm a card.
    pub fn is_fresh(&self, kind: TokenKind, said_at: Option<Timestamp>, now: Timestamp) -> bool {
        let mut max_age = self.table.freshness();
        let mut fault = Fault::new("its sign-in is too old for its claims to be used");
        // A browser's time is that of its sign-in, by the gateway's own clock.
        if kind != TokenKind::Browser {
            max_age += self.table.backdating();
            let why = "it has no recent claims; if it is a new JWT, set `backdated_seconds`";
            fault = Fault::new(why).claim("iat");
        }
        let is_fresh = said_at.is_some_and(|at| now.duration_since(at) < max_age);
        if !is_fresh {
            fault.setting("fresh_seconds").log();
        }
        is_fresh
    }

    /// Whether `token` names one of this gateway's audiences. The signature is not checked.
    pub fn is_addressed_here(&self, token: &str) -> bool {
        Claims::unchecked(token)
            .is_some_and(|it| self.table.audiences().any(|(_, to)| it.is_for(to)))
    }

    /// The authorisation URL for `flow`.
    pub async fn start(&self, flow: &Flow, now: Timestamp) -> Result<Url, Refusal> {
        let published = self.provider.published(now, |_| true).await?;
        Ok(self.client.start(&published.endpoints, flow, true))
    }

    /// Exchanges `code` and verifies the ID token. The access and refresh tokens are discarded.
    pub async fn finish(
        &self,
        flow: &Flow,
        code: &str,
        now: Timestamp,
    ) -> Result<VerifiedToken, Error> {
        let published = self.provider.published(now, |_| true).await?;
        let granted = self.client.exchange(&published.endpoints, flow, code).await?;
        let no_token = || Fault::new("the provider sent no ID token").setting("scopes");
        let id_token = granted.id_token.ok_or_else(no_token)?;
        let signed = Signed::check(&self.provider, &id_token, now).await?;
        let claims = &signed.claims;
        self.check_audience(TokenKind::Browser, claims, &self.table.client_id, "client_id")?;
        if claims.text("azp").is_some_and(|client| client != self.table.client_id) {
            let fault = Fault::new("it was issued to another client");
            return Err(fault.quoting("azp", claims).setting("client_id").into());
        }
        if claims.text("nonce") != Some(flow.nonce()) {
            return Err(Fault::new("it is another sign-in's").claim("nonce").into());
        }
        self.vouched(TokenKind::Browser, signed)
    }

    /// The requirements for a JWT of this `kind`. `None` if JWTs are not accepted for it.
    pub fn audience(&self, kind: TokenKind) -> Option<&Audience> {
        match kind {
            TokenKind::Assistant => self.table.assistants.as_ref(),
            TokenKind::Person => self.table.host.as_ref(),
            TokenKind::Browser => None,
        }
    }

    pub fn secret(&self) -> Option<SecretString> {
        self.client.secret.clone()
    }

    /// Requires the audience `wanted`, which `key` sets. Others may stand beside it, as Keycloak adds
    /// them unasked. But a token that an assistant may hold must never confirm a card.
    fn check_audience(
        &self,
        kind: TokenKind,
        claims: &Claims,
        wanted: &str,
        key: &str,
    ) -> Result<(), Error> {
        let assistants = self.table.assistants.as_ref().filter(|_| kind != TokenKind::Assistant);
        let fault = if !claims.is_for(wanted) {
            Fault::new("it is not for this audience").setting(key)
        } else if assistants.is_some_and(|it| claims.is_for(&it.audience)) {
            Fault::new("it is for assistants too, so it cannot confirm cards")
                .setting("assistants.audience")
        } else {
            return Ok(());
        };
        Err(fault.quoting("aud", claims).into())
    }

    fn vouched(&self, kind: TokenKind, signed: Signed) -> Result<VerifiedToken, Error> {
        let (names, Signed { claims, expires_at, key }) = (&self.table.claims, signed);
        names.check_required(&claims)?;
        let person = names.person(&claims)?;
        Ok(VerifiedToken {
            token: names.token(kind, &person, &claims)?,
            name: names.name(&claims),
            facts: names.facts(&claims)?.into(),
            issued_at: claims.time("iat"),
            person,
            expires_at,
            key,
        })
    }
}

fn unavailable(message: &'static str) -> Refusal {
    Refusal::new(Code::ApplicationUnavailable, message)
}
