//! Messages over a child's stdin and stdout, one on each line.
//!
//! rmcp's own transport skips an endless line or endless garbage for ever. This one ends.

use std::io;
use std::sync::Arc;

use futures_util::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Empty, empty};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use crate::Failure;
use crate::health::Health;

/// Towards a flood, a stray line counts as one message for each so many bytes.
const MESSAGE_BYTES: usize = 4 << 10;

pub(crate) struct Pipes {
    input: AsyncRwTransport<RoleClient, Empty, ChildStdin>,
    output: FramedRead<ChildStdout, AnyDelimiterCodec>,
    health: Arc<Health>,
}

impl Pipes {
    pub(super) fn take(
        child: &mut Child,
        max_bytes: usize,
        health: Arc<Health>,
    ) -> io::Result<Self> {
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let lines = AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), max_bytes);
        let input = AsyncRwTransport::new(empty(), stdin);
        Ok(Self { input, output: FramedRead::new(stdout, lines), health })
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.input.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let line = match self.output.next().await? {
                Ok(line) => line,
                Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
                    return self.health.end(Failure::TooLarge);
                }
                Err(AnyDelimiterCodecError::Io(_)) => return None,
            };
            match serde_json::from_slice(&line) {
                Ok(message) => return Some(message),
                Err(_) if String::from_utf8_lossy(&line).contains(r#""jsonrpc""#) => {
                    return self.health.end(Failure::Garbled);
                }
                Err(_) if self.health.is_flooded_by(1 + line.len() / MESSAGE_BYTES) => {
                    return self.health.end(Failure::TooLarge);
                }
                // Many servers print a banner, or their log.
                Err(_) => {}
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.input.close().await
    }
}
