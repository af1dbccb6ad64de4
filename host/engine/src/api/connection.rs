//! Signing in at the company's provider, and connecting the application.

use countersign_core::refusal::{Code, Refusal};
use countersign_core::text::one_line;
use countersign_identity::{Connect, Flow, SignIn};
use countersign_store::{Connection, Holder, is_persons_name};
use secrecy::SecretString;
use url::Url;

use crate::api::engine::Engine;
use crate::api::person::Person;
use crate::pipeline::credential;
use crate::pipeline::identify::Freshness;
use crate::pipeline::services::Services;
use crate::{Account, Error};

/// The token id that the audit log records for what the operator does.
const OPERATOR: &str = "operator";

/// What the application says of a person's credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConnectionState {
    /// The gateway holds none, or it has run out.
    Missing,
    Accepted,
    Rejected,
    /// The application could not be asked, or has no way to say.
    Unchecked,
}

impl Engine {
    /// The company's OpenID Connect sign-in, if configured.
    pub fn sign_in(&self) -> Option<&SignIn> {
        self.0.auth.sign_in.as_deref()
    }

    pub async fn connect_person(
        &self,
        name: &str,
        application: &str,
        token: SecretString,
    ) -> Result<Option<String>, Error> {
        let services = self.1.require(application)?;
        let holder = services.holder_named(name, OPERATOR).await?;
        let account = credential::owner_of(services, &token, &holder.person).await?;
        if let Some(linked) = holder.account.as_ref().filter(|it| **it != account) {
            let (linked, account) = (one_line(linked), one_line(&account));
            return Err(Error::Invalid(format!(
                "{name} is linked to the account {linked} of `{application}`, and this token is of \
                 {account}; to change that, run `countersign person disconnect` first"
            )));
        }
        services.store.bind_applications().await?;
        link(services, &holder, account, &token.into()).await
    }

    pub async fn disconnect_person(&self, name: &str, application: &str) -> Result<(), Error> {
        // One that was taken out of the configuration still has its credentials stored.
        let former = self.0.store.of_former(application);
        let store = match &former {
            Some(former) => former,
            None => &*self.1.require(application)?.store,
        };
        let holder = Holder {
            scope: store.scope().clone().into(),
            ..self.0.holder_named(name, OPERATOR).await?
        };
        store.bind_applications().await?;
        Ok(store.people().disconnect(&holder, true).await?)
    }

    /// The provider's authorisation URL for `flow`.
    pub async fn begin_sign_in(&self, flow: &Flow) -> Result<Url, Error> {
        Ok(self.sign_in().ok_or(Error::NotFound)?.start(flow, self.0.store.now()).await?)
    }

    /// Completes `flow` with its authorisation `code`, and returns a browser session token.
    pub async fn finish_sign_in(&self, flow: &Flow, code: &str) -> Result<SecretString, Error> {
        let sign_in = self.sign_in().ok_or(Error::NotFound)?;
        let vouched = sign_in.finish(flow, code, self.0.store.now()).await?;
        let name =
            vouched.name.as_ref().filter(|it| is_persons_name(it)).unwrap_or(&vouched.person);
        self.0.store.people().admit(&vouched.person, name, &vouched.facts).await?.ok_or_else(|| {
            Refusal::new(Code::NotAuthorised, "You have been removed from this gateway.").into()
        })
    }
}

impl Person {
    /// The OAuth client for the application, if configured.
    #[doc(hidden)]
    pub fn oauth(&self) -> Option<&Connect> {
        self.services.auth.connect.as_deref()
    }

    /// Whether everyone calls the application with one account.
    #[doc(hidden)]
    pub fn has_shared_account(&self) -> bool {
        self.services.account.is_shared()
    }

    /// Whether the gateway holds an unexpired application credential for the person.
    #[doc(hidden)]
    pub async fn is_connected(&self) -> Result<bool, Error> {
        // Only the renewal of a credential can be late, so they have one.
        let Ok(holder) = self.services.in_time(self.holder()).await else { return Ok(true) };
        let holder = holder?;
        let has_own =
            holder.credential.is_some() && !holder.term.is_over(self.services.store.now());
        Ok(has_own || self.services.account.is_shared())
    }

    /// Asks the application whether it still accepts the person's credential.
    #[doc(hidden)]
    pub async fn connection_state(&self) -> Result<ConnectionState, Error> {
        let state = self.services.in_time(Box::pin(self.ask_for_state())).await;
        state.unwrap_or(Ok(ConnectionState::Unchecked))
    }

    async fn ask_for_state(&self) -> Result<ConnectionState, Error> {
        if !self.is_connected().await? {
            return Ok(ConnectionState::Missing);
        }
        if !matches!(self.services.account, Account::Personal) {
            return Ok(ConnectionState::Unchecked);
        }
        let attempt = || async {
            let (check, holder) = (self.admit_check(None).await?, self.holder().await?);
            Ok(check.run(Box::pin(self.services.identify(&holder, Freshness::Fresh))).await?)
        };
        match self.services.auth.retrying(attempt, Error::refusal_code).await {
            Ok(_) => Ok(ConnectionState::Accepted),
            Err(Error::Refused(refusal)) => Ok(match refusal.code {
                Code::CredentialRejected | Code::NotConnected => ConnectionState::Rejected,
                _ => ConnectionState::Unchecked,
            }),
            Err(error) => Err(error),
        }
    }

    /// Completes the OAuth `flow`, and stores its tokens.
    #[doc(hidden)]
    pub async fn connect_by(&self, flow: &Flow, code: &str) -> Result<(), Error> {
        let connect = self.services.auth.connect.as_ref().ok_or(Error::NotFound)?;
        let connecting = async { self.connect(connect.finish(flow, code).await?).await };
        self.admit_check(None).await?.run(Box::pin(connecting)).await
    }

    /// Stores the person's API token. Refused under OAuth, whose fixed scopes it would bypass.
    #[doc(hidden)]
    pub async fn connect_with(&self, token: SecretString) -> Result<(), Error> {
        if self.services.auth.connect.is_some() {
            return Err(Error::Invalid("This application is connected by OAuth.".into()));
        }
        self.admit_check(None).await?.run(Box::pin(self.connect(token.into()))).await
    }

    /// Deletes the person's stored application credential.
    #[doc(hidden)]
    pub async fn disconnect(&self) -> Result<(), Error> {
        Ok(self.services.store.people().disconnect(&self.holder().await?, false).await?)
    }

    /// Stores `connection`, if the application confirms that its credential belongs to this person.
    ///
    /// In one of several applications, the first account that they connect becomes theirs.
    async fn connect(&self, connection: Connection) -> Result<(), Error> {
        let (services, holder) = (&self.services, self.holder().await?);
        let own = holder.own_account();
        let claimed = own.unwrap_or(&holder.person);
        let there = credential::owner_of(services, &connection.credential, claimed).await?;
        if own.is_some_and(|own| *own != there) {
            tracing::warn!(person = holder.person, other = there, "a connection was refused");
            let message = match services.scope().is_among_several() {
                true => {
                    "You have connected another account of this application before, so this \
                         one was not kept. Use that account, or ask the operator to unlink it."
                }
                false => {
                    "The application knows that account as someone else, so it was not kept. \
                          Use the account with which you signed in here."
                }
            };
            return Err(Refusal::new(Code::NotAuthorised, message).into());
        }
        link(services, &holder, there, &connection).await.map(drop)
    }
}

/// Stores `connection`, and links `holder`'s person to its `account`, which it returns if the
/// application vouches for it. Two people with one account could approve each other's cards.
async fn link(
    services: &Services,
    holder: &Holder,
    account: String,
    connection: &Connection,
) -> Result<Option<String>, Error> {
    let account = matches!(services.account, Account::Personal).then_some(account);
    if !services.store.people().connect(holder, account.as_deref(), connection).await? {
        let message = "That account is linked to another person here, so it was not kept.";
        return Err(Refusal::new(Code::NotAuthorised, message).into());
    }
    Ok(account)
}
