//! Converts between core types and WIT types, and validates every answer.

mod answer;
mod bindings;
mod hook;
mod items;
mod question;

pub(crate) use self::answer::{Rulings, each, whitelist};
pub(crate) use self::bindings::{
    BadSetting, Call, Change, Description, Entity, Event, Item, Kept, Moment, Node, Opinion,
    Pinned, Process, Refusal, RelatedRecord, Requirement, Reserved, Subject, Value, Verdict,
};
pub(crate) use self::question::Size;
