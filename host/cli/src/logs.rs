//! Logs, on stderr.

use std::fmt;
use std::io::IsTerminal;

use countersign_core::text;
use tracing::field::Field;
use tracing::{Level, Metadata};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::prelude::*;

/// Starts logging as `RUST_LOG` says, or else as `default` does.
pub fn start(default: &str) {
    let wanted = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
    let lines = tracing_subscriber::fmt::layer()
        .fmt_fields(debug_fn(write_field).delimited(" "))
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr);
    tracing_subscriber::registry().with(wanted).with(filter_fn(may_be_logged)).with(lines).init();
}

/// Below warnings, libraries log whole requests, which nothing has redacted.
fn may_be_logged(metadata: &Metadata<'_>) -> bool {
    metadata.target().starts_with("countersign") || *metadata.level() <= Level::WARN
}

/// Whoever logged the value, it cannot start a line or move the cursor.
fn write_field(line: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let value = format!("{value:?}");
    match field.name() {
        "message" => line.write_str(&text::one_line(&value)),
        name => write!(line, "{name}={}", text::one_line(&value)),
    }
}
