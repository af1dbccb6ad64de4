//! Compiled policies on disk.
//!
//! An entry is native code, which Wasmtime runs without checking. The folder's permissions keep
//! others from planting one, and a checksum at its end catches damage.
//!
//! Several processes may share the folder. A running one holds a [`Lease`] on each entry that it
//! uses, and a short-lived one leaves a [`Note`] for its next run. Other entries can be pruned.

use std::fs::TryLockError;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use cap_std::fs::{Dir, File, Metadata, OpenOptions};
use countersign_core::digest::Digest;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::LoadError;
use crate::lease::{Lease, Leases};

const SUM_BYTES: usize = size_of::<u32>();
const NOTE_PREFIX: &str = "noted-";
const DRAFT_PREFIX: &str = "draft-";
/// An older note or draft is pruned, since its writer may be gone for good.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// A folder that only this user can write to.
pub(crate) struct Cache {
    folder: Dir,
    /// Whether entries are mapped, which takes a millisecond off the hook's start. A long-lived
    /// process copies them, so that nothing done to the folder later can reach its code.
    maps: bool,
    leases: Leases,
}

/// What a short-lived process last loaded under one name. A new build replaces the note.
pub(crate) struct Note<'a> {
    pub cache: &'a Cache,
    /// Identifies the process's configuration, and the policy's name in it.
    pub key: Digest,
    pub entry: &'a str,
}

impl Cache {
    /// `None` if the folder cannot be created or opened, as on a read-only disk.
    pub fn open(path: &Path, maps: bool) -> Result<Option<Self>, LoadError> {
        match open_folder(path) {
            Ok((folder, metadata)) if is_private(&metadata) => {
                Ok(Some(Self { folder, maps, leases: Leases::default() }))
            }
            Ok(_) => Err(LoadError::SharedCache { path: path.into() }),
            Err(error) => {
                tracing::warn!(path = %path.display(), %error, "compiled policies will not be cached");
                Ok(None)
            }
        }
    }

    pub fn get_or_compile(
        &self,
        engine: &Engine,
        component: Digest,
        compile: impl FnOnce() -> wasmtime::Result<Component>,
    ) -> wasmtime::Result<(Component, Option<Lease>)> {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let name = format!("{}-{:016x}", component.hex(), settings.finish());

        if let Some((cached, lease)) = self.read(engine, &name) {
            return Ok((cached, Some(lease)));
        }
        let compiled = compile()?;
        let code = compiled.serialize()?;
        let lease = self
            .write(&name, &[&code, &checksum(&name, &code[..])?])
            .and_then(|()| self.folder.open(&name))
            .map(|entry| self.leases.take(&name, entry.into_std()))
            .inspect_err(|error| tracing::warn!(%error, "a compiled policy could not be cached"));
        Ok((compiled, lease.ok()))
    }

    /// Removes the entries that have no lease and no note, unless this process's leases are as they
    /// were at the last call. A process that has already opened an entry can still read it.
    pub fn prune(&self) {
        let Some(mut used) = self.leases.if_changed() else { return };
        let names = self.names();
        for name in &names {
            let is_note = name.strip_prefix(NOTE_PREFIX).is_some_and(|key| is_hex(key, 64));
            if (is_note || is_draft(name)) && self.is_old(name) {
                self.remove(name);
            } else if is_note && let Ok(note) = self.folder.read_to_string(name) {
                used.extend(note.lines().next().map(String::from));
            }
        }
        for name in names.iter().filter(|name| is_entry(name) && !used.contains(name)) {
            self.remove_unless_leased(name);
        }
    }

    /// Removes old drafts, and the oldest entries until the rest fit in `max_bytes`.
    pub fn trim(&self, max_bytes: u64) {
        let mut entries = Vec::new();
        for name in self.names() {
            if is_draft(&name) && self.is_old(&name) {
                self.remove(&name);
            } else if is_entry(&name)
                && let Ok(about) = self.folder.metadata(&name)
            {
                entries.push((about.modified().ok().map(|it| it.into_std()), about.len(), name));
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, bytes, name) in entries.iter().rev() {
            total += bytes;
            if total > max_bytes {
                self.remove_unless_leased(name);
            }
        }
    }

    fn names(&self) -> Vec<String> {
        let files = self.folder.entries().into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().into_string().ok()).collect()
    }

    fn remove_unless_leased(&self, name: &str) {
        let Ok(entry) = self.folder.open(name).map(File::into_std) else { return };
        if !matches!(entry.try_lock(), Err(TryLockError::WouldBlock)) {
            self.remove(name);
        }
    }

    #[allow(unsafe_code, reason = "loading native code is what a cache of it is for")]
    fn read(&self, engine: &Engine, name: &str) -> Option<(Component, Lease)> {
        is_private(&self.folder.metadata(name).ok()?).then_some(())?;
        let entry = self.folder.open(name).ok()?;
        let length = length_if_sound(name, &entry)?;
        // SAFETY: only this user can have written these bytes, and the checksum shows that they
        // are what `write` was given for this component. An entry is never changed in place.
        let component = unsafe {
            // Mapping fails on a disk that is mounted `noexec`.
            let path = path_of_open(&entry).filter(|_| self.maps);
            path.and_then(|path| Component::deserialize_file(engine, path).ok())
                .or_else(|| Component::deserialize(engine, contents(&entry, length).ok()?).ok())
        };
        Some((component?, self.leases.take(name, entry.into_std())))
    }

    /// Renames a whole file into place, so that other processes never read part of one.
    fn write(&self, name: &str, parts: &[&[u8]]) -> io::Result<()> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = format!("{DRAFT_PREFIX}{}-{number}", std::process::id());

        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file =
            self.folder.open_with(&draft, options.write(true).create(true).truncate(true))?;
        let written = parts.iter().try_for_each(|part| file.write_all(part));
        written
            .and_then(|()| self.folder.rename(&draft, &self.folder, name))
            .inspect_err(|_| drop(self.folder.remove_file(&draft)))
    }

    fn is_old(&self, name: &str) -> bool {
        let written = self.folder.metadata(name).and_then(|it| it.modified());
        written.is_ok_and(|time| time.into_std().elapsed().is_ok_and(|age| age > MAX_AGE))
    }

    fn remove(&self, name: &str) {
        if let Err(error) = self.folder.remove_file(name)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(name, %error, "an unused file could not be removed from the cache");
        }
    }
}

impl Note<'_> {
    /// Whether the note on disk names this entry, and the same `accepted` settings.
    pub fn is_current(&self, accepted: Digest) -> bool {
        self.cache.folder.read_to_string(self.name()).is_ok_and(|it| it == self.text(accepted))
    }

    /// Replaces the note, and prunes the build that it named. An error is ignored: it only costs time.
    pub fn save(&self, accepted: Digest) {
        if self.cache.write(&self.name(), &[self.text(accepted).as_bytes()]).is_ok() {
            self.cache.prune();
        }
    }

    fn name(&self) -> String {
        format!("{NOTE_PREFIX}{}", self.key.hex())
    }

    fn text(&self, accepted: Digest) -> String {
        format!("{}\n{}\n", self.entry, accepted.hex())
    }
}

/// Only files with the cache's own names are ever removed.
fn is_entry(name: &str) -> bool {
    name.split_once('-').is_some_and(|(digest, engine)| is_hex(digest, 64) && is_hex(engine, 16))
}

fn is_draft(name: &str) -> bool {
    let numbers = name.strip_prefix(DRAFT_PREFIX).and_then(|rest| rest.split_once('-'));
    numbers.is_some_and(|(process, n)| process.parse::<u32>().is_ok() && n.parse::<u64>().is_ok())
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Includes the name, so that one policy's entry cannot pass for another's.
///
/// A CRC is enough: anyone who could forge an entry could also write a matching cryptographic hash.
fn checksum(name: &str, mut code: impl BufRead) -> io::Result<[u8; SUM_BYTES]> {
    let mut sum = crc32fast::Hasher::new();
    sum.update(name.as_bytes());
    while let piece @ [_, ..] = code.fill_buf()? {
        sum.update(piece);
        let length = piece.len();
        code.consume(length);
    }
    Ok(sum.finalize().to_le_bytes())
}

/// The length of the code in `entry`, if its checksum is right.
fn length_if_sound(name: &str, mut entry: &File) -> Option<u64> {
    let length = entry.metadata().ok()?.len().checked_sub(SUM_BYTES as u64)?;
    let found = checksum(name, BufReader::with_capacity(32 << 10, entry.take(length))).ok()?;
    let mut stored = [0; SUM_BYTES];
    entry.read_exact(&mut stored).ok()?;
    (stored == found).then_some(length)
}

fn contents(mut entry: &File, length: u64) -> io::Result<Vec<u8>> {
    let mut code = vec![0; usize::try_from(length).map_err(io::Error::other)?];
    entry.rewind()?;
    entry.read_exact(&mut code).map(|()| code)
}

/// A path to the very file that was checked. Its name may by now belong to another.
#[cfg(target_os = "linux")]
fn path_of_open(file: &File) -> Option<String> {
    Some(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)))
}

#[cfg(not(target_os = "linux"))]
fn path_of_open(_: &File) -> Option<String> {
    None
}

fn open_folder(path: &Path) -> io::Result<(Dir, Metadata)> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    let folder = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
    let metadata = folder.dir_metadata()?;
    Ok((folder, metadata))
}

#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    use cap_std::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// Elsewhere, the folder inherits the access list of the user's state folder.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}
