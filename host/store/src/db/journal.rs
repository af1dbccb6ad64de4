//! Group commit for audit entries that change no state.

use std::sync::Arc;

use countersign_core::refusal::Refusal;
use tokio::sync::{mpsc, oneshot};

use crate::db::spending::{Charge, spend};
use crate::db::write::Writers;
use crate::entry::Prepared;
use crate::error::{Cause, StoreError};

/// Each group size needs its own prepared statement, so the maximum is small.
const GROUP: usize = 32;

/// An error names the exhausted budget, and means that the entry was not written.
type Paid = Result<(), Refusal>;

type Waiting = ((Prepared, Vec<Charge>), oneshot::Sender<Result<Paid, String>>);

pub(crate) struct Journal(mpsc::Sender<Waiting>);

impl Journal {
    /// Starts the task that writes. It ends when the journal is dropped.
    pub(crate) fn start(writers: Arc<Writers>) -> Self {
        let (sender, mut receiver) = mpsc::channel::<Waiting>(GROUP * 32);
        tokio::spawn(async move {
            let (mut group, mut is_busy) = (Vec::new(), false);
            while receiver.recv_many(&mut group, GROUP).await > 0 {
                // Under load, yield so that nearly finished calls can join, until none does.
                while is_busy && group.len() < GROUP {
                    tokio::task::yield_now().await;
                    let (room, before) = (GROUP - group.len(), group.len());
                    group.extend(std::iter::from_fn(|| receiver.try_recv().ok()).take(room));
                    is_busy = group.len() > before;
                }
                is_busy = group.len() > 1;

                let (entries, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                let written = write(&writers, entries).await.map_err(|error| error.to_string());
                for (index, caller) in callers.into_iter().enumerate() {
                    let its_own = written.as_ref().map(|each| each[index].clone());
                    // A caller that was cancelled sends no reply, so it needs no result.
                    let _ = caller.send(its_own.map_err(Clone::clone));
                }
                // Fail the queued callers too. Each further group could take seconds to fail.
                while let Err(error) = &written
                    && let Ok((_, caller)) = receiver.try_recv()
                {
                    let _ = caller.send(Err(error.clone()));
                }
            }
        });
        Self(sender)
    }

    /// Returns once `entry` is committed, together with `charges`.
    pub(crate) async fn append(
        &self,
        entry: Prepared,
        charges: Vec<Charge>,
    ) -> Result<Paid, StoreError> {
        let stopped = || Cause::Journal("its writer has stopped".into());
        let (done, written) = oneshot::channel();
        self.0.send(((entry, charges), done)).await.map_err(|_| stopped())?;
        Ok(written.await.map_err(|_| stopped())?.map_err(Cause::Journal)?)
    }
}

async fn write(
    writers: &Writers,
    group: Vec<(Prepared, Vec<Charge>)>,
) -> Result<Vec<Paid>, StoreError> {
    if writers.append_at_once(&group).await? {
        return Ok(vec![Ok(()); group.len()]);
    }
    let mut chain = writers.begin_unsynced().await?;
    let (mut entries, mut each) = (Vec::new(), Vec::new());
    for (entry, charges) in group {
        let paid = spend(chain.sql(), &charges).await?;
        entries.extend(paid.is_ok().then_some(entry));
        each.push(paid);
    }
    if !entries.is_empty() {
        chain.append(entries).await?;
    }
    chain.commit().await?;
    Ok(each)
}
