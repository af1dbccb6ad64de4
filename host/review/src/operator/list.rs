//! Finding entries.

use countersign_engine::Error;
use countersign_store::{Entry, Row, StoreError};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Operator, Progress, Selection};

/// One entry, with its place in the chain.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub seq: i64,
    /// The entry, as the manual describes it.
    #[serde(flatten)]
    pub entry: Map<String, Value>,
    /// The name that its person had at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person_name: Option<String>,
    pub hash: String,
}

impl Operator {
    /// Calls `each` with every selected entry, oldest first, until it returns false.
    pub async fn list(
        &self,
        selection: Selection,
        mut each: impl FnMut(Listed) -> bool,
    ) -> Result<(), Error> {
        let names = self.store.people().names().await?;
        let visit = async |row: Row, entry: Entry| {
            let person_name = entry.person.and_then(|id| names.at(&id, row.seq).map(String::from));
            let entry = serde_json::from_str(&row.text).map_err(StoreError::from)?;
            Ok(each(Listed { seq: row.seq, entry, person_name, hash: row.hash }))
        };
        self.each_selected(selection, false, &|_, _| (), visit).await
    }

    /// Visits the selected entries up to the current head, until `visit` returns false.
    pub(super) async fn each_selected(
        &self,
        selection: Selection,
        with_evidence: bool,
        progress: Progress<'_>,
        mut visit: impl AsyncFnMut(Row, Entry) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let selection = self.resolve(selection).await?;
        let (last, _) = self.store.audit().head().await?;
        let mut rows =
            self.store.audit().rows(self.store.audit().start().await?.seq, with_evidence);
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
