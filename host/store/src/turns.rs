//! One gateway's writers take turns. The database would make them, but by sleeping, and unfairly.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard};

use super::deadline::in_time;

tokio::task_local! {
    static WATCHED: Arc<()>;
}

/// The queue, and what each writer hands on to the next.
#[derive(Default)]
pub(super) struct Turns<Shared>(Mutex<Shared>);

pub(super) struct Turn<'a, Shared> {
    shared: MutexGuard<'a, Shared>,
    _watched: Option<Arc<()>>,
}

impl<Shared> Turns<Shared> {
    /// While the database is stuck, callers must not each wait out the failures of all before them.
    pub(super) async fn take(&self) -> Result<Turn<'_, Shared>, sqlx::Error> {
        let _watched = WATCHED.try_with(Arc::clone).ok();
        in_time(async { Ok(Turn { shared: self.0.lock().await, _watched }) }).await
    }
}

impl<Shared> Deref for Turn<'_, Shared> {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl<Shared> DerefMut for Turn<'_, Shared> {
    fn deref_mut(&mut self) -> &mut Shared {
        &mut self.shared
    }
}

/// Does `read`, which has or waits for one of the few connections that read. Once `is_last` finds it
/// over, watched work ends its step, so that only the read was in the way.
pub(super) async fn reading<T>(read: impl Future<Output = T>, is_last: fn(&T) -> bool) -> T {
    let Ok(watched) = WATCHED.try_with(Arc::clone) else { return read.await };
    let answer = read.await;
    drop(watched);
    if is_last(&answer) {
        tokio::task::yield_now().await;
    }
    answer
}

/// Tells whether some work has the turn or a connection, or is queued for one. To hold that up is to
/// hold up every call.
#[derive(Default)]
pub struct TurnWatch(Arc<()>);

impl TurnWatch {
    /// Does one `step` of that work.
    pub fn over<T>(&self, step: impl FnOnce() -> T) -> T {
        WATCHED.sync_scope(Arc::clone(&self.0), step)
    }

    /// Between two steps.
    pub fn is_in_the_way(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}
