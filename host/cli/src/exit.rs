//! How the command ends: its exit code, and the report of an error.

use std::io::{self, Write};
use std::process::ExitCode;

use countersign_core::text;
use countersign_gateway::{Code, ConfigError, Error, Refusal, RelayError};
use countersign_toolchain::BuildError;
use miette::{Diagnostic, MietteDiagnostic, MietteHandlerOpts, ReportHandler};

pub const HELP: &str = "\
Exit codes:
  0  fine
  1  a denial, a failed test or a finding
  2  bad usage, file or configuration
  3  a policy fault, or an application that cannot be reached";

/// An exit code. Scripts depend on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    // Whoever closed the pipe, as `head` does, has read enough. The command did not finish.
    if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Usage;
    }
    let plain = MietteDiagnostic::new(text::plain(&format!("{error:#}")));
    let (exit, diagnostic) = classify(error).unwrap_or((Exit::Usage, &plain));
    // There is nowhere to report a failure to write to stderr.
    let _ = match error.downcast_ref() {
        Some(Error::Refused(refusal)) => write!(io::stderr(), "{}", render(&with_data(refusal))),
        _ => write!(io::stderr(), "{}", render(diagnostic)),
    };
    exit
}

/// The errors that have an excerpt, help or an exit code of their own.
fn classify(error: &anyhow::Error) -> Option<(Exit, &dyn Diagnostic)> {
    if let Some(error) = error.downcast_ref::<Error>() {
        return Some((exit_for(error), error));
    }
    if let Some(error) = error.downcast_ref::<RelayError>() {
        let is_away =
            matches!(error, RelayError::Unreachable { .. } | RelayError::NoGateway { .. });
        return Some((if is_away { Exit::Fault } else { Exit::Usage }, error));
    }
    if let Some(error) = error.downcast_ref::<countersign_hook::SetupError>() {
        let is_away = matches!(
            error,
            countersign_hook::SetupError::Store(countersign_store::Error::Store(_))
        );
        return Some((if is_away { Exit::Fault } else { Exit::Usage }, error));
    }
    if let Some(error) = error.downcast_ref::<BuildError>() {
        return Some((Exit::Usage, error));
    }
    Some((Exit::Usage, error.downcast_ref::<ConfigError>()?))
}

fn exit_for(error: &Error) -> Exit {
    match error {
        Error::Refused(refusal) => match refusal.code {
            Code::PolicyFault | Code::ApplicationUnavailable | Code::StoreUnavailable => {
                Exit::Fault
            }
            _ => Exit::Denied,
        },
        Error::Unauthenticated | Error::NotFound | Error::WrongDigest => Exit::Denied,
        Error::Store(_) => Exit::Fault,
        _ => Exit::Usage,
    }
}

/// Appends the refusal's data. The cause is often untrusted text, which the message omits.
fn with_data(refusal: &Refusal) -> MietteDiagnostic {
    let data = refusal.data.iter().map(|(key, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("\n{key}: {}", text::one_line(&value))
    });
    MietteDiagnostic::new(format!("{}{}", refusal.message, data.collect::<String>()))
}

fn render(diagnostic: &dyn Diagnostic) -> impl std::fmt::Display {
    // A wrapped line would break a path or an address in two.
    let handler = MietteHandlerOpts::new().wrap_lines(false).build();
    std::fmt::from_fn(move |formatter| handler.debug(diagnostic, formatter))
}
