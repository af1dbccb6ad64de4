//! Audit entries that change no state, written in groups so that calls share a commit.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::audit::Prepared;
use super::error::Cause;
use super::{StoreError, Writers};

/// Each size of group is a prepared statement, so sizes are kept few.
const GROUP: usize = 32;

type Waiting = (Prepared, oneshot::Sender<Result<(), String>>);

pub(super) struct Journal(mpsc::Sender<Waiting>);

impl Journal {
    /// Starts the task that writes. It ends when the journal is dropped.
    pub(super) fn start(writers: Arc<Writers>) -> Self {
        let (sender, mut receiver) = mpsc::channel::<Waiting>(GROUP * 32);
        tokio::spawn(async move {
            let mut group = Vec::new();
            while receiver.recv_many(&mut group, GROUP).await > 0 {
                let (entries, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                let written = write(&writers, entries).await.map_err(|error| error.to_string());
                for caller in callers {
                    // A caller that has gone sends no reply, so there is no one to tell.
                    let _ = caller.send(written.clone());
                }
            }
        });
        Self(sender)
    }

    /// Returns once `entry` is committed.
    pub(super) async fn append(&self, entry: Prepared) -> Result<(), StoreError> {
        let stopped = || Cause::Journal("its writer has stopped".into());
        let (done, written) = oneshot::channel();
        self.0.send((entry, done)).await.map_err(|_| stopped())?;
        Ok(written.await.map_err(|_| stopped())?.map_err(Cause::Journal)?)
    }
}

async fn write(writers: &Writers, entries: Vec<Prepared>) -> Result<(), StoreError> {
    let mut chain = writers.begin_unsynced().await?;
    chain.append(entries).await?;
    chain.commit().await
}
