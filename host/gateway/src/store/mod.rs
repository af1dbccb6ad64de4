//! The store.

mod claim;

pub use self::claim::Approved;
