use countersign_core::policy::Fault;
use countersign_core::refusal::{Code, Refusal};
use countersign_files::ConfigError;
use countersign_policy::LoadError;
use countersign_store::{StateError, StoreError};

/// Why the gateway did not start, or did not do what an operator or a person asked.
///
/// An assistant's calls return a [`ToolResult`](countersign_core::result::ToolResult) instead.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    /// A configuration, connector, policy or settings file is at fault.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Config(#[from] ConfigError),
    /// The token is unknown, expired or revoked, or is of the wrong kind.
    #[error("this token is not accepted here")]
    Unauthenticated,
    /// The token is valid, but lacks this scope.
    #[error("this token lacks the scope `{0}`")]
    InsufficientScope(String),
    /// There is no such card, or it is another person's.
    #[error("there is no such card")]
    NotFound,
    /// The confirmation's digest does not match the card.
    #[error("the digest is not this card's; read the card again")]
    WrongDigest,
    /// The request is invalid.
    #[error("{0}")]
    Invalid(String),
    /// The application or a policy said no, or could not be asked.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The state folder cannot be used.
    #[error(transparent)]
    #[diagnostic(transparent)]
    State(#[from] StateError),
    /// The database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Error {
    pub(crate) fn refusal_code<T>(outcome: &Result<T, Self>) -> Option<Code> {
        if let Err(Self::Refused(refusal)) = outcome { Some(refusal.code) } else { None }
    }
}

/// For the operator's commands. An assistant gets less detail.
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Refusal::new(Code::PolicyFault, fault.to_string()).into()
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<countersign_identity::Error> for Error {
    fn from(error: countersign_identity::Error) -> Self {
        match error {
            countersign_identity::Error::Unauthenticated => Self::Unauthenticated,
            countersign_identity::Error::InsufficientScope(scope) => Self::InsufficientScope(scope),
            countersign_identity::Error::Refused(refusal) => Self::Refused(refusal),
        }
    }
}

impl From<countersign_store::Error> for Error {
    fn from(error: countersign_store::Error) -> Self {
        match error {
            countersign_store::Error::State(error) => Self::State(error),
            countersign_store::Error::Store(error) => Self::Store(error),
            countersign_store::Error::Invalid(message) => Self::Invalid(message),
        }
    }
}
