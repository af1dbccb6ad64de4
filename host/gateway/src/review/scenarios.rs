//! The catalogs, people and calls of a folder of scenarios.

use std::path::Path;

use countersign_sandbox::Sandbox;

use super::diff::Case;
use super::side::Side;
use crate::Error;

pub(super) async fn cases(_: &Path, _: [&Side; 2], _: &Sandbox) -> Result<Vec<Case>, Error> {
    Err(Error::Invalid("this build cannot run scenarios".into()))
}
