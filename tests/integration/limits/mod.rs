//! Each default limit, tried just under and far over.
//!
//! Far over is where an input that was held whole, or waited for, would not fit the [`cap`].

mod calls;
mod cap;
mod cards;
mod files;
mod guests;

use self::cap::capped;
