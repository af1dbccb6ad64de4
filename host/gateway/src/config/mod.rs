//! Configuration.

mod error;
mod file;
mod limits;

pub use self::error::ConfigError;
pub(crate) use self::file::{TomlFile, did_you_mean};
pub(crate) use self::limits::Limits;
