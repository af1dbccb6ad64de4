//! What the operator does with a store: switches, and the audit log. No assistant reaches this.

mod erase;
mod list;
mod replay;
mod switches;
mod verify;

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_sandbox::Sandbox;
use jiff::Timestamp;
use serde::Serialize;

pub use self::erase::{Erased, Erasure};
pub use self::list::{Listed, MonitorLine, Selection};
pub use self::replay::{Finding, Replayed};
pub use self::switches::Position;
pub use self::verify::{Break, Head, Verified};
use crate::store::Store;
use crate::{Config, Error, PolicyDigests};

/// Told how many entries of how many have been gone through.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Whoever has the configuration and the state folder.
pub struct Operator {
    pub(crate) config: Config,
    /// What the connector file declares. An application that describes itself declares nothing.
    pub(crate) declared: Option<Arc<Catalog>>,
    pub(crate) store: Store,
    pub(crate) sandbox: Sandbox,
}

/// What a serving gateway last said of its policies.
#[derive(Debug, Serialize)]
pub struct Status {
    /// When it said so.
    pub at: Timestamp,
    /// The policies in force, and those monitored.
    pub policies: Vec<PolicyDigests>,
    /// Why it did not load the files as they then were.
    pub problem: Option<String>,
}

impl Operator {
    /// `None` if no gateway has served from this store.
    pub async fn status(&self) -> Result<Option<Status>, Error> {
        Ok(self.store.last_load().await?.map(|(entry, problem)| Status {
            at: entry.at,
            policies: entry.policies.as_deref().unwrap_or_default().to_vec(),
            problem,
        }))
    }

    /// Closes the store.
    pub async fn close(self) {
        self.store.close().await;
    }

    /// The id of the person with this name or id. One who has been removed is known only by id.
    async fn person_id(&self, name_or_id: &str) -> Result<String, Error> {
        match self.store.people_called(name_or_id).await?.as_slice() {
            [] => Ok(name_or_id.into()),
            [id] => Ok(id.clone()),
            _ => Err(Error::Invalid(format!(
                "`{name_or_id}` is one person's name and another's id; rename the first"
            ))),
        }
    }
}
