//! The commands of reviewers and operators: diff, explain, check and audit. No assistant reaches them.

mod cases;
mod changes;
mod check;
mod contents;
mod diff;
mod drift;
mod examine;
mod explain;
mod ground;
mod narrowing;
mod offering;
mod operator;
mod reach;
mod scenarios;
mod side;

pub use self::changes::Change;
pub use self::check::{Checked, Remark, Tryout, check};
pub use self::diff::{Diff, DiffOptions, Shift, diff};
pub use self::drift::{Drift, drift};
pub use self::explain::{Explanation, explain};
pub use self::ground::{Ground, Survey, Who};
pub use self::operator::*;
pub use self::side::SideChoice;
