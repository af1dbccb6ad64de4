//! Starts a server as a confined child.

#[cfg_attr(not(target_os = "linux"), path = "no_confinement.rs")]
mod confinement;
mod grants;
mod group;
mod installation;
mod pipes;
mod process;
mod scripts;

use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::{env, io, thread};

use countersign_core::limits::Limits;
use countersign_core::redact::Redactor;
use secrecy::{ExposeSecret, SecretString};
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

pub use self::confinement::can_confine;
use self::grants::Grants;
use self::group::Group;
use self::pipes::Pipes;
pub(crate) use self::process::Process;
use crate::health::Health;
use crate::{Failure, Options, Program, SetupError};

impl Program {
    /// The program's files, those that it was installed with, and the code that its command names.
    pub fn installation(&self) -> Vec<PathBuf> {
        let search_path = self.search_path();
        let find = |name: &String| installation::find(name, &self.directory, &search_path);
        let executable = self.command.first().and_then(find);
        let installed = executable.iter().flat_map(|it| installation::paths(it, &search_path));
        installed.chain(scripts::named_by(self)).collect()
    }

    fn search_path(&self) -> OsString {
        let own = self.environment.get("PATH").map(OsString::from);
        own.or_else(|| env::var_os("PATH")).unwrap_or_default()
    }
}

/// A program whose rules have been checked.
pub(crate) struct Launcher {
    program: Program,
    executable: PathBuf,
    search_path: OsString,
    /// `None` where the system cannot confine, and the operator accepts that.
    grants: Option<Grants>,
    max_bytes: usize,
    memory_bytes: u64,
}

impl Launcher {
    pub(crate) fn new(
        mut program: Program,
        options: &Options,
        limits: &Limits,
    ) -> Result<Self, SetupError> {
        if cfg!(not(unix)) {
            return Err(SetupError(
                "on this system, an MCP server must be reached over HTTP".into(),
            ));
        }
        // An empty path, the parent of a bare file name, is the current folder.
        program.directory = path::absolute(program.directory.join("."))
            .map_err(|error| SetupError(format!("the working folder cannot be found: {error}")))?;
        let mut names = program.environment.keys().chain(&program.credential_variable);
        if let Some(name) = names.find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(SetupError(format!("{name:?} cannot be the name of a variable")));
        }
        let search_path = program.search_path();
        let name =
            program.command.first().ok_or_else(|| SetupError("the command is empty".into()))?;
        let executable = installation::find(name, &program.directory, &search_path)
            .ok_or_else(|| SetupError(format!("the program `{name}` cannot be found")))?;
        let installed = installation::paths(&executable, &search_path);
        let grants = Grants::new(&program, &installed, &options.private)?;
        let grants = if can_confine() {
            Some(grants)
        } else if options.allow_unconfined {
            tracing::warn!("the MCP server is not confined: it can read all that the gateway can");
            None
        } else {
            return Err(SetupError(
                "this system cannot confine an MCP server, which takes Linux 6.2 with Landlock; \
                 reach the server over HTTP, or set `allow_unconfined` in `[application.mcp]`"
                    .into(),
            ));
        };
        let (max_bytes, memory_bytes) = (limits.reply_bytes.get(), options.memory_bytes);
        Ok(Self { program, executable, search_path, grants, max_bytes, memory_bytes })
    }

    /// Starts a child, which holds `permit` until it is gone.
    pub(crate) async fn start(
        &self,
        credential: Option<&SecretString>,
        health: &Arc<Health>,
        permit: Arc<OwnedSemaphorePermit>,
    ) -> Result<(Pipes, Process), Failure> {
        let credential = credential.map(ExposeSecret::expose_secret);
        let usable = credential.is_none_or(|credential| !credential.contains('\0'));
        let redactor = Redactor::holding(credential).ok().filter(|_| usable);
        let redactor = redactor.ok_or(Failure::UnusableCredential)?;
        let started = async {
            // Whoever started the gateway may have left it descriptors, such as that of its key.
            #[cfg(unix)]
            close_fds::set_fds_cloexec_threadsafe(3, &[]);
            let group = Group::new()?;
            let mut child = self.spawn(self.command(&group, credential), &group).await?;
            confinement::limit_memory(&child, self.memory_bytes)?;
            let pipes = Pipes::take(&mut child, self.max_bytes, health.clone())?;
            io::Result::Ok((
                pipes,
                Process::supervise(child, group, redactor, health.clone(), permit),
            ))
        };
        started.await.map_err(|error| {
            let program = self.executable.display();
            tracing::warn!(%program, %error, "the MCP server could not be started");
            Failure::NotStarted
        })
    }

    fn command(&self, group: &Group, credential: Option<&str>) -> Command {
        let Program { command: words, directory, environment, credential_variable, .. } =
            &self.program;
        let mut command = Command::new(&self.executable);
        command
            .args(words.iter().skip(1))
            .current_dir(directory)
            .env_clear()
            .env("PATH", &self.search_path)
            .env("HOME", group.home())
            .env("TMPDIR", group.home())
            .envs(environment)
            .envs(credential_variable.as_ref().zip(credential))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        group.admit(&mut command);
        command
    }

    /// Spawns from a thread of its own, which first confines itself. The child inherits that.
    async fn spawn(&self, mut command: Command, group: &Group) -> io::Result<Child> {
        let grants = self.grants.as_ref().map(|grants| grants.with_home(group.home()));
        let (grants, group, runtime) = (grants.transpose()?, group.id(), Handle::current());
        let (spawned, child) = oneshot::channel();
        thread::Builder::new().name("mcp-spawn".into()).spawn(move || {
            let _runtime = runtime.enter();
            let confined = confinement::hide_process().and_then(|()| match &grants {
                Some(grants) => confinement::confine_thread(grants, group),
                None => Ok(()),
            });
            // If nobody waits any more, the child is dropped, which kills it.
            drop(spawned.send(confined.and_then(|()| command.spawn())));
        })?;
        child.await.map_err(io::Error::other)?
    }
}
