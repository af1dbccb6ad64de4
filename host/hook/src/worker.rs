//! Runs steps on another thread, so that a panic or a hang cannot prevent a reply.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Instant;

use super::HookError;

type Step = Box<dyn FnOnce() + Send>;

/// Reuses one thread, since spawning takes longer than most steps. The thread is replaced after a
/// step panics or times out.
#[derive(Default)]
pub(super) struct DeadlineWorker(Option<Sender<Step>>);

impl DeadlineWorker {
    pub(super) fn run<T: Send + 'static>(
        &mut self,
        deadline: Instant,
        step: impl FnOnce() -> Result<T, HookError> + Send + 'static,
    ) -> Result<T, HookError> {
        let worker = self.0.take().map_or_else(start, Ok)?;
        let (done, outcome) = mpsc::sync_channel(1);
        worker.send(Box::new(move || drop(done.send(step())))).map_err(|_| HookError::Crashed)?;
        match outcome.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(outcome) => {
                self.0 = Some(worker);
                outcome
            }
            Err(RecvTimeoutError::Timeout) => Err(HookError::Deadline),
            Err(RecvTimeoutError::Disconnected) => Err(HookError::Crashed),
        }
    }
}

fn start() -> Result<Sender<Step>, HookError> {
    let (worker, steps) = mpsc::channel::<Step>();
    let roomy = thread::Builder::new().stack_size(8 << 20);
    roomy
        .spawn(move || steps.into_iter().for_each(|step| step()))
        .map_err(|_| HookError::Crashed)?;
    Ok(worker)
}
