//! What is withheld, to fail closed, when a name in a restriction does not resolve.

use std::fmt::{self, Display};

use super::Item;

/// Something that a person's assistant does not get, whatever the policies say.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closed {
    Everything,
    EveryProcess,
    Process(String),
    /// Every process that changes or creates this entity.
    Changes(String),
    Tool(String),
    /// Every tool that reads this entity.
    Reads(String),
    Field {
        entity: String,
        field: String,
    },
}

impl Closed {
    pub fn covers(&self, item: &Item<'_>) -> bool {
        match (self, item) {
            (Self::Everything, _) | (Self::EveryProcess, Item::Process(_)) => true,
            (Self::Process(name), Item::Process(process)) => process.name == *name,
            (Self::Changes(entity), Item::Process(process)) => {
                process.entity.iter().chain(&process.creates).any(|it| it == entity)
            }
            (Self::Tool(closed), Item::Tool { name, .. }) => closed == name,
            (Self::Reads(closed), Item::Tool { entity, .. }) => *entity == Some(closed.as_str()),
            _ => false,
        }
    }

    pub fn covers_field(&self, of: &str, name: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Field { entity, field } => entity == of && field == name,
            _ => false,
        }
    }

    pub fn field(entity: &str, field: &str) -> Self {
        Self::Field { entity: entity.into(), field: field.into() }
    }
}

impl Display for Closed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => write!(formatter, "everything"),
            Self::EveryProcess => write!(formatter, "every process"),
            Self::Process(name) => write!(formatter, "the process `{name}`"),
            Self::Changes(entity) => write!(formatter, "changes to `{entity}`"),
            Self::Tool(name) => write!(formatter, "the tool `{name}`"),
            Self::Reads(entity) => write!(formatter, "the tools of `{entity}`"),
            Self::Field { entity, field } => write!(formatter, "the field `{entity}.{field}`"),
        }
    }
}
