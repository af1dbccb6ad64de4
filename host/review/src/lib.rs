//! Reviewer and operator commands: diff, explain, check and audit. Assistants cannot call them.

mod access;
mod cards;
mod cases;
mod changes;
mod check;
mod contents;
mod context;
mod diff;
mod drift;
mod exact;
mod examine;
mod explain;
mod extras;
mod narrowing;
mod operator;
mod options;
mod own_tools;
mod precautions;
mod reach;
mod report;
mod several;
mod shift;
mod side;
mod vouched;

pub use self::changes::Change;
pub use self::check::{CheckOptions, Checked, Remark, check, check_gateway};
pub use self::context::{ReviewContext, Survey, Who};
pub use self::diff::{Diff, diff};
pub use self::drift::{Drift, drift};
pub use self::explain::{Condition, Explanation, explain};
pub use self::operator::*;
pub use self::options::DiffOptions;
pub use self::report::{
    Attention, BudgetLine, Changeable, PolicyReport, Readable, Report, ReportOptions, RoleAccess,
    report,
};
pub use self::several::GATEWAY;
pub use self::shift::{DiffVerdict, Shift};
pub use self::side::SideChoice;
