//! What a child may reach, and the checks that this includes nothing private.

use std::path::{self, Path, PathBuf};
use std::{env, io};

use super::scripts;
use crate::{Program, SetupError};

/// What any program needs to run. `/etc` and `/usr` as a whole may hold secrets.
const SYSTEM: &str = "
    /bin /sbin /lib /lib32 /lib64 /nix/store
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/share
    /usr/local/bin /usr/local/lib /usr/local/lib64 /usr/local/libexec /usr/local/share
    /etc/ld.so.cache /etc/passwd /etc/group /etc/nsswitch.conf /etc/localtime /etc/timezone
    /etc/os-release /etc/mime.types /etc/fonts /etc/gitconfig /etc/gitattributes
    /etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates
    /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/crypto-policies
    /dev/random /dev/urandom /dev/zero
    /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu
";

/// Debian keeps parts of these runtimes in `/etc`, in folders named by version.
const RUNTIMES: [&str; 2] = ["python3", "java-"];

/// Every path is absolute, and has no link in it.
#[derive(Clone)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) struct Grants {
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    pub(super) network: bool,
}

impl Grants {
    /// The system's files, the `installed` ones and the program's rules, if all that is safe.
    pub(super) fn new(
        program: &Program,
        installed: &[PathBuf],
        private: &[PathBuf],
    ) -> Result<Self, SetupError> {
        let absolute = |paths: &[PathBuf]| {
            Vec::from_iter(paths.iter().map(|path| program.directory.join(path)))
        };
        let (named_read, named_write) = (absolute(&program.read), absolute(&program.write));
        let (mut read, mut write) = (resolve_all(&named_read)?, resolve_all(&named_write)?);
        // Otherwise a child could choose what the next one is given.
        for path in named_read.iter().chain(&named_write) {
            let leaves = |folder: &&PathBuf| {
                passes_through(path, folder) && !resolve(path).starts_with(folder)
            };
            if let Some(folder) = write.iter().find(leaves) {
                let (path, folder) = (path.display(), folder.display());
                return Err(SetupError(format!(
                    "{path} leads out of {folder}, which the MCP server may change; name its target instead"
                )));
            }
        }
        // A folder of scripts, such as the `.` of `node .`, may have the server's data inside it.
        let scripts = scripts::named_by(program);
        for path in installed.iter().chain(&scripts) {
            let overlaps = |folder: &&PathBuf| {
                passes_through(path, folder)
                    || resolve(path).starts_with(folder)
                    || (installed.contains(path) && folder.starts_with(resolve(path)))
            };
            if let Some(folder) = write.iter().find(overlaps) {
                let (path, folder) = (path.display(), folder.display());
                return Err(SetupError(format!(
                    "the MCP server could change its own program, {path}, since it may write to {folder}; install it elsewhere"
                )));
            }
        }
        read.extend(
            system().chain(installed.iter().cloned()).filter_map(|path| path.canonicalize().ok()),
        );
        write.push("/dev/null".into());
        for secret in private {
            let secret = path::absolute(secret).unwrap_or_else(|_| secret.clone());
            let resolved = resolve(&secret);
            let overlaps =
                |path: &&PathBuf| resolved.starts_with(path) || path.starts_with(&resolved);
            let reached = read.iter().chain(&write).find(overlaps);
            if let Some(path) = reached.or(write.iter().find(|path| passes_through(&secret, path)))
            {
                let (path, secret) = (path.display(), secret.display());
                return Err(SetupError(format!(
                    "the MCP server may not be given {path}, since it would reach the gateway's own {secret}; keep the two apart"
                )));
            }
        }
        // A child may keep its credential in its home, and takes its settings from there.
        let homes = resolve(&env::temp_dir());
        let shared = read.iter().chain(&write).find(|path| homes.starts_with(path));
        if let Some(path) = shared.filter(|_| program.credential_variable.is_some()) {
            let (path, homes) = (path.display(), homes.display());
            return Err(SetupError(format!(
                "the MCP server may not be given {path}, since other people's children have their homes in {homes}; name a narrower folder, or set TMPDIR"
            )));
        }
        Ok(Self { read, write, network: program.network })
    }

    pub(super) fn with_home(&self, home: &Path) -> io::Result<Self> {
        let mut grants = self.clone();
        grants.write.push(home.canonicalize()?);
        Ok(grants)
    }
}

fn system() -> impl Iterator<Item = PathBuf> {
    let runtimes = Path::new("/etc").read_dir().into_iter().flatten().flatten().filter(|entry| {
        RUNTIMES.iter().any(|name| entry.file_name().to_string_lossy().starts_with(name))
    });
    SYSTEM.split_whitespace().map(PathBuf::from).chain(runtimes.map(|entry| entry.path()))
}

fn resolve_all(paths: &[PathBuf]) -> Result<Vec<PathBuf>, SetupError> {
    let resolve = |path: &PathBuf| {
        path.canonicalize().map_err(|error| {
            SetupError(format!("the MCP server cannot be given {}: {error}", path.display()))
        })
    };
    paths.iter().map(resolve).collect()
}

/// `path` without links. Its end need not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let resolved = path
        .ancestors()
        .find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    resolved.unwrap_or_else(|| path.to_owned())
}

/// Whether a name in `path` is looked up inside `folder`, so that writing there can redirect it.
fn passes_through(path: &Path, folder: &Path) -> bool {
    let named = path.ancestors().filter(|step| step.file_name().is_some());
    named.filter_map(Path::parent).any(|parent| resolve(parent).starts_with(folder))
}
