#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use countersign_core::digest::Digest;
use rstest::rstest;

use super::*;
use crate::guests;

fn open(cache: &Path) -> Result<Sandbox, LoadError> {
    Sandbox::new(SandboxOptions { cache: Some(cache.into()) })
}

fn long_lived(cache: &Path) -> Sandbox {
    Sandbox::long_lived(SandboxOptions { cache: Some(cache.into()) }).unwrap()
}

fn short_lived(cache: &Path, owner: &str) -> Sandbox {
    Sandbox::short_lived(SandboxOptions { cache: Some(cache.into()) }, Digest::of(owner)).unwrap()
}

/// One of many builds of a policy that refuses every call.
fn build(number: usize) -> PolicySource {
    source("guest", guests::refusing_call_check(&format!("Build {number}.")))
}

/// Which of the first ten builds have native code in the cache.
fn builds_in(cache: &Path) -> Vec<usize> {
    let names = format!("{:?}", entries(cache));
    (0..10).filter(|it| names.contains(&*Digest::of(&build(*it).component).hex())).collect()
}

/// Loads a policy that refuses every call, as a new process would, and checks that it does.
fn start(cache: &Path, limits: Value) {
    let limits = serde_json::from_value(limits).unwrap();
    let source = PolicySource { limits, ..source("guest", guests::refusing_call_check("No.")) };
    let policies = PolicySet::new(vec![open(cache).unwrap().load(source).unwrap()]);
    assert!(matches!(check(&policies).answer, Ok(Verdict::Refuse(..))));
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    cache.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Changes whenever an entry is written, since that is done by a rename.
fn inode(entry: &Path) -> u64 {
    entry.metadata().unwrap().ino()
}

#[test]
fn a_compiled_policy_is_kept_for_its_owner_alone_and_used_again() {
    let state = tempfile::tempdir().unwrap();
    let cache = state.path().join("cache");
    start(&cache, json!({}));
    let [entry] = &entries(&cache)[..] else { panic!("one entry") };
    assert_eq!([&cache, entry].map(|path| path.metadata().unwrap().mode() & 0o777), [0o700, 0o600]);

    let written = inode(entry);
    start(&cache, json!({}));
    assert_eq!(inode(entry), written);

    start(&cache, json!({"memory_bytes": 32 << 20}));
    assert_eq!(entries(&cache).len(), 2, "code for another size of memory is another entry");
}

#[test]
fn a_sandbox_and_its_clones_compile_a_component_once() {
    let cache = tempfile::tempdir().unwrap();
    let sandbox = open(cache.path()).unwrap();
    sandbox.load(source("first", guests::allow_everything())).unwrap();
    fs::remove_file(&entries(cache.path())[0]).unwrap();
    sandbox.clone().load(source("second", guests::allow_everything())).unwrap();
    assert!(entries(cache.path()).is_empty(), "a second compilation would have been cached");
}

#[rstest]
#[case::emptied(|bytes: &mut Vec<u8>| bytes.clear())]
#[case::cut(|bytes: &mut Vec<u8>| bytes.truncate(bytes.len() / 2))]
#[case::one_bit(|bytes: &mut Vec<u8>| bytes[5000] ^= 1)]
fn a_damaged_entry_is_compiled_again(#[case] damage: fn(&mut Vec<u8>)) {
    let cache = tempfile::tempdir().unwrap();
    start(cache.path(), json!({}));
    let entry = &entries(cache.path())[0];
    let sound = fs::read(entry).unwrap();
    let mut damaged = sound.clone();
    damage(&mut damaged);
    fs::write(entry, damaged).unwrap();

    start(cache.path(), json!({}));
    assert!(fs::read(entry).unwrap() == sound);
}

#[rstest]
#[case::sound(|_: &mut Vec<u8>| (), true)]
#[case::emptied(|bytes: &mut Vec<u8>| bytes.clear(), false)]
#[case::lengthened(|bytes: &mut Vec<u8>| bytes.push(0), false)]
#[case::one_bit(|bytes: &mut Vec<u8>| bytes[5000] ^= 1, false)]
fn a_short_lived_process_uses_only_a_sound_entry(
    #[case] damage: fn(&mut Vec<u8>),
    #[case] is_used: bool,
) {
    let cache = tempfile::tempdir().unwrap();
    start(cache.path(), json!({}));
    let entry = &entries(cache.path())[0];
    let mut bytes = fs::read(entry).unwrap();
    damage(&mut bytes);
    fs::write(entry, bytes).unwrap();
    let before = inode(entry);

    let policy =
        short_lived(cache.path(), "hook").load(source("guest", guests::refusing_call_check("No.")));

    let policies = PolicySet::new(vec![policy.unwrap()]);
    assert!(matches!(check(&policies).answer, Ok(Verdict::Refuse(..))));
    assert_eq!(inode(entry) == before, is_used);
    let mapped = fs::read_to_string("/proc/self/maps");
    assert!(mapped.iter().all(|it| it.contains(entry.to_str().unwrap()) == is_used));
}

#[test]
fn one_policys_entry_cannot_pass_for_anothers() {
    let (cache, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    start(cache.path(), json!({}));
    open(other.path()).unwrap().load(source("open", guests::allow_everything())).unwrap();
    fs::copy(&entries(other.path())[0], &entries(cache.path())[0]).unwrap();
    start(cache.path(), json!({}));
}

#[test]
fn a_cache_that_others_can_write_to_is_refused() {
    let cache = tempfile::tempdir().unwrap();
    fs::set_permissions(cache.path(), fs::Permissions::from_mode(0o770)).unwrap();
    assert!(matches!(open(cache.path()), Err(LoadError::SharedCache { .. })));
}

#[test]
fn a_cache_that_cannot_be_made_costs_only_time() {
    let file = tempfile::NamedTempFile::new().unwrap();
    start(&file.path().join("cache"), json!({}));
}

#[test]
fn a_build_leaves_memory_and_the_cache_with_its_last_policy() {
    let cache = tempfile::tempdir().unwrap();
    let sandbox = long_lived(cache.path());
    let held_by_a_call = PolicySet::new(vec![sandbox.load(build(0)).unwrap()]);
    let mut in_force = sandbox.load(build(0)).unwrap();
    assert_eq!(sandbox.components(), 1);

    for number in 1..=8 {
        // Each size of memory has a pool of its own.
        let limits =
            serde_json::from_value(json!({"memory_bytes": 16 << (20 + number % 3)})).unwrap();
        in_force = sandbox.load(PolicySource { limits, ..build(number) }).unwrap();
        sandbox.prune_cache();
        assert_eq!((sandbox.components(), builds_in(cache.path())), (2, vec![0, number]));
    }
    assert!(matches!(check(&held_by_a_call).answer, Ok(Verdict::Refuse(..))));

    drop(held_by_a_call);
    sandbox.prune_cache();
    assert_eq!((sandbox.components(), entries(cache.path()).len()), (1, 1));
    drop((in_force, sandbox));
    assert_eq!(builds_in(cache.path()), [8], "the next start uses it");
}

#[test]
fn pruning_spares_what_others_use_and_files_that_are_not_the_caches() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, gateway) = (folder.path(), long_lived(folder.path()));
    let prune = || {
        let _in_force = gateway.load(build(0)).unwrap();
        gateway.prune_cache();
        builds_in(cache)
    };
    let replica = long_lived(cache).load(build(1)).unwrap();
    let command = open(cache).unwrap();
    command.load(build(2)).unwrap();
    short_lived(cache, "hook").load(build(3)).unwrap();
    let others = ["draft-1-1", "draft-of-a-letter", "noted-by-ann"].map(|name| cache.join(name));
    others.iter().for_each(|path| fs::write(path, "").unwrap());
    assert_eq!(prune(), [0, 1, 2, 3]);

    drop((replica, command));
    assert_eq!(prune(), [0, 3]);
    assert!(others.iter().all(|path| path.exists()));

    let long_ago = SystemTime::now() - Duration::from_secs(31 * 24 * 60 * 60);
    for path in entries(cache) {
        fs::File::open(path).unwrap().set_modified(long_ago).unwrap();
    }
    assert_eq!(prune(), [0]);
    assert_eq!(others.map(|path| path.exists()), [false, true, true]);
    assert_eq!(entries(cache).len(), 3);
}

#[test]
fn a_commands_cache_is_never_pruned() {
    let cache = tempfile::tempdir().unwrap();
    for number in 0..2 {
        let sandbox = open(cache.path()).unwrap();
        sandbox.load(build(number)).unwrap();
        sandbox.prune_cache();
    }
    assert_eq!(builds_in(cache.path()), [0, 1]);
}

#[test]
fn an_entry_that_another_process_rewrote_stays_while_it_is_in_use() {
    let cache = tempfile::tempdir().unwrap();
    let sandbox = long_lived(cache.path());
    let _in_force = sandbox.load(build(0)).unwrap();
    fs::remove_file(&entries(cache.path())[0]).unwrap();
    open(cache.path()).unwrap().load(build(0)).unwrap();
    sandbox.prune_cache();
    assert_eq!(builds_in(cache.path()), [0]);
}

#[test]
fn a_short_lived_process_keeps_one_build_for_each_owner_and_name() {
    let cache = tempfile::tempdir().unwrap();
    let run = |owner, source| drop(short_lived(cache.path(), owner).load(source).unwrap());
    run("theirs", build(0));
    run("ours", PolicySource { name: "other".into(), ..build(1) });
    (2..10).for_each(|number| run("ours", build(number)));
    assert_eq!(builds_in(cache.path()), [0, 1, 9]);
    assert_eq!(entries(cache.path()).len(), 6, "three entries, and a note for each");
}

#[test]
fn trimming_keeps_the_newest_builds_that_fit_and_those_in_use() {
    let state = tempfile::tempdir().unwrap();
    let cache = state.path().join("cache");
    let running = open(&cache).unwrap();
    running.load(build(0)).unwrap();
    for number in 1..4 {
        for entry in entries(&cache) {
            let earlier = entry.metadata().unwrap().modified().unwrap() - Duration::from_secs(60);
            fs::File::open(entry).unwrap().set_modified(earlier).unwrap();
        }
        open(&cache).unwrap().load(build(number)).unwrap();
    }
    let largest = entries(&cache).iter().map(|it| it.metadata().unwrap().len()).max().unwrap();
    open(&cache).unwrap().trim_cache(2 * largest);
    assert_eq!(builds_in(&cache), [0, 2, 3]);
}
