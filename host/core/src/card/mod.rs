//! Cards: what is pinned, what is shown, what is sent, and what became of it.

mod outcome;
mod pin;
mod screen;
mod shown;
mod status;
mod step;

pub use self::outcome::{NotSent, Observation, Observer, Outcome, Receipt, Verification};
pub use self::pin::Pin;
pub use self::screen::{ShownList, ShownRow, ShownScreen, ShownValue};
pub use self::shown::{Manner, Shown, ShownChange, ShownFilter, ShownInput, ShownRecord};
pub use self::status::CardStatus;
pub use self::step::{Effect, Step};
