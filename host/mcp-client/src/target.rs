//! What to connect to, and the operator's bounds on it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use countersign_http::Server;
use reqwest::header::HeaderName;

/// Where the server is.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a gateway has one")]
pub enum Target {
    Child(Program),
    Http(Endpoint),
}

/// A server that is started as a child, and all that it may use.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The program and its arguments. A bare name is looked for in the `PATH` of `environment`, or
    /// else in the gateway's.
    pub command: Vec<String>,
    /// The child's working folder, from which relative paths start. It is not readable unless a
    /// rule says so.
    pub directory: PathBuf,
    /// All that the child gets, besides `PATH` and a private `HOME` and `TMPDIR`.
    pub environment: BTreeMap<String, String>,
    /// The variable that is given the credential.
    pub credential_variable: Option<String>,
    /// What it may read and run, besides the system's folders and the program's installation.
    pub read: Vec<PathBuf>,
    /// What it may also change.
    pub write: Vec<PathBuf>,
    /// Whether it may open network connections.
    pub network: bool,
}

/// A server that is reached over Streamable HTTP.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub server: Server,
    /// The header that carries the credential.
    pub credential_header: HeaderName,
    /// What comes before the credential in that header, such as `Bearer `.
    pub credential_prefix: String,
}

/// The operator's part of the set-up.
#[derive(Clone, Debug)]
pub struct Options {
    /// What no child may reach: the state folder, the key file and other files with secrets.
    pub private: Vec<PathBuf>,
    /// Whether children may run unconfined on a system that cannot confine them.
    pub allow_unconfined: bool,
    /// The most children, or HTTP sessions, at one time.
    pub max_connections: NonZeroUsize,
    /// How long an unused one is kept.
    pub idle_time: Duration,
    /// The most private memory of each of a child's processes, on Linux.
    pub memory_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            private: Vec::new(),
            allow_unconfined: false,
            max_connections: NonZeroUsize::new(16).unwrap_or(NonZeroUsize::MIN),
            idle_time: Duration::from_secs(300),
            memory_bytes: 4 << 30,
        }
    }
}
