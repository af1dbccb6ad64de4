//! A scenario's application: in-memory tables, or a connector with canned replies.

use std::sync::Arc;

use countersign_files::{ConfigError, Place, TomlFile};
use indexmap::IndexMap;

use super::{Declared, MergedScenario, PersonTable, Reply};

#[derive(Clone, Debug)]
pub(crate) enum Backend {
    Memory(Arc<Declared>),
    Connector { file: TomlFile, replies: Vec<Reply> },
}

impl Backend {
    /// The in-memory application. Fails at `place` if the scenario uses a connector.
    pub(crate) fn in_memory(&self, place: &Place) -> Result<&Declared, ConfigError> {
        match self {
            Self::Memory(declared) => Ok(declared),
            Self::Connector { .. } => {
                Err(place.error("a scenario with a `connector` has no rows, so add a `reply`"))
            }
        }
    }

    pub(crate) fn of(
        written: &mut MergedScenario,
        people: &IndexMap<String, PersonTable>,
    ) -> Result<Self, ConfigError> {
        let Some(file) = written.connector.take() else {
            return match written.replies.first() {
                Some((_, place)) => {
                    Err(place.error("replies are only for a scenario with a `connector`"))
                }
                None => Ok(Self::Memory(Arc::new(Declared::of(written)?))),
            };
        };
        if let Some(place) = written.first_in_memory() {
            return Err(place.error("a scenario has a `connector` or tables like this, not both"));
        }
        let replies = written.replies.drain(..).map(|(table, place)| table.check(people, &place));
        Ok(Self::Connector { file, replies: replies.collect::<Result<_, _>>()? })
    }
}
