//! The one policy loader, for the gateway, the hook and the commands.
//!
//! [`load_table`] reads a policy's files, checks its pins and its signature, and only then gives
//! it to the sandbox. Other crates reach the sandbox through this one.

pub mod decision;
mod load;
mod pin;
mod set_up;
mod signing;
mod source;
mod stamps;
mod standard;
mod trust;
mod unbound;
pub mod verdicts;
mod withdrawal;

use std::path::PathBuf;

pub use countersign_sandbox::{
    BUILTINS, Decision, Defect, Limits, LoadError, Policy, PolicySet, PolicySource, Sandbox,
    SandboxOptions, binary, builtin, shell,
};

pub use self::load::{LoadedPolicies, load_table};
pub use self::pin::renew_pin;
pub use self::set_up::{FixedParts, SetUpFiles};
pub use self::signing::{
    Covered, Labels, MAX_SERIAL, Parts, PrivateKey, PublicKey, SignatureError, SignatureFile,
    SignatureSummary, Signed, SignedDigests, SignerSummary, Statement,
};
pub use self::source::{PolicyChoice, PolicyFiles, PolicyTable, Shipped};
pub use self::stamps::FileStamps;
pub use self::standard::{StandardSettings, budgets_of};
pub use self::trust::Trust;
pub use self::unbound::{Severity, Unbound};
pub use self::withdrawal::{StatedTrust, TrustRecord};

/// A sandbox that keeps compiled policies in the `cache` folder, if there is one.
pub fn sandbox(cache: Option<PathBuf>) -> Result<Sandbox, LoadError> {
    Sandbox::new(SandboxOptions { cache })
}
