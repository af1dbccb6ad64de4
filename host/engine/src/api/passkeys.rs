//! A person's passkeys: listing, enrolling and removing them, and signing in with one.

use countersign_core::card::Confirmation;
use countersign_core::digest::Digest;
use countersign_core::passkey::{Assertion, Authority, Registration};
use countersign_core::refusal::{Code, Refusal};
use countersign_store::PasskeyList;
use countersign_webauthn::Binding;
use secrecy::SecretString;
use serde_json::Value;

use crate::Error;
use crate::api::engine::Engine;
use crate::api::person::Person;

impl Engine {
    /// Fails, with the reason, if browsers allow no passkeys at the pages' address.
    pub fn supports_passkeys(&self) -> Result<(), Refusal> {
        self.0.passkeys().party().map(drop)
    }

    /// The options with which any passkey signs in the `browser` whose secret has this digest.
    pub async fn sign_in_challenge(&self, browser: Digest) -> Result<Value, Error> {
        self.require_own_sign_in()?;
        Ok(self.0.passkeys().request(&Binding::sign_in(browser)).await?)
    }

    /// Returns a browser session token for the person whose passkey made `assertion`.
    pub async fn sign_in_with(
        &self,
        browser: Digest,
        assertion: &Assertion,
    ) -> Result<SecretString, Error> {
        self.require_own_sign_in()?;
        Ok(self.0.passkeys().sign_in(browser, assertion).await?)
    }

    /// A passkey would bypass the provider, which may have disabled the person since.
    fn require_own_sign_in(&self) -> Result<(), Refusal> {
        let message = "People sign in at the company's provider here.";
        self.0
            .auth
            .sign_in
            .as_ref()
            .map_or(Ok(()), |_| Err(Refusal::new(Code::PasskeyUnavailable, message)))
    }
}

/// Each challenge is a set of WebAuthn options as JSON, and can be answered once, within five
/// minutes, on a page at the gateway's public URL.
impl Person {
    /// Their passkeys, and whether they confirm only with one.
    pub async fn passkeys(&self) -> Result<PasskeyList, Error> {
        Ok(self.services.store.passkeys().of(&self.holder().await?.person).await?)
    }

    /// Fails, with the reason, unless they have a passkey that works at the pages' address.
    #[doc(hidden)]
    pub async fn require_usable_passkey(&self) -> Result<(), Error> {
        Ok(self.services.passkeys().usable_keys(&self.holder().await?.person).await.map(drop)?)
    }

    /// The challenge whose answer goes in [`Confirmation::passkey`]. It is bound to the card `id`
    /// and to every choice in `confirmation`.
    pub async fn confirmation_challenge(
        &self,
        id: &str,
        confirmation: &Confirmation,
    ) -> Result<Value, Error> {
        let (holder, card) = self.find(id).await?;
        if confirmation.digest.parse().ok() != Some(card.digest()) {
            return Err(Error::WrongDigest);
        }
        let binding = Binding::confirm(&holder.person, &card.id, card.digest(), confirmation);
        Ok(self.services.passkeys().request(&binding).await?)
    }

    /// The challenge for making a passkey. It takes the operator's `code`, which it does not use
    /// up, unless they have a passkey that can allow the new one.
    pub async fn creation_challenge(&self, code: Option<&str>) -> Result<Value, Error> {
        Ok(self.services.passkeys().creation(&self.holder().await?, code).await?)
    }

    /// The challenge with which an existing passkey allows the one in `registration`.
    pub async fn enrolment_challenge(&self, registration: &Registration) -> Result<Value, Error> {
        let person = self.holder().await?.person;
        Ok(self.services.passkeys().enrolment_request(&person, registration).await?)
    }

    /// Enrols a passkey. From then on, their token alone confirms nothing.
    pub async fn enrol_passkey(
        &self,
        name: &str,
        registration: &Registration,
        authority: &Authority,
    ) -> Result<PasskeyList, Error> {
        self.services
            .passkeys()
            .enrol(&self.holder().await?, name, registration, authority)
            .await?;
        self.passkeys().await
    }

    /// The challenge with which a passkey allows the removal of their passkey `id`.
    pub async fn removal_challenge(&self, id: &str) -> Result<Value, Error> {
        Ok(self.services.passkeys().removal_request(&self.holder().await?.person, id).await?)
    }

    /// Removes their passkey `id`. Once the last is gone, their token confirms again.
    pub async fn remove_passkey(
        &self,
        id: &str,
        authority: &Authority,
    ) -> Result<PasskeyList, Error> {
        self.services.passkeys().remove(&self.holder().await?, id, authority).await?;
        self.passkeys().await
    }
}
