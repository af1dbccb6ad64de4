//! What a step comes to.

use countersign_engine::Error;
use serde_json::{Map, Value};

/// What a step gave, under the keys that `expect` has.
pub(super) type StepResult = Map<String, Value>;

pub(super) enum Stop {
    /// An earlier step did not leave what this one needs. It fails, and the scenario goes on.
    Cannot(String),
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
