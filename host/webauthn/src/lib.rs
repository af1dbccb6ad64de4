//! A WebAuthn verifier whose challenges are bound to what the person agrees to.
//!
//! It does no I/O, so the same code checks a signature when it is given and in the audit log later.
//! Whether a nonce is the gateway's own, fresh and unused is the store's to say.

#![forbid(unsafe_code)]
#![warn(clippy::indexing_slicing, clippy::string_slice)]

mod binding;
mod flaw;
mod key;
mod party;
mod response;
mod signed;

pub use self::binding::{Binding, Purpose};
pub use self::flaw::Flaw;
pub use self::key::{ALGORITHMS, PublicKey, key_id};
pub use self::party::{RelyingParty, Unsupported};
pub use self::response::Answered;
pub use self::signed::Signed;
