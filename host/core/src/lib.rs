//! Countersign's vocabulary, and the rules that never bend.
//!
//! Nothing here reads a clock, a file or a socket, and nothing here runs a policy. Time and
//! replies arrive as arguments, so a reviewer can read these rules without the rest.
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
pub mod digest;
mod envelope;
pub mod evidence;
pub mod form;
pub mod hook;
pub mod limits;
pub mod number;
pub mod offer;
pub mod pointer;
pub mod policy;
pub mod profile;
pub mod record;
pub mod redact;
pub mod refusal;
pub mod result;
pub mod run;
pub mod switch;
pub mod sync;
pub mod text;
pub mod view;
