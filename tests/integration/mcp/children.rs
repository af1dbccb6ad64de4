//! What a child can reach, and that it is never left behind.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use countersign_core::limits::Limits;
use countersign_mcp_client::{
    CallError, Failure, Options, Program, Servers, SetupError, Target, can_confine,
};
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::client::{acting, options, program, write};
use super::mock::{Mock, SOURCE};
use crate::rig::eventually;

const DONE: &str = "done";
const DENIED: &str = "PermissionError";

fn set_up(program: Program, options: &Options) -> Result<Servers, SetupError> {
    Servers::new(Target::Child(program), options, &Limits::default())
}

/// Confined children. On a system that cannot confine them, it checks that they are refused.
fn confined(program: Program) -> Option<Servers> {
    let servers = set_up(program, &Options::default());
    assert_eq!(servers.is_ok(), can_confine(), "{:?}", servers.err());
    servers.ok()
}

async fn act(servers: &Servers, arguments: Value) -> Value {
    write(servers, "ada", "act", arguments).await.unwrap().structured.unwrap()
}

async fn attempt(servers: &Servers, verb: &str, target: impl serde::Serialize) -> Value {
    act(servers, json!({"to": verb, "on": target})).await["outcome"].take()
}

/// A folder with `state/key`, `docs/page` and `work`.
fn site() -> (TempDir, impl Fn(&str) -> PathBuf) {
    let site = TempDir::new().unwrap();
    let root = site.path().canonicalize().unwrap();
    let at = move |path: &str| root.join(path);
    for folder in ["state", "docs", "work"] {
        fs::create_dir(at(folder)).unwrap();
    }
    fs::write(at("state/key"), "secret").unwrap();
    fs::write(at("docs/page"), "words").unwrap();
    (site, at)
}

async fn ended(pid: &Value) {
    let is_running =
        || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z "));
    assert!(pid.is_u64());
    eventually(async || (!is_running()).then_some(())).await;
}

#[tokio::test]
async fn a_child_reaches_only_the_files_that_its_rules_name() {
    let ((_site, at), mock) = (site(), acting("old", json!({"do": "try"})));
    symlink(at("state/key"), at("work/link")).unwrap();
    let mut program = program(&mock);
    program.read = vec![at("docs"), "/proc".into()];
    program.write.push(at("work"));
    let Some(servers) = confined(program) else { return };
    let gateway = |entry: &str| PathBuf::from(format!("/proc/{}/{entry}", std::process::id()));
    for (verb, path, outcome) in [
        ("read", at("docs/page"), DONE),
        ("write", at("work/new"), DONE),
        ("write", "~/cache".into(), DONE),
        ("read", "/proc/self/environ".into(), DONE),
        ("write", at("docs/page"), DENIED),
        ("read", at("state"), DENIED),
        ("read", at("state/key"), DENIED),
        ("read", at("work/link"), DENIED),
        ("write", at("state/new"), DENIED),
        ("truncate", at("state/key"), DENIED),
        ("read", gateway("environ"), DENIED),
        ("read", gateway("mem"), DENIED),
    ] {
        assert_eq!(attempt(&servers, verb, &path).await, outcome, "{verb} {path:?}");
    }
}

#[tokio::test]
async fn a_child_has_no_network_unless_allowed_and_never_a_unix_socket_or_its_own_group() {
    let mock = acting("old", json!({"do": "try"}));
    let (tcp, path) = (TcpListener::bind("127.0.0.1:0").unwrap(), mock.folder().join("socket"));
    let (port, _unix) = (tcp.local_addr().unwrap().port(), UnixListener::bind(&path).unwrap());
    for (network, outcome) in [(false, DENIED), (true, DONE)] {
        let Some(servers) = confined(Program { network, ..program(&mock) }) else { return };
        assert_eq!(attempt(&servers, "connect", port).await, outcome);
        assert_eq!(attempt(&servers, "connect-unix", &path).await, DENIED);
        assert_eq!(attempt(&servers, "leave-group", ()).await, DENIED);
    }
}

#[tokio::test]
async fn a_child_gets_only_the_named_environment_and_a_home_that_goes_with_it() {
    let mock = acting("old", json!({"do": "environment"}));
    // With a locale, Python adds no variable of its own.
    let environment = BTreeMap::from([("LC_ALL".into(), "C".into())]);
    let servers = set_up(Program { environment, ..program(&mock) }, &options()).unwrap();
    let seen = act(&servers, json!({})).await;
    let (home, path) = (seen["HOME"].as_str().unwrap(), env::var("PATH").unwrap());
    let expected =
        json!({"HOME": home, "TMPDIR": home, "PATH": path, "LC_ALL": "C", "MOCK_TOKEN": "ada"});
    assert_eq!(seen, expected);
    assert_eq!(fs::metadata(home).unwrap().permissions().mode() & 0o777, 0o700);
    drop(servers);
    eventually(async || (!Path::new(home).exists()).then_some(())).await;
}

#[test]
fn a_rule_that_could_reach_what_is_private_is_refused() {
    let ((_site, at), mock) = (site(), Mock::new(json!({})));
    symlink(at("state"), at("alias")).unwrap();
    symlink(at("docs"), at("work/out")).unwrap();
    fs::write(at("work/server"), "").unwrap();
    let refusal = |read: &str, private: &str, command: Option<&str>| {
        let program = Program {
            command: command.map_or(mock.command(), |it| vec![it.into()]),
            directory: at(""),
            read: vec![read.into()],
            write: vec!["work".into()],
            ..Program::default()
        };
        let options = Options { private: vec![at(private)], ..options() };
        set_up(program, &options).err().map(|error| error.to_string())
    };
    assert_eq!(refusal("docs", "state", None), None);
    assert_eq!(refusal("work/../docs", "state", None), None);
    for (read, private, command, words) in [
        (".", "state", None, "the gateway's own"),
        ("/", "state", None, "the gateway's own"),
        ("state/key", "state", None, "the gateway's own"),
        ("alias", "state", None, "the gateway's own"),
        ("state", "alias/key", None, "the gateway's own"),
        ("docs", "docs/not/yet", None, "the gateway's own"),
        ("state", "work/out/page", None, "the gateway's own"),
        ("work/out", "state", None, "leads out of"),
        ("missing", "state", None, "cannot be given"),
        ("docs", "state", Some("work/server"), "could change its own program"),
        ("docs", "state", Some("no-such-server"), "`no-such-server` cannot be found"),
    ] {
        let refusal = refusal(read, private, command).unwrap_or_default();
        assert!(refusal.contains(words), "{read}, {private}: {refusal}");
    }
}

#[test]
fn a_child_is_given_neither_the_homes_of_others_nor_a_part_of_its_installation() {
    let ((_site, at), mock) = (site(), Mock::new(json!({})));
    fs::create_dir_all(at("node_modules/server/lib")).unwrap();
    fs::write(at("node_modules/server/main"), "").unwrap();
    let installed = Program {
        command: vec![at("node_modules/server/main").display().to_string()],
        write: vec![at("node_modules/server/lib")],
        ..Program::default()
    };
    for (program, words) in [
        (Program { read: vec![env::temp_dir()], ..program(&mock) }, "their homes"),
        (installed, "could change its own program"),
    ] {
        let refusal = set_up(program, &options()).err().unwrap().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_child_may_write_its_data_and_none_of_the_code_that_its_command_names() {
    let (_site, at) = site();
    for file in ["node", "python3.13", "run", "work/main.js", "work/main", "work/notes.db"] {
        fs::write(at(file), "").unwrap();
    }
    fs::write(at("work/tool"), "#!/bin/sh").unwrap();
    symlink(at("work/main.js"), at("docs/link.js")).unwrap();
    for (command, variable, is_refused) in [
        ("./run work/main.js", "DATA", true),
        ("./run --require=work/main.js", "DATA", true),
        ("./run docs/link.js", "DATA", true),
        ("./run work/tool", "DATA", true),
        ("./node --no-warnings work", "DATA", true),
        ("./run python3.13 -u work/main", "DATA", true),
        ("./run", "PYTHONPATH", true),
        ("./run work work/main --db=work/notes.db", "DATA", false),
        ("./node . work", "DATA", false),
        ("./python3.13 -m server work/notes.db", "DATA", false),
    ] {
        let program = Program {
            command: command.split(' ').map(Into::into).collect(),
            directory: at(""),
            environment: BTreeMap::from([(variable.into(), "docs:work".into())]),
            write: vec!["work".into()],
            ..Program::default()
        };
        let refusal = set_up(program, &options()).err().map(|error| error.to_string());
        let is_about_code = refusal.map(|it| it.contains("could change its own program"));
        assert_eq!(is_about_code, is_refused.then_some(true), "{command}, {variable}");
    }
}

#[tokio::test]
async fn a_child_can_set_a_files_mode_but_no_set_id_bit() {
    let mock = acting("old", json!({"do": "try"}));
    let Some(servers) = confined(program(&mock)) else { return };
    let file = mock.folder().join("file");
    fs::write(&file, "").unwrap();
    for verb in ["chmod", "fchmod"] {
        for (mode, outcome) in [(0o750, DONE), (0o4755, DENIED), (0o2755, DENIED)] {
            assert_eq!(attempt(&servers, verb, (&file, mode)).await, outcome, "{verb} {mode:o}");
        }
    }
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o7777, 0o750);
}

#[tokio::test]
async fn a_childs_memory_is_bounded_and_the_kernel_would_kill_it_first() {
    let mock = acting("old", json!({"do": "try"}));
    let servers =
        set_up(program(&mock), &Options { memory_bytes: 256 << 20, ..options() }).unwrap();
    assert_eq!(attempt(&servers, "allocate", 32 << 20).await, DONE);
    assert_eq!(attempt(&servers, "allocate", 256 << 20).await, "OSError");
    let score = fs::read_to_string(format!("/proc/{}/oom_score_adj", mock.calls()[0]["pid"]));
    assert_eq!(score.unwrap().trim(), "1000");
}

#[tokio::test]
async fn a_child_has_neither_the_gateways_descriptors_nor_its_limits() {
    let ((_site, at), mock) = (site(), acting("old", json!({"do": "try"})));
    let key = fcntl_dupfd_cloexec(fs::File::open(at("state/key")).unwrap(), 100).unwrap();
    fcntl_setfd(&key, FdFlags::empty()).unwrap();
    let servers = set_up(program(&mock), &options()).unwrap();
    assert_eq!(attempt(&servers, "use-descriptor", key.as_raw_fd()).await, "OSError");
    assert_eq!(attempt(&servers, "read-limits", 0).await, DONE);
    if can_confine() {
        assert_eq!(attempt(&servers, "read-limits", std::process::id()).await, DENIED);
    }
}

#[tokio::test]
async fn a_rule_that_has_become_a_link_starts_no_child() {
    let ((_site, at), mock) = (site(), acting("old", json!({"do": "try"})));
    let Some(servers) = confined(Program { read: vec![at("work")], ..program(&mock) }) else {
        return;
    };
    fs::remove_dir(at("work")).unwrap();
    symlink(at("state"), at("work")).unwrap();
    let outcome = write(&servers, "ada", "echo", json!({})).await;
    assert!(matches!(outcome, Err(CallError::NotSent(Failure::NotStarted))), "{outcome:?}");
}

#[tokio::test]
async fn a_script_may_read_its_installation_and_nothing_beside_it() {
    let ((_site, at), mock) = (site(), acting("old", json!({"do": "try"})));
    for folder in ["bin", "lib", "ssl"] {
        fs::create_dir(at(folder)).unwrap();
    }
    for file in ["ssl/openssl.cnf", "ssl/key.pem"] {
        fs::write(at(file), "").unwrap();
    }
    fs::write(at("lib/mock.py"), SOURCE).unwrap();
    let script =
        format!("#!{} -IS\nexec(open({:?}).read())\n", mock.command()[0], at("lib/mock.py"));
    fs::write(at("draft"), script).unwrap();
    // Another process writes it, since a file that a forked test still has open cannot be run.
    assert!(
        Command::new("install").args([at("draft"), at("bin/server")]).status().unwrap().success()
    );
    let command = vec!["server".into(), mock.folder().display().to_string()];
    let environment = BTreeMap::from([("PATH".into(), at("bin").display().to_string())]);
    let Some(servers) = confined(Program { command, environment, ..program(&mock) }) else {
        return;
    };
    assert_eq!(attempt(&servers, "read", at("docs/page")).await, DENIED);
    assert_eq!(attempt(&servers, "read", at("ssl/key.pem")).await, DENIED);
    assert_ne!(attempt(&servers, "read", at("ssl/openssl.cnf")).await, DENIED);
}

#[tokio::test]
async fn without_landlock_a_child_needs_the_operators_word() {
    let mock = acting("old", json!({"do": "try"}));
    let without_landlock = || {
        let calls = BTreeMap::from([(libc::SYS_landlock_create_ruleset, vec![])]);
        let (missing, arch) =
            (SeccompAction::Errno(libc::ENOSYS as u32), env::consts::ARCH.try_into().unwrap());
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, missing, arch).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        [Options::default(), options()].map(|options| set_up(program(&mock), &options))
    };
    let [refused, allowed] = thread::scope(|scope| scope.spawn(without_landlock).join().unwrap());
    assert!(refused.err().unwrap().to_string().contains("`allow_unconfined`"));
    let (_site, at) = site();
    assert_eq!(attempt(&allowed.unwrap(), "read", at("docs/page")).await, DONE);
}

#[tokio::test]
async fn an_idle_child_is_stopped_with_its_descendants_though_it_ignores_the_end_of_input() {
    let mock = acting("old", json!({"do": "detach"}));
    mock.set("stubborn", json!(true));
    let options = Options { idle_time: Duration::from_millis(20), ..options() };
    let servers = set_up(program(&mock), &options).unwrap();
    ended(&act(&servers, json!({})).await["pid"]).await;
    ended(&mock.calls()[0]["pid"]).await;
    mock.set("stubborn", json!(false));
    write(&servers, "ada", "echo", json!({})).await.unwrap();
}

/// It runs itself a second time, as the gateway.
#[tokio::test]
async fn no_child_outlives_a_gateway_that_is_killed() {
    const REPORT: &str = "COUNTERSIGN_TEST_CHILDREN";
    if let Some(report) = env::var_os(REPORT) {
        let mock = acting("old", json!({"do": "detach"}));
        mock.set("stubborn", json!(true));
        let servers = set_up(program(&mock), &options()).unwrap();
        let descendant = act(&servers, json!({})).await;
        fs::write(report, json!([descendant["pid"], mock.calls()[0]["pid"]]).to_string()).unwrap();
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let folder = TempDir::new().unwrap();
    let report = folder.path().join("report");
    let mut gateway = Command::new(env::current_exe().unwrap());
    gateway.arg("no_child_outlives_a_gateway_that_is_killed");
    gateway.env(REPORT, &report).env("TMPDIR", folder.path());
    let mut gateway = gateway.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let pids: [Value; 2] =
        eventually(async || serde_json::from_slice(&fs::read(&report).ok()?).ok()).await;
    assert!(pids.iter().all(|pid| Path::new(&format!("/proc/{pid}")).exists()));
    gateway.kill().unwrap();
    gateway.wait().unwrap();
    for pid in &pids {
        ended(pid).await;
    }
}
