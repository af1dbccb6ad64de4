//! Reading passkeys, and whether a person must use one.

use countersign_webauthn::{PublicKey, Signed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::columns::time;
use crate::damage::InRow;
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::error::StoreError;
use crate::passkeys::Passkeys;

const COLUMNS: [&str; 6] = ["id", "person", "passkey", "counter", "added_at", "used_at"];

/// Either table is enough, so no one damaged row lifts the requirement.
const REQUIRED: &str = "SELECT 1 FROM passkey_people WHERE person = $1 \
                        UNION ALL SELECT 1 FROM passkeys WHERE person = $1";

/// A person's passkeys.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PasskeyList {
    /// Whether they confirm only with a passkey. That can hold while none of theirs works.
    pub required: bool,
    /// Oldest first.
    pub passkeys: Vec<Passkey>,
}

/// One enrolled passkey.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Passkey {
    /// The gateway's id for it.
    pub id: String,
    /// What its person calls it. `None` if its row is damaged, so that it cannot be used.
    pub name: Option<String>,
    /// The only host name at which it works. `None` if its row is damaged.
    pub host: Option<String>,
    /// When it was enrolled.
    pub added_at: Timestamp,
    /// When it last signed.
    pub used_at: Option<Timestamp>,
    #[serde(skip)]
    #[doc(hidden)]
    pub key: Option<PublicKey>,
}

/// The encrypted part of a row. The encryption also ties the key to its person.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub(crate) key: PublicKey,
    pub(crate) name: String,
}

impl Passkeys<'_> {
    /// Whether `person` confirms only with a passkey.
    pub async fn is_required(self, person: &str) -> Result<bool, StoreError> {
        Ok(sqlx::query(REQUIRED).bind(person).fetch_optional(&self.db.readers).await?.is_some())
    }

    pub async fn of(self, person: &str) -> Result<PasskeyList, StoreError> {
        let select = self.db.select(&COLUMNS, "FROM passkeys WHERE person = $1 ORDER BY added_at");
        let mut passkeys = Vec::new();
        for row in select.bind(person).fetch_all(&self.db.readers).await? {
            let (key, name) = self.open(&row)?.map(|it| (it.key, it.name)).unzip();
            passkeys.push(Passkey {
                id: row.lossy(0),
                name,
                host: key.as_ref().map(|key| key.rp_id.clone()),
                added_at: time(row.number(4).unwrap_or_default()),
                used_at: row.number(5).ok().map(time),
                key,
            });
        }
        Ok(PasskeyList { required: self.is_required(person).await?, passkeys })
    }

    /// The person whose passkey has this `id`, and its key, unless its row is damaged.
    pub async fn find(self, id: &str) -> Result<Option<(String, PublicKey)>, StoreError> {
        let select = self.db.select(&COLUMNS, "FROM passkeys WHERE id = $1").bind(id);
        let Some(row) = select.fetch_optional(&self.db.readers).await? else { return Ok(None) };
        Ok(self.open(&row)?.map(|it| (row.lossy(1), it.key)))
    }

    fn open(self, row: &RawRow) -> Result<Option<Sealed>, StoreError> {
        let (id, person) = (row.lossy(0), row.lossy(1));
        let read = || {
            counter_in(row, 3)?;
            self.db.unseal::<Sealed>(&passkey_of(&id, &person), &row.bytes(2)?)
        };
        self.db.unless_damaged(read().in_row("passkeys", &id, Some(&person)))
    }
}

impl Write<'_> {
    /// Whether `person` can still act with `signed`: its key is still theirs, or there is no
    /// signature and they need none. Enrolment and removal take the same lock as this transaction.
    pub(crate) async fn accepts(
        &mut self,
        person: &str,
        signed: Option<&Signed>,
    ) -> Result<bool, StoreError> {
        let Some(signed) = signed else {
            return Ok(sqlx::query(REQUIRED)
                .bind(person)
                .fetch_optional(self.sql())
                .await?
                .is_none());
        };
        let select = sqlx::query("SELECT 1 FROM passkeys WHERE person = $1 AND id = $2");
        Ok(select.bind(person).bind(signed.key.id()).fetch_optional(self.sql()).await?.is_some())
    }
}

pub(crate) fn counter_in(row: &RawRow, column: usize) -> Result<u32, StoreError> {
    u32::try_from(row.number(column)?).map_err(|_| crate::error::Cause::Damaged.into())
}

pub(crate) fn passkey_of(id: &str, person: &str) -> String {
    format!("passkey {id} of {person}")
}
