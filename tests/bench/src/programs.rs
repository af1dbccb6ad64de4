//! Other programs: where they are, and running them as servers.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, bail, ensure};

const TIME_TO_START: Duration = Duration::from_secs(60);

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The program or folder that an environment variable names.
pub fn named_by(variable: &str) -> anyhow::Result<PathBuf> {
    let path = env::var_os(variable);
    let path = path.with_context(|| format!("{variable} is not set; tests/bench/run sets it"))?;
    Ok(std::path::absolute(path)?)
}

pub fn countersign() -> anyhow::Result<PathBuf> {
    named_by("COUNTERSIGN_BINARY")
}

/// Runs `command` to its end, and gives what it printed.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let [said, complaint] = [output.stdout, output.stderr].map(String::from_utf8);
    ensure!(output.status.success(), "{command:?} failed: {}{}", said?, complaint?);
    Ok(said?)
}

pub fn free_port() -> anyhow::Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// A server on loopback, which is stopped when this is dropped.
pub struct Server {
    child: Child,
    pub port: u16,
}

impl Server {
    /// Starts `command`, and waits until something listens on `port`.
    pub fn start(command: &mut Command, port: u16) -> anyhow::Result<Self> {
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
        let child = child.with_context(|| format!("cannot start {command:?}"))?;
        let mut server = Self { child, port };
        server.wait_for(|| Ok(TcpStream::connect(("127.0.0.1", port))?))?;
        Ok(server)
    }

    /// Tries `probe` until it succeeds.
    pub fn wait_for<T>(&mut self, probe: impl Fn() -> anyhow::Result<T>) -> anyhow::Result<T> {
        let start = Instant::now();
        loop {
            match (probe(), self.child.try_wait()?) {
                (Ok(found), _) => return Ok(found),
                (Err(_), Some(status)) => bail!("a server ended with {status}"),
                (Err(error), None) if start.elapsed() > TIME_TO_START => return Err(error),
                (Err(_), None) => thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The proportional set size of the server and its children, in bytes. Linux only.
    pub fn memory(&self) -> anyhow::Result<usize> {
        let field = |process: &Path, file: &str, name: &str| -> Option<usize> {
            let text = fs::read_to_string(process.join(file)).ok()?;
            let line = text.lines().find_map(|line| line.strip_prefix(name))?;
            line.split_whitespace().next()?.parse().ok()
        };
        let id = Some(self.child.id() as usize);
        let family = fs::read_dir("/proc")?.flatten().map(|entry| entry.path()).filter(|process| {
            field(process, "status", "Pid:") == id || field(process, "status", "PPid:") == id
        });
        let kibibytes: usize = family.filter_map(|it| field(&it, "smaps_rollup", "Pss:")).sum();
        ensure!(kibibytes > 0, "/proc does not tell the server's memory");
        Ok(kibibytes << 10)
    }
}

impl Drop for Server {
    /// Asks it to stop, so that it stops its workers too.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status();
            let _ = self.child.wait();
        }
    }
}
