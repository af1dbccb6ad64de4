//! Finding entries.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Operator, Progress};
use crate::store::{Entry, Row};
use crate::{Error, StoreError};

/// Which entries are meant. Every part that is given must match.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The id of a record that was returned, shown or written.
    pub record: Option<String>,
    /// Its entity.
    pub entity: Option<String>,
    /// A person's name or id.
    pub person: Option<String>,
    /// A tenant.
    pub tenant: Option<String>,
    /// A process's name.
    pub process: Option<String>,
    /// A card's id.
    pub card: Option<String>,
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// The first time that is too late.
    pub until: Option<Timestamp>,
}

/// One entry, with its place in the chain.
#[derive(Debug, Serialize)]
pub struct Listed {
    /// Its number.
    pub seq: i64,
    /// The entry, as the manual describes it.
    #[serde(flatten)]
    pub entry: Map<String, Value>,
    /// The name that its person has now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person_name: Option<String>,
    /// Its hash.
    pub hash: String,
}

impl Operator {
    /// Gives `each` selected entry, oldest first, until it answers false.
    pub async fn list(
        &self,
        selection: Selection,
        mut each: impl FnMut(Listed) -> bool,
    ) -> Result<(), Error> {
        let names = self.store.names().await?;
        let visit = async |row: Row, entry: Entry| {
            let person_name = entry.person.and_then(|id| names.get(&id).cloned());
            let entry = serde_json::from_str(&row.text).map_err(StoreError::from)?;
            Ok(each(Listed { seq: row.seq, entry, person_name, hash: row.hash }))
        };
        self.each_selected(selection, false, &|_, _| (), visit).await
    }

    /// Visits the selected entries of the log as it is now, until `visit` answers false.
    pub(super) async fn each_selected(
        &self,
        mut selection: Selection,
        with_evidence: bool,
        progress: Progress<'_>,
        mut visit: impl AsyncFnMut(Row, Entry) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        if let Some(person) = &mut selection.person {
            *person = self.person_id(person).await?;
        }
        let (last, _) = self.store.head().await?;
        let mut rows = self.store.rows(self.store.start().await?.seq, with_evidence);
        while let Some(row) = rows.next().await?.filter(|row| row.seq <= last) {
            progress(row.seq.unsigned_abs(), last.unsigned_abs());
            let entry = row.entry()?;
            if selection.holds(&entry) && !visit(row, entry).await? {
                break;
            }
        }
        Ok(())
    }
}

impl Selection {
    pub(super) fn holds(&self, entry: &Entry) -> bool {
        let is =
            |wanted: &Option<String>, found: &Option<String>| wanted.is_none() || wanted == found;
        let touches = entry.touched.iter().any(|touched| {
            self.entity.as_ref().is_none_or(|entity| *entity == touched.entity)
                && self.record.as_ref().is_none_or(|id| touched.ids.contains(id))
        });
        (touches || self.record.is_none() && self.entity.is_none())
            && is(&self.person, &entry.person)
            && is(&self.tenant, &entry.tenant)
            && is(&self.process, &entry.process)
            && is(&self.card, &entry.card)
            && self.since.is_none_or(|since| entry.at >= since)
            && self.until.is_none_or(|until| entry.at < until)
    }
}
