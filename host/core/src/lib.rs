//! Countersign's domain types, and the rules that no policy can override.
//!
//! This crate does no I/O, reads no clock and runs no policy. Time and replies arrive as arguments,
//! so these rules can be reviewed on their own.
//!
//! This crate is internal. Programs use what `countersign-gateway` exports.

#![forbid(unsafe_code)]
#![warn(clippy::indexing_slicing, clippy::string_slice)]
#![cfg_attr(test, allow(clippy::indexing_slicing))]

pub mod action;
pub mod arguments;
pub mod budget;
pub mod card;
pub mod catalog;
pub mod clock;
pub mod conceal;
pub mod conversation;
pub mod cursor;
pub mod digest;
mod envelope;
pub mod evidence;
pub mod form;
mod free_form;
pub mod hook;
pub mod limits;
pub mod number;
pub mod offer;
pub mod passkey;
pub mod pointer;
pub mod policy;
pub mod profile;
pub mod query;
pub mod record;
pub mod redact;
pub mod refusal;
pub mod result;
pub mod run;
pub mod scope;
pub mod serial;
pub mod switch;
pub mod sync;
pub mod text;
pub mod view;
