use countersign_files::ConfigError;
use countersign_policy::LoadError;
use countersign_store::{StateError, StoreError};

/// Why the hook could not be set up, installed or audited.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum SetupError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Store(#[from] countersign_store::Error),
    #[error("{0}")]
    Invalid(String),
}

impl From<StateError> for SetupError {
    fn from(error: StateError) -> Self {
        Self::Store(error.into())
    }
}

impl From<StoreError> for SetupError {
    fn from(error: StoreError) -> Self {
        Self::Store(error.into())
    }
}

impl From<LoadError> for SetupError {
    fn from(error: LoadError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// Why there is no verdict.
#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error("its input {0}")]
    Input(String),
    #[error("{0}")]
    Setup(String),
    #[error(transparent)]
    Policy(countersign_core::policy::Fault),
    #[error("it passed its deadline")]
    Deadline,
    #[error("it crashed")]
    Crashed,
}

impl From<SetupError> for HookError {
    fn from(error: SetupError) -> Self {
        let help = miette::Diagnostic::help(&error).map(|help| format!(" ({help})"));
        Self::Setup(format!("{error}{}", help.unwrap_or_default()))
    }
}
