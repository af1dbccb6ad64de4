//! Cards: pinned records, displayed content, requests and outcomes.

mod combined;
mod conclusion;
mod confirmation;
mod face;
mod implied;
mod index;
mod outcome;
mod outline;
mod partial;
mod pending;
mod pin;
mod precheck;
mod screen;
mod search;
mod shown;
mod status;
mod step;
mod wait;

pub use self::conclusion::{Conclusion, outcome_word};
pub use self::confirmation::{Confirmation, LeaveOut};
pub use self::face::{Face, Quoted, QuotedRecord, Relation};
pub use self::implied::{Assignment, assignments};
pub use self::index::{Index, NamedOutcome};
pub use self::outcome::{Delivery, NotSent, Observation, Observer, Outcome, Receipt, Verification};
pub use self::outline::Outline;
pub use self::partial::refuse_partial_values;
pub use self::pending::PendingEffects;
pub use self::pin::Pin;
pub use self::precheck::{Drift, DriftedField, Precheck, Similar};
pub use self::screen::{ShownList, ShownRow, ShownScreen, ShownValue};
pub use self::search::ActionSearch;
pub use self::shown::{
    Manner, NotUndone, SentencePart, Shown, ShownChange, ShownFact, ShownFilter, ShownInput,
    ShownRecord, ShownUndo,
};
pub use self::status::CardStatus;
pub use self::step::{Effect, Step};
pub use self::wait::Wait;
