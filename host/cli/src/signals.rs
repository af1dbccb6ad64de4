//! Stopping and reloading on request.

use std::convert::Infallible;
use std::io;

use anyhow::Context;

/// Completes at the first SIGINT or SIGTERM. A second one ends the process at once.
pub fn stop() -> anyhow::Result<impl Future<Output = ()>> {
    let mut signals = Signals::listen().context("cannot listen for signals")?;
    Ok(async move {
        signals.next().await;
        tracing::info!("stopping once the work in flight is done; signal again to stop now");
        tokio::spawn(async move {
            signals.next().await;
            // What a shell reports for an interrupted command.
            std::process::exit(130)
        });
    })
}

/// Does `work` at each SIGHUP, where there is such a signal.
pub fn on_hang_up(work: impl AsyncFn()) -> anyhow::Result<impl Future<Output = Infallible>> {
    #[cfg(unix)]
    let mut hang_up = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())
        .context("cannot listen for signals")?;
    Ok(async move {
        #[cfg(unix)]
        while hang_up.recv().await.is_some() {
            work().await;
        }
        std::future::pending().await
    })
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
