//! Runs scenarios through the real pipeline, store and sandbox, with production limits.
//!
//! A [`Scenario`] is a TOML file, described in `docs/scenarios.md`. [`Harness::run`] runs its
//! steps, and [`Harness::open`] returns a [`Stage`] on which a test runs its own. Each gets its own
//! gateway and policies, so tests can run in parallel. A [`Harness`] compiles each component once,
//! so make it a `#[once]` fixture:
//!
#![doc = concat!("```ignore\n", include_str!("../../../../examples/rstest/refunds.rs"), "```")]

mod application;
mod cache;
mod coverage;
#[allow(missing_docs, reason = "only the command uses it")]
pub(crate) mod eval;
mod expect;
mod format;
mod hook;
mod keys;
#[allow(missing_docs, reason = "only the command uses it")]
pub(crate) mod mutation;
mod outcome;
mod passkey;
mod policy;
mod report;
mod request;
mod scenario;
mod set_up;
mod stage;
mod steps;
#[allow(missing_docs, reason = "only the command uses it")]
pub(crate) mod suite;
mod survey;
mod trail;

use std::path::PathBuf;

use countersign_engine::Error;
use countersign_policy::Sandbox;

pub use self::coverage::{Coverage, PolicyCoverage, RuleCoverage};
pub use self::expect::Mismatch;
#[doc(hidden)]
pub use self::format::START;
pub use self::policy::Policy;
pub use self::report::{Report, StepReport};
pub use self::scenario::Scenario;
pub use self::stage::Stage;

/// Runs scenarios. It compiles each component once, for itself and all its clones.
#[derive(Clone, Debug)]
pub struct Harness {
    sandbox: Sandbox,
}

impl Harness {
    /// A harness that keeps compiled policies in the user's cache folder, across processes and runs.
    ///
    /// `COUNTERSIGN_CACHE` names another folder, or is `off`. If the folder cannot be written, or
    /// other users can write to it, policies are compiled as by [`Harness::without_cache`].
    pub fn new() -> Result<Self, Error> {
        Ok(Self { sandbox: cache::usual_sandbox()? })
    }

    /// A harness that keeps compiled policies in memory only.
    pub fn without_cache() -> Result<Self, Error> {
        Self::caching(None)
    }

    /// A harness that keeps compiled policies in `folder`, in place of the user's.
    ///
    /// The cache holds native code, so a folder that other users can write to is refused.
    pub fn with_cache(folder: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::caching(Some(folder.into()))
    }

    /// Runs every step of `scenario`. A failed expectation is in the report, and is not an error.
    pub async fn run(&self, scenario: &Scenario) -> Result<Report, Error> {
        scenario.must_expect_something()?;
        let mut stage = self.open(scenario).await?;
        let report = stage.play().await;
        stage.close().await;
        report
    }

    /// Starts a gateway for `scenario` without running its steps.
    pub async fn open(&self, scenario: &Scenario) -> Result<Stage, Error> {
        Stage::open(&self.sandbox, scenario).await
    }

    fn caching(cache: Option<PathBuf>) -> Result<Self, Error> {
        Ok(Self { sandbox: countersign_policy::sandbox(cache)? })
    }
}
