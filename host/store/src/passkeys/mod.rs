//! People's passkeys, the operator's codes, and challenges.

pub(crate) mod challenges;
pub(crate) mod codes;
pub(crate) mod enrolment;
pub(crate) mod keys;

use crate::db::Db;

#[derive(Clone, Copy)]
pub struct Passkeys<'a> {
    pub(crate) db: &'a Db,
}

/// Why the store did not take a challenge's answer or a code. Nothing was changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    #[error("its challenge has expired, or is not from this gateway")]
    StaleChallenge,
    #[error("its challenge has been used")]
    UsedChallenge,
    #[error("its counter did not go up, so the passkey may have been copied")]
    Counter,
    #[error("it is not enrolled here")]
    UnknownKey,
    #[error("it is enrolled already")]
    KnownKey,
    #[error("a person can have at most {}; remove one first", MAX_PASSKEYS)]
    TooMany,
    #[error("the code is wrong, used or expired")]
    Code,
}

pub const MAX_PASSKEYS: usize = 20;
