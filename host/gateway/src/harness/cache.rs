//! Where a harness keeps compiled policies, unless it is told.

use std::env;
use std::path::PathBuf;

use countersign_policy::{LoadError, Sandbox};
use etcetera::BaseStrategy;

/// A folder in place of the usual one, or `off`.
const VARIABLE: &str = "COUNTERSIGN_CACHE";
/// Every build of a policy leaves an entry, and one in JavaScript takes tens of megabytes.
const MAX_BYTES: u64 = 512 << 20;

/// A sandbox with the user's cache. A cache only saves time, so one that is unsafe is passed over.
pub(super) fn usual_sandbox() -> Result<Sandbox, LoadError> {
    let sandbox = countersign_policy::sandbox(usual_folder()).or_else(|error| {
        tracing::warn!(%error, "compiled policies will not be cached");
        countersign_policy::sandbox(None)
    })?;
    sandbox.trim_cache(MAX_BYTES);
    Ok(sandbox)
}

fn usual_folder() -> Option<PathBuf> {
    match env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
        Some(value) => (value != "off").then(|| value.into()),
        None => {
            let folder = etcetera::choose_base_strategy().ok()?.cache_dir();
            // A relative home would be inside the checkout under test, whose files are not trusted.
            folder.is_absolute().then(|| folder.join("countersign/policies"))
        }
    }
}
