//! The outcome of a step.

use countersign_engine::Error;
use serde_json::{Map, Value};

/// A step's result, with the same keys as `expect`.
pub(super) type StepResult = Map<String, Value>;

pub(super) enum Stop {
    /// A precondition is not met. The step fails, and the scenario continues.
    Cannot(String),
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
