use jiff::Timestamp;

/// The time source for card and lease expiry. A test can supply its own.
pub trait Clock: Send + Sync + 'static {
    /// The current time.
    fn now(&self) -> Timestamp;
}
