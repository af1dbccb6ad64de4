//! Systems other than Linux have no confinement that the gateway can use.

use std::io;

use tokio::process::Child;

use super::grants::Grants;

/// Whether this system can confine a child.
pub fn can_confine() -> bool {
    false
}

pub(super) fn hide_process() -> io::Result<()> {
    Ok(())
}

pub(super) fn limit_memory(_: &Child, _bytes: u64) -> io::Result<()> {
    Ok(())
}

pub(super) fn confine_thread(_: &Grants, _group: i32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
