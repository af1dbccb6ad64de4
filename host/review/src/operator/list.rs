//! Finding entries.

use countersign_engine::Error;
use countersign_store::{Entry, Names, Row, StoreError};
use serde::Serialize;
use serde_json::{Map, Value};

use super::records::RecordFilter;
use super::renames::Renames;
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
    /// The names that its approvers had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approver_names: Vec<String>,
    pub hash: String,
}

impl Listed {
    pub(super) fn of(row: &Row, entry: &Entry, names: &Names) -> Result<Self, StoreError> {
        let person_name = entry.person.as_ref().and_then(|id| names.at(id, row.seq));
        let name = |id: &String| names.at(id, row.seq).unwrap_or(id).to_owned();
        Ok(Self {
            seq: row.seq,
            entry: serde_json::from_str(&row.text)?,
            person_name: person_name.map(String::from),
            approver_names: entry.approvers.iter().map(name).collect(),
            hash: row.hash.clone(),
        })
    }
}

impl Operator {
    /// Calls `each` with every selected entry, oldest first, until it returns false. Afterwards,
    /// fails if it passed an entry that cannot be read.
    pub async fn list(
        &self,
        selection: Selection,
        mut each: impl FnMut(Listed) -> bool,
    ) -> Result<(), Error> {
        let names = self.store.people().names().await?;
        let visit = async |row: Row, entry: Entry| Ok(each(Listed::of(&row, &entry, &names)?));
        let unreadable = self.each_selected(selection, false, &|_, _| (), visit).await?;
        in_words(&unreadable)
            .map_or(Ok(()), |problem| Err(Error::Invalid(format!("left out {problem}"))))
    }

    /// Visits the selected entries up to the current head, until `visit` returns false. Returns
    /// the numbers of those that cannot be read, and so may or may not have been selected.
    ///
    /// Each entry has the name that its application has now.
    pub(super) async fn each_selected(
        &self,
        selection: Selection,
        with_evidence: bool,
        progress: Progress<'_>,
        mut visit: impl AsyncFnMut(Row, Entry) -> Result<bool, Error>,
    ) -> Result<Vec<i64>, Error> {
        let mut unreadable = Vec::new();
        let selection = self.resolve(selection).await?;
        let (last, _) = self.store.audit().head().await?;
        let records = RecordFilter::of(&selection, &self.store).await?;
        let renames = Renames::of(&self.store).await?;
        let mut rows =
            self.store.audit().rows(self.store.audit().start().await?.seq, with_evidence);
        while let Some(row) = rows.next().await?.filter(|row| row.seq <= last) {
            progress(row.seq.unsigned_abs(), last.unsigned_abs());
            let Ok(entry) = row.entry().map(|it| renames.apply(row.seq, it)) else {
                unreadable.push(row.seq);
                continue;
            };
            let is_about = records.as_ref().is_none_or(|it| it.holds(&entry));
            if is_about && selection.holds(&entry) && !visit(row, entry).await? {
                break;
            }
        }
        Ok(unreadable)
    }
}

/// Says that the `unreadable` entries were passed over, if there are any.
pub(super) fn in_words(unreadable: &[i64]) -> Option<String> {
    let entries = match unreadable {
        [] => return None,
        [seq] => format!("audit entry {seq}"),
        [seq, more @ ..] => format!("audit entry {seq} and {} more", more.len()),
    };
    Some(format!("{entries}, which cannot be read; `countersign audit verify` checks the log"))
}
