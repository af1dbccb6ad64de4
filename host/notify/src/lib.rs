//! Tells people that a card, an approval or a question waits, and how it ended.
//!
//! The store puts each event in an outbox, in the event's own transaction. This crate delivers from
//! there, so no call, confirmation or run ever waits for the receiver.

mod message;
mod notifier;
mod receiver;
mod table;

pub use self::notifier::Notifier;
pub use self::receiver::Receiver;
pub use self::table::NotifyTable;
