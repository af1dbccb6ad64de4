//! How the command ends: its exit code, and the report of an error.

use std::io::Write;
use std::process::ExitCode;

use countersign_core::text;
use countersign_gateway::{BuildError, ConfigError};
use miette::{Diagnostic, MietteDiagnostic, MietteHandlerOpts, ReportHandler};

pub const HELP: &str = "\
Exit codes:
  0  fine
  1  a denial, a failed test or a finding
  2  bad usage, file or configuration
  3  a policy fault, or an application that cannot be reached";

/// An exit code. Scripts depend on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine = 0,
    /// A denial, a failed test or a finding.
    Denied = 1,
    /// Bad usage, file or configuration.
    Usage = 2,
    /// A policy fault, or an application that cannot be reached.
    Fault = 3,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Prints `error` to stderr, and chooses its exit code.
pub fn report(error: &anyhow::Error) -> Exit {
    let plain = MietteDiagnostic::new(text::plain(&format!("{error:#}")));
    let (exit, diagnostic) = classify(error).unwrap_or((Exit::Usage, &plain));
    // Nothing more can be said when stderr is closed.
    let _ = write!(std::io::stderr(), "{}", render(diagnostic));
    exit
}

/// The errors that have an excerpt, help or an exit code of their own.
fn classify(error: &anyhow::Error) -> Option<(Exit, &dyn Diagnostic)> {
    if let Some(error) = error.downcast_ref::<BuildError>() {
        return Some((Exit::Usage, error));
    }
    Some((Exit::Usage, error.downcast_ref::<ConfigError>()?))
}

fn render(diagnostic: &dyn Diagnostic) -> impl std::fmt::Display {
    // A wrapped line would break a path or an address in two.
    let handler = MietteHandlerOpts::new().wrap_lines(false).build();
    std::fmt::from_fn(move |formatter| handler.debug(diagnostic, formatter))
}
