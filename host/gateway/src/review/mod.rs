//! What a security reviewer asks of policies: why, what changed, and what has drifted.
//!
//! None of it serves a call, and none of it can reach an application except to learn of a person.

mod cases;
mod changes;
mod contents;
mod diff;
mod drift;
mod examine;
mod explain;
mod ground;
mod narrowing;
mod offering;
mod reach;
mod scenarios;
mod side;

pub use self::changes::Change;
pub use self::diff::{Diff, DiffOptions, Shift, diff};
pub use self::drift::{Drift, drift};
pub use self::explain::{Explanation, explain};
pub use self::ground::{Ground, Survey, Who};
pub use self::side::SideChoice;
