//! Translates between the core's types and the contract's, and checks each answer on its way in.

mod answer;
mod bindings;
mod hook;
mod question;

pub(crate) use self::answer::{Rulings, each, whitelist};
pub(crate) use self::bindings::{
    BadSetting, Call, Description, Entity, Event, Item, Kept, Node, Opinion, Process, Refusal,
    Reserved, Subject, Value, Verdict,
};
pub(crate) use self::question::Size;
