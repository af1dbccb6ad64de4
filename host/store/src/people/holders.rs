//! Token lookup. One query returns the holder and the versions that invalidate cached data.

use std::sync::Arc;

use countersign_core::digest::Digest;

use crate::columns::time;
use crate::damage::InRow;
use crate::db::parameter::Parameter;
use crate::db::shortcut::Row;
use crate::error::{Cause, StoreError};
use crate::people::People;
use crate::people::connections::claims_of;
use crate::people::holder::{Claimed, CredentialExpiry, Holder};
use crate::token::{Token, TokenKind};

macro_rules! select_holder {
    ($rest:literal) => {
        concat!(
            "SELECT name, account, credential, credential_until, renew_at, renewal_until, claims, signed_in_at,
                    credentials_version, switches_version, key_check, ",
            $rest
        )
    };
}

impl People<'_> {
    /// The holder of the unexpired token of this `kind` whose digest is `hash`.
    pub async fn holder(self, kind: TokenKind, hash: Digest) -> Result<Option<Holder>, StoreError> {
        // `|| ''` and `+ 0` keep SQLite from replanning this hot query for each parameter value.
        let select = select_holder!(
            "tokens.id AS token, label, profile, tokens.person AS person, issued_at
             FROM tokens JOIN people ON people.id = tokens.person CROSS JOIN store
             LEFT JOIN connections ON connections.person = people.id AND application = $1 || ''
             WHERE hash = $2 || '' AND kind = $3 || '' AND (expires_at IS NULL OR expires_at > $4 + 0)"
        );
        let parameters = [
            Parameter::Text(self.scope.id.as_str().into()),
            Parameter::Text(hash.to_string().into()),
            Parameter::Text(kind.as_str().into()),
            Parameter::Integer(self.db.now().as_millisecond()),
        ];
        let read = |row: &Row<'_>| {
            self.require_key(row)?;
            let (id, person): (String, String) = (row.get("token")?, row.get("person")?);
            let text = |column| row.get(column).in_row("tokens", &id, Some(&person));
            let token = Token { label: text("label")?, profile: text("profile")?, id };
            let mut holder = self.read_holder(row, person, token)?;
            if kind == TokenKind::Browser {
                // Use this session's own sign-in time, so that another browser cannot refresh it.
                let (claims, at) = (self.read_claims(row, &holder.person)?, row.get("issued_at")?);
                holder.claims = claims.map(|it| Claimed { at: Some(time(at)), ..it });
            }
            Ok(holder)
        };
        self.db.look_up(select, &parameters, read).await.in_row("tokens", hash, None)
    }

    /// The holder of a JWT for `person`, who need not be in the store yet. `None` if the person is
    /// removed, or the JWT was not issued after their last rotation or restoration.
    pub async fn holder_of_jwt(
        self,
        person: &str,
        token: Token,
        claims: Claimed,
    ) -> Result<Option<Holder>, StoreError> {
        let read = |row: &Row<'_>| {
            let cut_at = row.get::<Option<i64>>("cut_at")?.map(time);
            if is_removed(row)? || cut_at.is_some_and(|cut| claims.at.is_none_or(|at| at <= cut)) {
                let why = "its person is removed, or was rotated since";
                tracing::info!(why, claim = "iat", person, "a token was refused");
                return Ok(None);
            }
            Ok(Some(Holder {
                claims: Some(claims),
                ..self.read_holder(row, person.into(), token)?
            }))
        };
        self.read_person(person, read).await
    }

    /// Reloads `holder` with their current credential. `None` if they have been removed.
    pub async fn holder_again(self, holder: Holder) -> Result<Option<Holder>, StoreError> {
        self.holder_as(&holder.person, holder.token, holder.claims).await
    }

    /// `person` as they are stored now, with this `token` and these `claims`, unless they are removed.
    pub(crate) async fn holder_as(
        self,
        person: &str,
        token: Token,
        claims: Option<Claimed>,
    ) -> Result<Option<Holder>, StoreError> {
        let read = |row: &Row<'_>| {
            let again = Holder { claims, ..self.read_holder(row, person.into(), token)? };
            Ok((!is_removed(row)?).then_some(again))
        };
        self.read_person(person, read).await
    }

    /// A synthetic holder for the person called `name`: their default assistant, the token id
    /// `token_id`, and the claims of their latest sign-in.
    pub async fn holder_named(
        self,
        name: &str,
        token_id: &str,
    ) -> Result<Option<Holder>, StoreError> {
        let select = sqlx::query_scalar::<_, String>("SELECT id FROM people WHERE name = $1");
        match select.bind(name).fetch_optional(&self.db.readers).await? {
            Some(person) => self.holder_with_id(&person, token_id).await,
            None => Ok(None),
        }
    }

    /// Like [`People::holder_named`], by their id.
    pub async fn holder_with_id(
        self,
        person: &str,
        token_id: &str,
    ) -> Result<Option<Holder>, StoreError> {
        let read = |row: &Row<'_>| {
            if matches!(row.get::<Option<String>>("name"), Ok(None)) {
                return Ok(None);
            }
            let token = Token { id: token_id.into(), ..Token::usual()? };
            let claims = self.read_claims(row, person)?;
            Ok(Some(Holder { claims, ..self.read_holder(row, person.into(), token)? }))
        };
        self.read_person(person, read).await
    }

    /// The query always returns a row, in which the person's columns may be null.
    async fn read_person(
        self,
        person: &str,
        read: impl FnOnce(&Row<'_>) -> Result<Option<Holder>, StoreError>,
    ) -> Result<Option<Holder>, StoreError> {
        let select = select_holder!(
            "cut_at, is_removed
             FROM store LEFT JOIN people ON people.id = $1 LEFT JOIN cutoffs ON cutoffs.person = $1
             LEFT JOIN connections ON connections.person = $1 AND application = $2"
        );
        let read = |row: &Row<'_>| self.require_key(row).and_then(|()| read(row));
        let parameters = [person, &self.scope.id].map(|it| Parameter::Text(it.into()));
        let found = self.db.look_up(select, &parameters, read).await;
        found
            .in_row("cutoffs", person, Some(person))?
            .ok_or(Cause::Damaged)
            .in_row("store", 1, None)
    }

    /// Every request begins here, so none mistakes a rotated key for damaged rows.
    fn require_key(self, row: &Row<'_>) -> Result<(), StoreError> {
        self.db.key.require(&row.get::<String>("key_check").in_row("store", 1, None)?)
    }

    fn read_holder(
        self,
        row: &Row<'_>,
        person: String,
        token: Token,
    ) -> Result<Holder, StoreError> {
        let at = |column| row.get::<Option<i64>>(column).map(|it| it.map(time));
        let connection = || {
            let sealed: Option<Vec<u8>> = row.get("credential")?;
            let term = CredentialExpiry {
                until: at("credential_until")?,
                renew_at: at("renew_at")?,
                renewal_until: at("renewal_until")?,
            };
            let credential = sealed.map(|it| self.slot(&person).open_credential(&it));
            Ok((row.get("account")?, credential.transpose()?.flatten(), term))
        };
        // Someone whose credential is damaged is not connected. They can still sign in to connect.
        let (account, credential, term) =
            self.slot(&person).unless_damaged(connection())?.unwrap_or_default();
        let name = self.unless_damaged(&person, row.get::<Option<String>>("name"))?.flatten();
        let version = |column| row.get(column).in_row("store", 1, None);
        Ok(Holder {
            name: name.unwrap_or_else(|| person.clone()),
            scope: Arc::clone(self.scope),
            account,
            credential,
            term,
            claims: None,
            credentials_version: version("credentials_version")?,
            switches_version: version("switches_version")?,
            person,
            token,
        })
    }

    /// Damaged claims count as none, so whatever needs them asks for a new sign-in.
    fn read_claims(self, row: &Row<'_>, person: &str) -> Result<Option<Claimed>, StoreError> {
        let read = || {
            let Some(sealed) = row.get::<Option<Vec<u8>>>("claims")? else { return Ok(None) };
            let at = row.get::<Option<i64>>("signed_in_at")?.map(time);
            Ok(Some(Claimed { facts: self.db.unseal(&claims_of(person), &sealed)?, at }))
        };
        Ok(self.unless_damaged(person, read())?.flatten())
    }
}

fn is_removed(row: &Row<'_>) -> Result<bool, StoreError> {
    Ok(row.get::<Option<i64>>("is_removed")?.is_some_and(|it| it != 0))
}
