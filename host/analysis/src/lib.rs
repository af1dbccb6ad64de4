//! Compares two settings of the `standard` policy by what they allow, and makes looser ones.
//!
//! Settings are a set of rules, all of which must hold. So the new ones allow more exactly if some
//! person and call break one old rule and keep every new one. Each module looks for those, for one
//! [`Area`] of the settings, and ends in one of three ways:
//!
//! - It proves that there are none. This is the only way to pass.
//! - It finds a candidate, which is a [`Widening`] once the sandbox has confirmed it on both sides.
//! - Anything else is a [`Doubt`].

mod calls;
mod candidate;
mod closed;
mod comparison;
mod fields;
mod mutants;
mod names;
mod patterns;
mod probe;
mod processes;
mod rows;
mod scope;
mod search;
mod settings;
mod values;

pub use self::closed::stays_closed;
pub use self::comparison::{Comparison, Concealed, Doubt, Widening, compare, concealed, may_widen};
pub use self::mutants::{Mutant, Vocabulary, mutants};
pub use self::scope::Scope;
pub use self::settings::{Area, is_standard};
