use jiff::Timestamp;

/// The time by which cards expire and leases run out. A test can supply its own.
pub trait Clock: Send + Sync + 'static {
    /// The present.
    fn now(&self) -> Timestamp;
}
