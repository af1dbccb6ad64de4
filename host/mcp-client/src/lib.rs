//! The client of one MCP server, over stdio or Streamable HTTP.
//!
//! A call is sent at most once, and only to a tool whose definition is the pinned one.

mod child;
mod connection;
mod error;
mod health;
mod http;
mod pool;
mod target;
mod tool;

use std::sync::Arc;

use countersign_core::limits::Limits;
use secrecy::SecretString;

pub use self::child::can_confine;
use self::connection::Dialer;
pub use self::error::{CallError, Failure, SetupError};
use self::pool::{Lease, Pool};
pub use self::target::{Endpoint, Options, Program, Target};
pub use self::tool::{Call, Reply, Tool};

/// The children or sessions of one server, one for each credential. `None` has one of its own.
///
/// Dropping it stops them all.
pub struct Servers {
    pool: Arc<Pool>,
}

impl Servers {
    /// Checks the target and its rules. It starts nothing, and needs no runtime.
    pub fn new(target: Target, options: &Options, limits: &Limits) -> Result<Self, SetupError> {
        Ok(Self { pool: Pool::new(Dialer::new(target, options, limits)?, options) })
    }

    /// The server's tools, read anew.
    pub async fn tools(&self, credential: Option<&SecretString>) -> Result<Arc<[Tool]>, Failure> {
        Ok(self.connect(credential, true).await?.1)
    }

    /// Sends `call` at most once.
    pub async fn call(
        &self,
        credential: Option<&SecretString>,
        call: Call<'_>,
    ) -> Result<Reply, CallError> {
        let connected = self.connect(credential, call.is_write).await;
        let (lease, tools) = connected.map_err(CallError::NotSent)?;
        Tool::require(&tools, call.tool, call.pin).map_err(CallError::NotSent)?;
        lease.connection().await.map_err(CallError::NotSent)?.call(call).await
    }

    /// A working connection, and the tools that it offers.
    ///
    /// One that has been kept may turn out to have ended. No call has been sent yet, so it is
    /// replaced.
    async fn connect<'a>(
        &'a self,
        credential: Option<&'a SecretString>,
        anew: bool,
    ) -> Result<(Lease<'a>, Arc<[Tool]>), Failure> {
        let mut may_replace = true;
        loop {
            let lease = self.pool.lease(credential);
            may_replace &= lease.is_open();
            let listed = lease.connection().await?.tools(anew).await;
            match listed {
                Ok(tools) => return Ok((lease, tools)),
                Err(failure) if may_replace && failure.may_be_a_mismatch() => may_replace = false,
                Err(failure) => return Err(failure),
            }
        }
    }
}
