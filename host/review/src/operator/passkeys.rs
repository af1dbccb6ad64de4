//! People's passkeys: codes for enrolling one, and resetting lost ones.

use std::time::Duration;

use countersign_engine::Error;
use countersign_store::{Entry, Event, PasskeyCode, PasskeyList};

use super::Operator;

const MAX_CODE_MINUTES: u64 = 7 * 24 * 60;

impl Operator {
    /// Issues a one-time code that lasts `minutes`, for the person with this name or id.
    pub async fn issue_passkey_code(&self, name: &str, minutes: u64) -> Result<PasskeyCode, Error> {
        if !(1..=MAX_CODE_MINUTES).contains(&minutes) {
            return Err(Error::Invalid(format!("a code lasts 1 to {MAX_CODE_MINUTES} minutes")));
        }
        let (person, lifetime) = (self.member(name).await?, Duration::from_secs(minutes * 60));
        Ok(self.store.passkeys().issue_code(&person, lifetime).await?)
    }

    /// The passkeys of the person with this name or id.
    pub async fn passkeys(&self, name: &str) -> Result<PasskeyList, Error> {
        let person = self.member(name).await?;
        let list = self.store.passkeys().of(&person).await?;
        let entry = Entry { person: Some(person), ..Entry::new(Event::ListPasskeys) };
        self.store.audit().record(entry).await?;
        Ok(list)
    }

    /// Deletes the person's passkeys, or `only` one, and signs their browsers out. They still need
    /// a passkey to confirm, unless `allow_token`. Returns how many it deleted, and what is left.
    pub async fn reset_passkeys(
        &self,
        name: &str,
        only: Option<&str>,
        allow_token: bool,
    ) -> Result<(u64, PasskeyList), Error> {
        let (person, passkeys) = (self.member(name).await?, self.store.passkeys());
        if let Some(id) = only
            && !passkeys.of(&person).await?.passkeys.iter().any(|it| it.id == id)
        {
            return Err(Error::Invalid(format!(
                "`{name}` has no passkey `{id}`; `countersign person passkey list` shows theirs"
            )));
        }
        Ok((passkeys.reset(&person, only, allow_token).await?, passkeys.of(&person).await?))
    }
}
