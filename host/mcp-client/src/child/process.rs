//! Looks after a running child: drains its stderr, stops it, and logs why it failed.

use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use countersign_core::redact::Redactor;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::group::Group;
use crate::health::Health;

/// How long a child has to exit by itself, once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

/// How much of the end of stderr is kept.
const TAIL_BYTES: usize = 4 << 10;
const TAIL_LINES: usize = 40;

/// Stderr is read at this pace at most, so that a flood slows the child and not the gateway.
const CHUNK_BYTES: usize = 64 << 10;
const CHUNK_PAUSE: Duration = Duration::from_millis(10);

/// Dropping it stops the child.
pub(crate) struct Process {
    keep: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
}

impl Process {
    pub(super) fn supervise(
        mut child: Child,
        group: Group,
        redactor: Redactor,
        health: Arc<Health>,
        permit: Arc<OwnedSemaphorePermit>,
    ) -> Self {
        let (keep, dropped) = oneshot::channel();
        let stderr = tokio::spawn(tail(child.stderr.take()));
        let supervisor = tokio::spawn(async move {
            let overdue = async {
                let _ = dropped.await;
                sleep(GRACE).await;
            };
            let status = tokio::select! {
                status = child.wait() => status.ok(),
                () = overdue => None,
            };
            health.retire();
            group.kill();
            let _ = child.kill().await;
            // An unconfined descendant may have left the group with the pipe.
            let reader = stderr.abort_handle();
            let stderr = timeout(GRACE, stderr).await.ok().and_then(Result::ok).unwrap_or_default();
            reader.abort();
            let has_failed = match status {
                Some(_) if health.will_fall_back() => false,
                Some(status) => !status.success() || !health.is_started(),
                None => !health.is_started(),
            };
            if has_failed {
                log_failure(status, &redactor.redact(&stderr));
            }
            drop((group, permit));
        });
        Self { keep, supervisor }
    }

    /// Stops the child, and waits until it is gone.
    pub(crate) async fn stop(self) {
        drop(self.keep);
        let _ = self.supervisor.await;
    }
}

fn log_failure(status: Option<ExitStatus>, stderr: &str) {
    let lines = Vec::from_iter(stderr.lines().filter(|line| !line.trim().is_empty()));
    for line in lines.iter().skip(lines.len().saturating_sub(TAIL_LINES)) {
        tracing::warn!(stderr = %line);
    }
    let status = status.map_or("killed".into(), |status| status.to_string());
    tracing::warn!(%status, "the MCP server stopped");
}

/// The last whole lines of `stderr`. A cut line could hold half a secret, which is not recognised.
async fn tail(stderr: Option<ChildStderr>) -> String {
    let Some(mut stderr) = stderr else { return String::new() };
    let (mut tail, mut chunk, mut is_cut) = (Vec::new(), vec![0; CHUNK_BYTES], false);
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        tail.extend(chunk.iter().take(length));
        is_cut |= tail.len() > TAIL_BYTES;
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        sleep(CHUNK_PAUSE).await;
    }
    String::from_utf8_lossy(&tail).split_inclusive('\n').skip(is_cut.into()).collect()
}
