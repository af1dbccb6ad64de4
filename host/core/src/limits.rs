//! The limits that configuration can set.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Room for JSON-RPC's own members around the arguments.
pub const FRAMING_BYTES: usize = 64 << 10;

/// The `[limits]` table. None can be switched off, and only `run_wait_seconds` can be zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub argument_bytes: NonZeroUsize,
    pub argument_depth: NonZeroUsize,
    pub reply_bytes: NonZeroUsize,
    total_reply_bytes: NonZeroUsize,
    total_request_bytes: NonZeroUsize,
    reply_seconds: NonZeroU32,
    /// Zero is allowed: a run then never waits for the application.
    pub run_wait_seconds: u32,
    pub result_bytes: NonZeroUsize,
    pub list_rows: NonZeroUsize,
    max_list_rows: NonZeroUsize,
    pub scan_rows: NonZeroUsize,
    pub card_records: NonZeroUsize,
    pub card_changes: NonZeroUsize,
    pub card_bytes: NonZeroUsize,
    card_seconds: NonZeroU32,
    approval_seconds: NonZeroU32,
    pub pending_cards: NonZeroUsize,
    question_seconds: NonZeroU32,
    pub pending_questions: NonZeroUsize,
    pub plans: NonZeroUsize,
    pub batch_calls: NonZeroUsize,
    pub resource_bytes: NonZeroUsize,
    pub open_calls: NonZeroUsize,
    pub person_open_calls: NonZeroUsize,
    /// `None` stands for the default, which a scenario lifts.
    pub calls_per_minute: Option<NonZeroU32>,
    pub connections: NonZeroUsize,
    pub streams: NonZeroUsize,
    pub person_streams: NonZeroUsize,
    pub checks: NonZeroUsize,
    pub person_checks: NonZeroUsize,
    idle_seconds: NonZeroU32,
    request_seconds: NonZeroU32,
    send_seconds: NonZeroU32,
}

impl Limits {
    /// The most rows in one reply.
    pub fn max_list_rows(&self) -> usize {
        self.max_list_rows.max(self.list_rows).get()
    }

    /// The bound on all replies in memory. It is at least two of the largest.
    pub fn total_reply_bytes(&self) -> usize {
        self.total_reply_bytes.get().max(self.reply_bytes.get().saturating_mul(2))
    }

    /// The largest request body. A client that escapes all but ASCII writes three bytes for one.
    pub fn request_bytes(&self) -> usize {
        self.argument_bytes.get().saturating_mul(3).saturating_add(FRAMING_BYTES)
    }

    /// The bound on all request bodies in memory. It is at least two of the largest.
    pub fn total_request_bytes(&self) -> usize {
        self.total_request_bytes.get().max(self.request_bytes().saturating_mul(2))
    }

    /// How long a running card waits out a fault.
    pub fn run_wait(&self) -> Duration {
        Duration::from_secs(self.run_wait_seconds.into())
    }

    /// The timeout for one request to the application.
    pub fn reply_time(&self) -> Duration {
        Duration::from_secs(self.reply_seconds.get().into())
    }

    /// How long a card waits for its person.
    pub fn card_lifetime(&self) -> Duration {
        Duration::from_secs(self.card_seconds.get().into())
    }

    /// How long a confirmed card waits for its approvers.
    pub fn approval_lifetime(&self) -> Duration {
        Duration::from_secs(self.approval_seconds.get().into())
    }

    /// How long a question waits for its person.
    pub fn question_lifetime(&self) -> Duration {
        Duration::from_secs(self.question_seconds.get().into())
    }

    /// How many calls one person may make in a minute.
    pub fn calls_per_minute(&self) -> NonZeroU32 {
        self.calls_per_minute.or(NonZeroU32::new(1200)).unwrap_or(NonZeroU32::MIN)
    }

    /// How long a connection may have no request.
    pub fn idle_time(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.get().into())
    }

    /// How long a request's head may take to arrive, and then its body.
    pub fn request_time(&self) -> Duration {
        Duration::from_secs(self.request_seconds.get().into())
    }

    /// How long a client may take to read a reply.
    pub fn send_time(&self) -> Duration {
        Duration::from_secs(self.send_seconds.get().into())
    }

    /// How many requests to the application all calls may have open, beyond one each.
    pub fn spare_requests(&self) -> usize {
        self.connections.get() / 8
    }

    /// The file descriptors that these limits need.
    pub fn descriptors(&self) -> usize {
        self.connections.get().saturating_mul(2).max(self.checks.get().saturating_mul(16))
    }

    /// These limits, lowered to fit a process that has so many `descriptors`.
    ///
    /// Clients get half of them, calls' requests to the application 5/16, checks' 5/64, and the
    /// store and running cards the rest. Calls and streams leave a quarter of the clients' share
    /// free.
    pub fn fitted(&self, descriptors: usize) -> Self {
        let at_most = |limit: NonZeroUsize, most| {
            limit.min(NonZeroUsize::new(most).unwrap_or(NonZeroUsize::MIN))
        };
        // Lowering a total must not leave all of it to one person.
        let shared = |total, own, most: usize| match at_most(total, most) {
            lowered if lowered < total => (lowered, at_most(own, most / 2)),
            _ => (total, own),
        };
        let connections = at_most(self.connections, descriptors / 2);
        let (open_calls, person_open_calls) =
            shared(self.open_calls, self.person_open_calls, connections.get() / 2);
        let (streams, person_streams) =
            shared(self.streams, self.person_streams, connections.get() / 4);
        Self {
            connections,
            open_calls,
            person_open_calls,
            streams,
            person_streams,
            checks: at_most(self.checks, descriptors / 16),
            person_checks: at_most(self.person_checks, connections.get() / 2),
            ..self.clone()
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let size = |size| NonZeroUsize::new(size).unwrap_or(NonZeroUsize::MIN);
        let seconds = |seconds| NonZeroU32::new(seconds).unwrap_or(NonZeroU32::MIN);
        Self {
            argument_bytes: size(1 << 20),
            argument_depth: size(64),
            reply_bytes: size(16 << 20),
            total_reply_bytes: size(128 << 20),
            total_request_bytes: size(128 << 20),
            reply_seconds: seconds(30),
            run_wait_seconds: 120,
            result_bytes: size(256 << 10),
            list_rows: size(10),
            max_list_rows: size(100),
            scan_rows: size(5000),
            card_records: size(500),
            card_changes: size(200),
            card_bytes: size(2 << 20),
            card_seconds: seconds(15 * 60),
            approval_seconds: seconds(24 * 60 * 60),
            pending_cards: size(100),
            question_seconds: seconds(24 * 60 * 60),
            pending_questions: size(100),
            plans: size(1000),
            batch_calls: size(32),
            resource_bytes: size(1 << 20),
            open_calls: size(1024),
            person_open_calls: size(256),
            calls_per_minute: None,
            connections: size(4096),
            streams: size(1024),
            person_streams: size(64),
            checks: size(256),
            person_checks: size(64),
            // Above the usual idle timeouts of proxies, so that the proxy closes first.
            idle_seconds: seconds(120),
            request_seconds: seconds(30),
            send_seconds: seconds(30),
        }
    }
}
