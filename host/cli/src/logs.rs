//! Logs, on stderr.

use std::fmt;
use std::io::{self, IsTerminal};

use countersign_core::text;
use tracing::field::Field;
use tracing::{Level, Metadata};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Starts logging as `RUST_LOG` says, or else as `default` does.
pub fn start(default: &str) {
    start_as(Format::Text, default);
}

pub fn start_as(format: Format, default: &str) {
    // rmcp reports every client that hangs up before its answer as an error.
    let default = || EnvFilter::new(format!("{default},rmcp::service=off"));
    let wanted = EnvFilter::try_from_default_env().unwrap_or_else(|_| default());
    let lines = tracing_subscriber::fmt::layer()
        .fmt_fields(debug_fn(write_field).delimited(" "))
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr);
    let objects = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    tracing_subscriber::registry()
        .with(wanted)
        .with(filter_fn(may_be_logged))
        .with((format == Format::Text).then_some(lines))
        .with((format == Format::Json).then(|| objects.with_writer(|| InertJson)))
        .init();
}

/// Writes JSON lines to stderr, escaping characters that JSON allows, such as bidi overrides.
struct InertJson;

impl io::Write for InertJson {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let inert = text::inert_json(&serde_json::from_slice(line)?) + "\n";
        io::stderr().write_all(inert.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// Drops libraries' logs below warning level, since they can contain unredacted requests.
fn may_be_logged(metadata: &Metadata<'_>) -> bool {
    let target = metadata.target();
    // Even the warnings of rmcp's client quote a server's replies and session ids.
    let is_mcp_client = ["streamable_http_client", "client_side_sse", "rmcp::transport::worker"]
        .iter()
        .any(|module| target.contains(module));
    target.starts_with("countersign") || (*metadata.level() <= Level::WARN && !is_mcp_client)
}

/// Sanitises every field, so that no logged value can start a line or move the cursor.
fn write_field(line: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let value = format!("{value:?}");
    match field.name() {
        "message" => line.write_str(&text::one_line(&value)),
        name => write!(line, "{name}={}", text::one_line(&value)),
    }
}
