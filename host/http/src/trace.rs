//! W3C trace context, carried from a request to each request that it causes.
//!
//! The gateway records no spans, so it passes the context on as it came.

use std::sync::Arc;

use countersign_core::redact::Redactor;
use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use tracing::Instrument;

pub const PARENT: &str = "traceparent";
pub const STATE: &str = "tracestate";

/// The length of `tracestate` that the standard requires to be propagated.
const MAX_STATE: usize = 512;

tokio::task_local! {
    static CURRENT: Option<Trace>;
}

#[derive(Clone, Debug)]
pub struct Trace {
    parent: Arc<str>,
    state: Option<HeaderValue>,
}

impl Trace {
    /// `None` if `parent` is malformed. A `state` that is malformed or holds a secret is dropped.
    pub fn parse(parent: Option<&str>, state: Option<&str>) -> Option<Self> {
        let is_hex = |part: &str, digits: usize| {
            part.len() == digits && part.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
        };
        let is_id = |part: &str, digits| is_hex(part, digits) && part.bytes().any(|it| it != b'0');
        let parts: Vec<_> = parent?.splitn(5, '-').collect();
        let ([version, trace, span, flags], later_parts) = parts.split_first_chunk()?;
        // Later versions start with the same four fields.
        let is_known = match *version {
            "00" => later_parts.is_empty(),
            version => is_hex(version, 2) && version != "ff",
        };
        let is_plain = |state: &&str| {
            state.len() <= MAX_STATE && state.is_ascii() && !Redactor::default().finds(state)
        };
        (is_known && is_id(trace, 32) && is_id(span, 16) && is_hex(flags, 2)).then(|| Self {
            parent: format!("00-{trace}-{span}-{flags}").into(),
            state: state.filter(is_plain).and_then(|state| state.parse().ok()),
        })
    }

    pub fn id(&self) -> &str {
        self.parent.split('-').nth(1).unwrap_or_default()
    }

    /// The trace of the request that this task is serving.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(Clone::clone).ok().flatten()
    }
}

/// Runs `work` with `trace` attached to its requests and log lines.
pub fn within<Work: Future>(
    trace: Option<Trace>,
    work: Work,
) -> impl Future<Output = Work::Output> {
    let span = match trace.as_ref().map(Trace::id) {
        Some(trace_id) => tracing::error_span!(parent: None, "request", trace_id),
        None => tracing::Span::none(),
    };
    CURRENT.scope(trace, work.instrument(span))
}

/// Wraps `work` so that it keeps the current trace when spawned as a task.
pub fn carried<Work: Future>(work: Work) -> impl Future<Output = Work::Output> {
    within(Trace::current(), work)
}

/// Adds the current trace headers to `request`.
pub fn attach(request: RequestBuilder) -> RequestBuilder {
    let Some(Trace { parent, state }) = Trace::current() else { return request };
    state.into_iter().fold(request.header(PARENT, &*parent), |it, state| it.header(STATE, state))
}
