//! What policies are asked, what they answer, and how answers combine.
//!
//! Every combinator here only narrows, and gives the same result in any order.

mod closed;
mod limits;
mod question;
mod report;
mod requirements;
mod reserved;
mod verdict;
mod whitelist;

pub use self::closed::Closed;
pub use self::limits::Limits;
pub use self::question::{
    Call, CardChange, Facts, Item, Leaf, OtherChanges, PinnedFields, RelatedRecord, Subject, leaves,
};
pub use self::report::{Decided, Fault, FaultKind, Manifest, Rule, Run};
pub use self::requirements::{Requirement, Requirements};
pub use self::reserved::{Reserved, matches_pattern, snake_case};
pub use self::verdict::{Ruling, Verdict};
pub use self::whitelist::{Treatment, Whitelist};
