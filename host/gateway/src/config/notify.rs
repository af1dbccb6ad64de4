//! The `[notify]` table.

use countersign_files::ConfigError;
use countersign_notify::Receiver;

use super::{Config, address};

impl Config {
    /// The receiver of notices, if any, with its address and secret read from the environment.
    pub(crate) fn receiver(&self) -> Result<Option<Receiver>, ConfigError> {
        let Some(table) = self.notify.as_ref().map(|it| it.get_ref()) else { return Ok(None) };
        let server = address::server(&self.file, table.url(&self.file)?, table.ca_file.as_ref())?;
        Receiver::new(&self.file, table, server, &self.limits).map(Some)
    }
}
