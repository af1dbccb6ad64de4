//! Keeps one person's calls from taking the gateway from everyone else.
//!
//! It protects this process, so each replica counts for itself. [Budgets](super::spend) hold across them.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::ready;
use std::time::{Duration, Instant};

use countersign_core::limits::Limits;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_store::TurnWatch;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A decision that burns this much takes about a millisecond: some fifty times the usual.
const GREEDY_FUEL: u64 = 2_000_000;
/// For how long after one its person's calls keep to one thread.
const GREEDY_FOR: Duration = Duration::from_secs(10);

pub(super) struct Lanes {
    everyone: Arc<Semaphore>,
    by_person: Mutex<HashMap<String, Arc<Lane>>>,
    person_calls: usize,
    quota: Option<Quota>,
}

/// One person's share.
pub(super) struct Lane {
    calls: Arc<Semaphore>,
    rate: Option<DefaultDirectRateLimiter>,
    greedy_until: Mutex<Option<Instant>>,
    thread: tokio::sync::Mutex<()>,
}

/// Room for one call, until it is dropped.
pub(super) struct Admission {
    lane: Arc<Lane>,
    _places: [OwnedSemaphorePermit; 2],
}

impl Lanes {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            everyone: semaphore(limits.open_calls.get()),
            by_person: Mutex::default(),
            person_calls: limits.person_open_calls.get(),
            quota: limits.calls_per_minute.map(Quota::per_minute),
        }
    }

    pub(super) fn of(&self, person: &str) -> Arc<Lane> {
        let mut lanes = lock(&self.by_person);
        lanes.get(person).cloned().unwrap_or_else(|| {
            let lane = Lane {
                calls: semaphore(self.person_calls),
                rate: self.quota.map(RateLimiter::direct),
                greedy_until: Mutex::default(),
                thread: Default::default(),
            };
            Arc::clone(lanes.entry(person.into()).or_insert(lane.into()))
        })
    }

    /// Lets in a call of `person`'s, or turns it away at once.
    pub(super) fn admit(&self, person: &str) -> Result<Admission, Refusal> {
        let lane = self.of(person);
        let own = Arc::clone(&lane.calls).try_acquire_owned().map_err(|_| {
            let most = self.person_calls;
            turn_away(Code::RateLimited, &format!("The person has {most} calls under way"), 1)
        })?;
        let shared = Arc::clone(&self.everyone).try_acquire_owned().map_err(|_| {
            turn_away(Code::Overloaded, "The gateway has as many calls as it takes", 1)
        })?;
        if let Some(rate) = &lane.rate
            && let Err(next) = rate.check()
        {
            let seconds = next.wait_time_from(rate.clock().now()).as_secs() + 1;
            return Err(turn_away(Code::RateLimited, "The person's calls come too fast", seconds));
        }
        Ok(Admission { lane, _places: [own, shared] })
    }
}

impl Lane {
    /// Notes the `fuel` that one of its person's decisions burnt.
    pub(super) fn burnt(&self, fuel: u64) {
        if fuel >= GREEDY_FUEL {
            *lock(&self.greedy_until) = Some(Instant::now() + GREEDY_FOR);
        }
    }

    fn is_greedy(&self) -> bool {
        lock(&self.greedy_until).is_some_and(|until| Instant::now() < until)
    }
}

impl Admission {
    /// Does `work`. While its person's decisions are greedy, their calls compute in turn, and on a
    /// thread that nobody else is waiting for. They still wait for the application side by side,
    /// and one that is using the store goes first.
    pub(super) async fn run<Work: Future>(&self, work: Work) -> Work::Output {
        let (lane, mut work, mut queued) = (&self.lane, pin!(work), None);
        let store = TurnWatch::default();
        poll_fn(|context| {
            let is_apart = queued.is_some() || lane.is_greedy();
            let _turn = if is_apart && !store.is_in_the_way() {
                let turn = queued.get_or_insert_with(|| Box::pin(lane.thread.lock()));
                Some(ready!(turn.as_mut().poll(context)))
            } else {
                None
            };
            queued = None;
            let mut step = || store.over(|| work.as_mut().poll(context));
            if is_apart && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
                tokio::task::block_in_place(step)
            } else {
                step()
            }
        })
        .await
    }
}

fn semaphore(places: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(places.min(Semaphore::MAX_PERMITS)))
}

fn turn_away(code: Code, why: &str, seconds: u64) -> Refusal {
    Refusal::new(code, format!("{why}. Nothing was done. Try again in {seconds} s."))
        .with(super::RETRY_AFTER, seconds)
}
