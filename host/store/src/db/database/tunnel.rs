//! Proxies the driver's connections from a private Unix socket to the server, over TLS.
//!
//! The driver does not accept a custom TLS configuration. Nothing is forwarded until the server's
//! certificate has been verified.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::task::AbortOnDropHandle;

/// The protocol's `SSLRequest` message.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
/// By this time the driver has timed out too.
const CONNECT_TIME: Duration = Duration::from_secs(10);
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(100);

/// The server, and how it is verified.
pub(crate) struct Target {
    pub(crate) address: String,
    pub(crate) port: u16,
    pub(crate) name: ServerName<'static>,
    pub(crate) tls: Arc<ClientConfig>,
}

/// Accepts connections until dropped. Open connections outlive it.
pub(crate) struct Tunnel {
    folder: TempDir,
    /// Stops systemd-tmpfiles from deleting the folder, which another user could then recreate.
    _lock: File,
    _accepting: AbortOnDropHandle<()>,
}

impl Tunnel {
    pub(crate) fn open(target: Target) -> io::Result<Self> {
        let mut folder = tempfile::Builder::new();
        let folder = folder.prefix("countersign-").permissions(Permissions::from_mode(0o700));
        let folder = folder.tempdir()?;
        let lock = File::open(folder.path())?;
        lock.lock_shared()?;
        let listener = UnixListener::bind(folder.path().join(format!(".s.PGSQL.{}", target.port)))?;
        let target = Arc::new(target);
        let accepting = tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((driver, _)) => drop(tokio::spawn(carry(driver, Arc::clone(&target)))),
                    Err(_) => tokio::time::sleep(ACCEPT_AGAIN_AFTER).await,
                }
            }
        });
        Ok(Self { folder, _lock: lock, _accepting: AbortOnDropHandle::new(accepting) })
    }

    /// What the driver takes as `host`.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }
}

/// Ends as soon as either side closes, so that an unresponsive server cannot leak the task.
async fn carry(mut driver: UnixStream, target: Arc<Target>) -> io::Result<u64> {
    let (mut from_driver, mut to_driver) = driver.split();
    match tokio::time::timeout(CONNECT_TIME, connect(&target)).await? {
        Ok(server) => {
            let (mut from_server, mut to_server) = tokio::io::split(server);
            tokio::select! {
                sent = tokio::io::copy(&mut from_driver, &mut to_server) => sent,
                received = tokio::io::copy(&mut from_server, &mut to_driver) => received,
            }
        }
        Err(cause) => {
            to_driver.write_all(&error_response(&cause)).await?;
            // Drain the input. Closing with unread data could reset the connection and lose the
            // error.
            tokio::io::copy(&mut from_driver, &mut tokio::io::sink()).await
        }
    }
}

async fn connect(target: &Target) -> io::Result<TlsStream<TcpStream>> {
    let mut server = TcpStream::connect((target.address.as_str(), target.port)).await?;
    server.set_nodelay(true)?;
    server.write_all(&SSL_REQUEST).await?;
    if server.read_u8().await? != b'S' {
        return Err(io::Error::other("server does not support TLS"));
    }
    TlsConnector::from(Arc::clone(&target.tls)).connect(target.name.clone(), server).await
}

/// The protocol's `ErrorResponse` message, by which the driver reports `cause`.
fn error_response(cause: &io::Error) -> Vec<u8> {
    let cause = cause.to_string().replace('\0', " ");
    let fields = format!("SFATAL\0VFATAL\0C08001\0M{cause:.500}\0\0");
    let length = u32::try_from(fields.len() + 4).unwrap_or_default();
    [&b"E"[..], &length.to_be_bytes(), fields.as_bytes()].concat()
}
