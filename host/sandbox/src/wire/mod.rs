//! Converts between core types and WIT types, and validates every answer.

mod answer;
mod bindings;
mod hook;
mod items;
mod question;

pub(crate) use self::answer::{Rulings, each, whitelist};
pub(crate) use self::bindings::{
    BadSetting, Call, Description, Entity, Event, Item, Kept, Node, Opinion, Process, Refusal,
    Reserved, Subject, Value, Verdict,
};
pub(crate) use self::question::Size;
