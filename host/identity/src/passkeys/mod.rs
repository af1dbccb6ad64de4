//! Passkey ceremonies: the options that a browser needs, and the checks of its answer.

mod options;
mod refusals;

use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::passkey::{Assertion, AssertionResponse, Authority, Registration};
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Allowed, Declined, Holder, MAX_PASSKEYS, Store, is_persons_name};
use countersign_webauthn::{Answered, Binding, PublicKey, RelyingParty, Signed, key_id};
use secrecy::SecretString;
use serde_json::Value;
use url::Url;

use self::refusals::{declined, rejected};

/// The ceremonies of the pages at one address.
pub struct Ceremonies<'a> {
    store: &'a Store,
    public_url: Url,
}

impl<'a> Ceremonies<'a> {
    pub fn new(store: &'a Store, public_url: Url) -> Self {
        Self { store, public_url }
    }

    /// Fails, with the reason, if browsers allow no passkeys at the pages' address.
    pub fn party(&self) -> Result<RelyingParty, Refusal> {
        RelyingParty::at(&self.public_url)
            .map_err(|why| refusals::unsupported(&self.public_url, why))
    }

    /// The options for `navigator.credentials.get()`, to sign `binding`.
    pub async fn request(&self, binding: &Binding) -> Result<Value, Refusal> {
        let keys = match &binding.person {
            Some(person) => self.usable_keys(person).await?,
            None => Vec::new(),
        };
        let party = self.party()?;
        Ok(options::request(&party, self.store.passkeys().challenge(binding).await?, &keys))
    }

    /// Verifies that `assertion` signs `binding`, with a passkey of that binding's person, and uses
    /// up its challenge.
    pub async fn verify(
        &self,
        binding: Binding,
        assertion: &Assertion,
    ) -> Result<Arc<Signed>, Refusal> {
        Ok(self.signer(binding, assertion).await?.1)
    }

    /// Fails if the key that `signed` is no longer `person`'s, or there is no signature and they
    /// need one.
    pub async fn accept(&self, person: &str, signed: Option<&Signed>) -> Result<(), Refusal> {
        let passkeys = self.store.passkeys();
        match signed {
            None if passkeys.is_required(person).await? => Err(self.missing(person).await),
            Some(it) if passkeys.find(&it.key.id()).await?.is_none() => {
                Err(declined(Declined::UnknownKey))
            }
            _ => Ok(()),
        }
    }

    /// Why `person`, who needs a passkey, cannot go on without a signature, and what they can do.
    pub async fn missing(&self, person: &str) -> Refusal {
        match self.usable_keys(person).await {
            Ok(_) => refusals::unsigned(&self.public_url),
            Err(refusal) if refusal.code == Code::StoreUnavailable => refusal,
            Err(refusal) => Refusal::new(Code::PasskeyRequired, refusal.message),
        }
    }

    /// `person`'s keys that work at the pages' address. Fails, with the reason, if none does.
    pub async fn usable_keys(&self, person: &str) -> Result<Vec<PublicKey>, Refusal> {
        let (party, list) = (self.party()?, self.store.passkeys().of(person).await?);
        let keys = list.passkeys.iter().filter_map(|it| it.key.clone());
        let keys = Vec::from_iter(keys.filter(|key| key.rp_id == party.id));
        if keys.is_empty() {
            return Err(refusals::none_usable(&self.public_url, &list));
        }
        Ok(keys)
    }

    /// Opens a session for whoever's passkey answered the challenge that `browser` was given.
    pub async fn sign_in(
        &self,
        browser: Digest,
        assertion: &Assertion,
    ) -> Result<SecretString, Refusal> {
        let (person, signed) = self.signer(Binding::sign_in(browser), assertion).await?;
        let session = self.store.passkeys().sign_in(&person, signed).await?;
        session.ok_or_else(|| declined(Declined::UnknownKey))
    }

    /// The options for `navigator.credentials.create()`. It fails early if the passkey could not be
    /// enrolled, so that no device is left with one that does not work.
    pub async fn creation(&self, holder: &Holder, code: Option<&str>) -> Result<Value, Refusal> {
        let (party, passkeys, person) = (self.party()?, self.store.passkeys(), &holder.person);
        match code {
            Some(code) if passkeys.is_code(person, code).await? => {}
            Some(_) => return Err(declined(Declined::Code)),
            None => drop(self.usable_keys(person).await?),
        }
        let known = passkeys.of(person).await?.passkeys;
        if known.len() >= MAX_PASSKEYS {
            return Err(declined(Declined::TooMany));
        }
        let known = Vec::from_iter(known.into_iter().filter_map(|it| it.key));
        let challenge = passkeys.challenge(&Binding::create(person)).await?;
        Ok(options::creation(&party, challenge, self.user_handle(person), &holder.name, &known))
    }

    /// The options with which an existing passkey allows the one in `registration`.
    pub async fn enrolment_request(
        &self,
        person: &str,
        registration: &Registration,
    ) -> Result<Value, Refusal> {
        let (key, _) = self.new_key(person, registration)?;
        self.request(&Binding::enrol(person, key.digest())).await
    }

    pub async fn enrol(
        &self,
        holder: &Holder,
        name: &str,
        registration: &Registration,
        authority: &Authority,
    ) -> Result<(), Refusal> {
        if !is_persons_name(name) {
            let rule = "A passkey's name is 1 to 100 visible characters.";
            return Err(Refusal::new(Code::InvalidValue, rule));
        }
        let new = self.new_key(&holder.person, registration)?;
        let binding = Binding::enrol(&holder.person, new.0.digest());
        let allowed = self.allowed(binding, authority).await?;
        self.store.passkeys().enrol(holder, new, name, allowed).await?.map_err(declined)
    }

    /// The options with which a passkey allows the removal of `person`'s passkey `id`.
    pub async fn removal_request(&self, person: &str, id: &str) -> Result<Value, Refusal> {
        self.request(&self.removal(person, id).await?).await
    }

    pub async fn remove(
        &self,
        holder: &Holder,
        id: &str,
        authority: &Authority,
    ) -> Result<(), Refusal> {
        let allowed = self.allowed(self.removal(&holder.person, id).await?, authority).await?;
        self.store.passkeys().remove(holder, id, allowed).await?.map_err(declined)
    }

    async fn removal(&self, person: &str, id: &str) -> Result<Binding, Refusal> {
        match self.store.passkeys().of(person).await?.passkeys.iter().any(|it| it.id == id) {
            true => Ok(Binding::remove(person, id)),
            false => Err(Refusal::new(Code::NotFound, "You have no such passkey.")),
        }
    }

    async fn allowed<'c>(
        &self,
        binding: Binding,
        authority: &'c Authority,
    ) -> Result<Allowed<'c>, Refusal> {
        Ok(match authority {
            Authority::Code(code) => Allowed::ByCode(code),
            Authority::Passkey(it) => Allowed::ByPasskey(self.verify(binding, it).await?),
        })
    }

    fn new_key(&self, person: &str, it: &Registration) -> Result<(PublicKey, Answered), Refusal> {
        PublicKey::register(it, &self.party()?, person).map_err(rejected)
    }

    /// Like [`Ceremonies::verify`], and says whose passkey signed.
    async fn signer(
        &self,
        binding: Binding,
        Assertion { id, response }: &Assertion,
    ) -> Result<(String, Arc<Signed>), Refusal> {
        let party = self.party()?;
        let handle = response.user_handle.as_ref().filter(|it| !it.is_empty());
        // Another person's passkey is answered as one that does not exist.
        let found = self.store.passkeys().find(&key_id(id)).await?.filter(|(person, key)| {
            key.rp_id == party.id
                && binding.person.as_ref().is_none_or(|it| it == person)
                && handle.is_none_or(|it| *it == self.user_handle(person))
        });
        let (person, key) = found.ok_or_else(|| declined(Declined::UnknownKey))?;
        // The signature does not cover the handle, so the log has no use for it.
        let response = AssertionResponse { user_handle: None, ..response.clone() };
        let signed = Signed { key, origin: party.origin, binding, response };
        let span = tracing::warn_span!("passkey", person, id = signed.key.id());
        let answered = span.in_scope(|| signed.verify().map_err(rejected))?;
        let spent = self.store.passkeys().spend(&signed, &answered).await?;
        span.in_scope(|| spent.map_err(declined))?;
        Ok((person, Arc::new(signed)))
    }

    /// The id under which devices keep `person`'s passkeys. It says nothing about the person. Its
    /// 32 hexadecimal digits are read as base64url.
    fn user_handle(&self, person: &str) -> String {
        self.store.tag(&serde_json::json!(["passkey user", person]))
    }
}
