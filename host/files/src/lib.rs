//! Reads a user's file as text, TOML, JSON or YAML. Every fault in one is a [`ConfigError`], which
//! names the file and the line, and may suggest a correction.

pub mod document;
mod error;
mod file;
mod pasted;
mod place;
mod replace;
pub mod syntax;
mod text;

pub use self::error::ConfigError;
pub use self::file::{TomlFile, did_you_mean, read_text};
pub use self::pasted::TokenFlaw;
pub use self::place::Place;
pub use self::replace::replace;
pub use self::text::{NotText, decode_text, utf8_reader};
