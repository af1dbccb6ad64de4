//! A child's process group and home, which do not outlive the gateway.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tempfile::TempDir;
use tokio::process::{Child, Command};

/// Waits for the end of its input, which comes however the gateway ends, and kills its group.
const WATCHER: &str = "trap '' HUP INT QUIT TERM; read -r line; kill -s KILL 0";

/// Dropping it kills every process in it, and removes the home.
pub(super) struct Group {
    /// The group's leader. It is not reaped before the drop, so the id cannot be reused.
    _watcher: Child,
    id: i32,
    home: TempDir,
}

impl Group {
    pub(super) fn new() -> io::Result<Self> {
        let mut home = tempfile::Builder::new();
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", WATCHER]).env_clear().current_dir("/");
        watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        {
            home.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            watcher.process_group(0);
        }
        let home = home.prefix("countersign-mcp-").tempdir()?;
        let watcher = watcher.spawn()?;
        let id = watcher.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { _watcher: watcher, id, home })
    }

    pub(super) fn id(&self) -> i32 {
        self.id
    }

    pub(super) fn home(&self) -> &Path {
        self.home.path()
    }

    /// Makes `command` start in this group.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(super) fn admit(&self, command: &mut Command) {
        #[cfg(unix)]
        command.process_group(self.id);
    }

    /// Kills every process in it now, without relying on the watcher.
    pub(super) fn kill(&self) {
        #[cfg(unix)]
        if let Some(id) = rustix::process::Pid::from_raw(self.id) {
            // It fails only if all of them have already ended.
            let _ = rustix::process::kill_process_group(id, rustix::process::Signal::KILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
