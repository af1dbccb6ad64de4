//! Confinement on Linux: Landlock for files and signals, and seccomp for what it leaves open.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::error::Error;
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::Errno;
use rustix::process::{
    DumpableBehavior, Pid, Resource, Rlimit, getrlimit, prlimit, set_dumpable_behavior,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};
use tokio::process::Child;

use super::grants::Grants;

/// Before this version, Landlock lets any file be truncated.
const REQUIRED: ABI = ABI::V3;
const WANTED: ABI = ABI::V6;

/// On x86-64, a system call has a second number with this bit set.
const X32: i64 = 0x4000_0000;

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

/// The same on every architecture. `libc` lacks it for some.
const SYS_FCHMODAT2: libc::c_long = 452;

/// The score that makes a process the kernel's first choice when memory runs out.
const KILL_FIRST: &str = "1000";

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Whether this system can confine a child.
pub fn can_confine() -> bool {
    ruleset().is_ok() && TargetArch::try_from(ARCH).is_ok()
}

/// Closes the gateway's memory, environment and descriptors to other processes of its user.
///
/// Landlock alone would not: for a moment, the child shares its rules with a thread of the gateway.
pub(super) fn hide_process() -> io::Result<()> {
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Bounds the private memory of `child`, and of each process that it starts from now on.
///
/// Limits belong to a whole process, so they cannot be set beforehand on the thread that spawns it.
pub(super) fn limit_memory(child: &Child, bytes: u64) -> io::Result<()> {
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let pid = pid.ok_or(io::ErrorKind::NotFound)?;
    let most = Some(getrlimit(Resource::Data).current.map_or(bytes, |own| own.min(bytes)));
    prlimit(Some(pid), Resource::Data, Rlimit { current: most, maximum: most })?;
    // A container may have no `/proc` that can be written.
    let _ = fs::write(format!("/proc/{}/oom_score_adj", pid.as_raw_nonzero()), KILL_FIRST);
    Ok(())
}

/// Confines this thread for good, and all that it spawns, to `grants` and the process `group`.
pub(super) fn confine_thread(grants: &Grants, group: i32) -> io::Result<()> {
    let confined = restrict_files(grants)
        .and_then(|()| drop_capabilities())
        .and_then(|()| restrict_calls(grants.network))
        .and_then(|()| refuse_set_id_modes())
        .and_then(|()| stay_in(group));
    confined.map_err(io::Error::other)
}

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(REQUIRED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WANTED))?
        .scope(Scope::from_all(WANTED))?
        .create()
}

fn restrict_files(grants: &Grants) -> Outcome {
    let mut ruleset = ruleset()?;
    let read = grants.read.iter().map(|path| (path, AccessFs::from_read(WANTED)));
    let write = grants.write.iter().map(|path| (path, AccessFs::from_all(WANTED)));
    for (path, mut access) in read.chain(write) {
        // The path had no link when it was checked. An earlier child may have put one there.
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file =
            match openat2(CWD, path.as_path(), flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
                Ok(file) => file,
                Err(Errno::NOENT) => continue,
                Err(Errno::LOOP) => {
                    return Err(format!("{} has become a link", path.display()).into());
                }
                Err(error) => return Err(format!("{}: {error}", path.display()).into()),
            };
        if FileType::from_raw_mode(fstat(&file)?.st_mode) != FileType::Directory {
            access &= AccessFs::from_file(WANTED);
        }
        ruleset = ruleset.add_rule(PathBeneath::new(file, access))?;
    }
    // This also sets `no_new_privs`, so no program that the child runs regains a capability.
    ruleset.restrict_self()?;
    Ok(())
}

fn drop_capabilities() -> Outcome {
    let none = CapabilitySet::empty();
    Ok(set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?)
}

/// Refuses Unix sockets, through which a service such as Docker or systemd would act for the
/// child, and the kernel's keyrings. An `io_uring` could open a socket unseen, and another
/// process's limits could be set so as to kill it.
fn restrict_calls(network: bool) -> Outcome {
    let families = [libc::AF_NETLINK, libc::AF_INET, libc::AF_INET6];
    let allowed = families.into_iter().take(if network { 3 } else { 1 });
    let other_family = allowed.map(|family| argument(0, Ne, family)).collect::<Outcome<_>>()?;
    // One of a pair of datagram sockets can still send to any address.
    let of_type = |kind| -> Outcome<_> {
        Ok(SeccompRule::new(vec![argument(1, MaskedEq(SOCKET_TYPE), kind)?])?)
    };
    let calls = vec![
        (libc::SYS_socket, vec![SeccompRule::new(other_family)?]),
        (libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]),
        (libc::SYS_io_uring_setup, vec![]),
        (libc::SYS_prlimit64, vec![SeccompRule::new(vec![argument(0, Ne, 0)?])?]),
        (libc::SYS_add_key, vec![]),
        (libc::SYS_keyctl, vec![]),
        (libc::SYS_request_key, vec![]),
    ];
    answer(calls, libc::EACCES)
}

/// Keeps a child from making a program run as the gateway's user for whoever starts it.
///
/// Landlock does not cover modes, and seccomp sees no paths, so other modes must stay open: git and
/// most servers that replace a file set one.
fn refuse_set_id_modes() -> Outcome {
    let with_mode_at = |index| -> Outcome<Vec<_>> {
        let has = |bit: u16| -> Outcome<_> {
            Ok(SeccompRule::new(vec![argument(index, MaskedEq(bit.into()), bit.into())?])?)
        };
        Ok(vec![has(0o4000)?, has(0o2000)?])
    };
    let calls = vec![
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_chmod, with_mode_at(1)?),
        (libc::SYS_fchmod, with_mode_at(1)?),
        (libc::SYS_fchmodat, with_mode_at(2)?),
        (SYS_FCHMODAT2, with_mode_at(2)?),
    ];
    answer(calls, libc::EPERM)
}

/// Makes leaving the group do nothing. It seems to succeed, so a program that detaches still runs.
fn stay_in(group: i32) -> Outcome {
    let other_group = SeccompRule::new(vec![argument(1, Ne, group)?])?;
    answer(vec![(libc::SYS_setsid, vec![]), (libc::SYS_setpgid, vec![other_group])], 0)
}

fn argument(index: u8, comparison: SeccompCmpOp, value: i32) -> Outcome<SeccompCondition> {
    Ok(SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value.try_into()?)?)
}

/// Answers each of `calls` with `errno`, if it matches one of its rules or has none.
fn answer(calls: Vec<(libc::c_long, Vec<SeccompRule>)>, errno: i32) -> Outcome {
    let mut rules = BTreeMap::new();
    for (number, when) in calls {
        #[allow(clippy::useless_conversion, reason = "a `c_long` has 32 bits on some systems")]
        let number = i64::from(number);
        rules.extend([(number, when.clone()), (number | X32, when)]);
    }
    let answer = SeccompAction::Errno(errno.try_into()?);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, answer, ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
