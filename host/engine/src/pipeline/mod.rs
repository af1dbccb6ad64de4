//! The steps of a call and of a confirmation. Most take a [`CallContext`](context::CallContext).
//!
//! ```text
//! assistant ▸ audited ▸ call ▸ admit ─┬─ read ▸ view ▸ envelope
//!                                     ├─ conversation ▸ envelope
//!                                     └─ propose ▸ change ▸ select ▸ plan ▸ card
//! person ▸ consent ▸ confirm ▸ approval ▸ claim ▸ run ▸ receipt ▸ verify
//! ```

pub(crate) mod acting;
pub(crate) mod action;
pub(crate) mod admit;
pub(crate) mod announce;
pub(crate) mod approval;
mod attempt;
pub(crate) mod audited;
pub(crate) mod bindings;
pub(crate) mod call;
pub(crate) mod call_check;
pub(crate) mod card;
pub(crate) mod change;
pub(crate) mod change_check;
pub(crate) mod changes;
pub(crate) mod choices;
pub(crate) mod closed;
pub(crate) mod conceal;
pub(crate) mod confirm;
pub(crate) mod context;
pub(crate) mod conversation;
pub(crate) mod credential;
pub(crate) mod cursor;
pub(crate) mod disclosure;
pub(crate) mod face;
pub(crate) mod halt;
pub(crate) mod identify;
pub(crate) mod judge;
pub(crate) mod leftovers;
mod local_names;
pub(crate) mod offered_processes;
pub(crate) mod offered_tools;
pub(crate) mod plan;
pub(crate) mod policies;
pub(crate) mod precheck;
pub(crate) mod process_search;
pub(crate) mod process_tools;
pub(crate) mod processes;
pub(crate) mod progress;
pub(crate) mod propose;
pub(crate) mod read;
pub(crate) mod refusals;
pub(crate) mod related;
pub(crate) mod repeats;
mod result;
pub(crate) mod rows;
pub(crate) mod run;
pub(crate) mod select;
pub(crate) mod services;
pub(crate) mod spend;
pub(crate) mod status;
pub(crate) mod typed_tools;
pub(crate) mod undo;
pub(crate) mod verify;
pub(crate) mod waiter;
pub(crate) mod whole_card;
pub(crate) mod withdraw;
pub(crate) mod writes;
