//! A person's answer, kept so that it can be acted on after their request has ended.

use std::sync::Arc;

use countersign_core::policy::Facts;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::StoreError;
use crate::passkeys::Passkeys;
use crate::people::People;
use crate::people::holder::{Claimed, Holder};
use crate::token::Token;

/// Who answered a card, when, and with what. It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub person: String,
    pub token: Token,
    pub at: Timestamp,
    /// The id of the passkey that signed it.
    pub passkey: Option<String>,
    /// The sign-in provider's claims, and when it gave them.
    claims: Option<(Arc<Facts>, Option<Timestamp>)>,
    /// See [`People::token_generation`].
    generation: String,
}

impl Signature {
    /// `generation` must have been read before `holder`'s token was checked.
    pub fn new(holder: Holder, generation: String, at: Timestamp, passkey: Option<String>) -> Self {
        let Holder { person, token, claims, .. } = holder;
        let claims = claims.map(|it| (it.facts, it.at));
        Self { person, token, at, passkey, claims, generation }
    }
}

impl People<'_> {
    /// A text that changes whenever `person` is removed or added again, or their tokens are rotated.
    /// The end of a browser's session does not change it.
    pub async fn token_generation(self, person: &str) -> Result<String, StoreError> {
        let select = self.db.select(
            &["cut_at", "is_removed", "tokens.id"],
            "FROM store LEFT JOIN cutoffs ON cutoffs.person = $1
             LEFT JOIN tokens ON tokens.person = $1 AND kind = 'person' ORDER BY tokens.id",
        );
        let rows = select.bind(person).fetch_all(&self.db.readers).await?;
        let each =
            rows.iter().map(|row| json!([row.number(0).ok(), row.number(1).ok(), row.lossy(2)]));
        Ok(self.db.tag(&each.collect()))
    }

    /// Whoever made `signature`, with their present credential and their newest claims. `None` if
    /// they have been removed since, or their tokens or that passkey revoked.
    pub async fn signer(self, signature: &Signature) -> Result<Option<Holder>, StoreError> {
        let Signature { person, token, claims, generation, .. } = signature;
        let then = claims.clone().map(|(facts, at)| Claimed { facts, at });
        let signed_in = self.holder_with_id(person, &token.id).await?.and_then(|it| it.claims);
        let claims = then.map(|then| signed_in.filter(|it| it.at > then.at).unwrap_or(then));
        if let Some(id) = &signature.passkey
            && (Passkeys { db: self.db }).find(id).await?.is_none_or(|(owner, _)| owner != *person)
        {
            return Ok(None);
        }
        let holder = self.holder_as(person, token.clone(), claims).await?;
        let is_in_force = self.token_generation(person).await? == *generation;
        Ok(holder.filter(|_| is_in_force))
    }
}
