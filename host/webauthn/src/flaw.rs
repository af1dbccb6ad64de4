/// Why a signature or a new passkey is not accepted. No message quotes what was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("its `{0}` is malformed")]
    Malformed(&'static str),
    #[error("its `{0}` is longer than {1} bytes")]
    TooLong(&'static str, usize),
    #[error("it is from another kind of ceremony")]
    Type,
    #[error("it was made on a page at another address")]
    Origin,
    #[error("it was made in a frame on another site")]
    CrossOrigin,
    #[error("it is for another host name")]
    RelyingParty,
    #[error("its challenge was for something else")]
    Challenge,
    #[error("the device did not report that you were present")]
    NotPresent,
    #[error("the device did not verify you, as by a PIN or a fingerprint")]
    NotVerified,
    #[error("its key is not ES256, EdDSA or RS256")]
    Algorithm,
    #[error("its signature is wrong")]
    Signature,
}
