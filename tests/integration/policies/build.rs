//! `countersign policy build`, on a copy of a policy and the SDK in a folder of their own.

use std::process::Command;

use countersign_core::policy::Verdict;
use countersign_sandbox::PolicySet;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::sandbox;

struct Copy(TempDir);

impl Copy {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("my policies").tempdir().unwrap();
        for path in ["Cargo.toml", "Cargo.lock", "wit", "guest-sdk", REFUNDS] {
            copy(&in_repository(path), &folder.path().join(path));
        }
        let copy = Self(folder);
        copy.edit("Cargo.toml", |text| {
            let mut manifest: toml::Table = text.parse().unwrap();
            manifest["workspace"]["members"] = vec![REFUNDS].into();
            manifest.to_string()
        });
        copy
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn edit(&self, path: &str, change: impl FnOnce(String) -> String) {
        fs::write(self.path(path), change(fs::read_to_string(self.path(path)).unwrap())).unwrap();
    }

    fn edit_policy(&self, from: &str, to: &str) {
        self.edit(&format!("{REFUNDS}/src/lib.rs"), |source| source.replace(from, to));
    }

    fn component(&self) -> Vec<u8> {
        fs::read(self.path(REFUNDS).join("policy.wasm")).unwrap()
    }

    fn build(&self, flags: &[&str]) -> (i32, String, String) {
        let _turn = turn_to_build();
        outcome(policy_build(&self.path(REFUNDS)).args(flags))
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    match from.read_dir() {
        Ok(entries) => {
            entries.flatten().for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())))
        }
        Err(_) => drop(fs::copy(from, to).unwrap()),
    }
}

pub(crate) fn policy_build(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_countersign"));
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    command.args(["policy", "build"]).arg(folder).env("CARGO_TARGET_DIR", target);
    command
}

pub(crate) fn outcome(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_policy_builds_to_the_same_bytes_in_any_folder_and_check_holds_it_to_them() {
    let copy = Copy::new();
    let check = || {
        let (exit, report, errors) = copy.build(&["--check", "--json"]);
        let report: Value = serde_json::from_str(&report).expect(&errors);
        (exit, report["previous"].as_str().unwrap().to_owned())
    };

    fs::remove_file(copy.path(REFUNDS).join("policy.wasm")).unwrap();
    assert_eq!(check(), (1, "missing".into()));
    assert_eq!(copy.build(&[]).0, 0);
    let built = copy.component();
    assert!(built == fresh(REFUNDS), "the folder left its mark on the component");
    assert_eq!(check(), (0, "identical".into()));

    // An empty custom section: the recorded digest is still right, and the bytes are not.
    fs::write(copy.path(REFUNDS).join("policy.wasm"), [&built[..], &[0, 1, 0]].concat()).unwrap();
    assert_eq!(check(), (1, "different".into()));

    copy.edit_policy("50_000", "5_000_000");
    assert_eq!(check(), (1, "stale".into()));
    assert!(copy.component().starts_with(&built), "--check wrote to the component");
}

#[test]
fn each_look_up_gets_its_own_answer() {
    const SOURCE: &str = r#"
        use countersign_sdk::{Call, CallCheck, Policy, Refusal, Rule, Subject, hook, settings};
        const TELL: Rule = Rule::new("tell", "It tells what it looked up.");
        #[derive(Default)]
        struct Teller;
        impl Policy for Teller {
            const NAME: &str = "teller";
            const VERSION: &str = "1";
            const RULES: &[Rule] = &[TELL];
            const SETTINGS_SCHEMA: &str = "{\"properties\": {\"a\": {}, \"list\": {}}}";
        }
        impl CallCheck for Teller {
            fn check(&self, subject: &Subject, _: &Call) -> Result<(), Refusal> {
                let own = subject.attribute("a");
                let commands = hook::parse("a | b; c").commands.len();
                let told = ["a", "b", "c"].map(|it| {
                    let listed = settings().get("list").contains(it);
                    (subject.has_role(it), subject.has_permission(it), listed)
                });
                let texts = (own, commands, settings().get("a").text());
                Err(TELL.refuse(format!("{told:?} {texts:?}")))
            }
        }
        countersign_sdk::export!(Teller: CallCheck);"#;
    let copy = Copy::new();
    copy.edit(&format!("{REFUNDS}/src/lib.rs"), |_| SOURCE.into());
    let (exit, _, errors) = copy.build(&[]);
    assert_eq!(exit, 0, "{errors}");

    let mut source = sandbox::source("teller", copy.component().into());
    source.settings = json!({"list": ["c"], "a": "set"});
    let policies = PolicySet::new(vec![sandbox::SANDBOX.load(source).unwrap()]);
    let facts = json!({"roles": ["a"], "permissions": ["b"], "attributes": {"a": "own"}});
    let verdict = policies.call_check(&sandbox::subject(facts), &sandbox::call(json!({})));
    let told = [(true, false, false), (false, true, false), (false, false, true)];
    let Ok(Verdict::Refuse(_, message)) = verdict.answer else { panic!("{:?}", verdict.answer) };
    assert_eq!(message, format!(r#"{told:?} (Some("own"), 3, Some("set"))"#).as_str().into());
}

#[rstest]
#[case::its_source("examples/refund-policy/src/lib.rs")]
#[case::its_manifest("examples/refund-policy/Cargo.toml")]
#[case::the_sdk("guest-sdk/src/decimal.rs")]
#[case::the_contract("wit/policy.wit")]
fn a_change_makes_a_component_stale_but_line_endings_do_not(#[case] file: &str) {
    let copy = Copy::new();
    let current = || {
        PolicyProject::open(copy.path(REFUNDS)).unwrap().is_source_of(&copy.component()).unwrap()
    };
    copy.edit(file, |text| text.replace("\r\n", "\n").replace('\n', "\r\n"));
    assert!(current());
    copy.edit(file, |text| text + "\n");
    assert!(!current());
}

#[rstest]
fn a_stack_that_cannot_be_had_is_refused(#[values("3", "8193", "-8", "8.5", "'8'")] size: &str) {
    let copy = Copy::new();
    let table = format!("\n[package.metadata.countersign]\nstack_kib = {size}\n");
    copy.edit(&format!("{REFUNDS}/Cargo.toml"), |manifest| manifest + &table);
    let (exit, _, errors) = outcome(&mut policy_build(&copy.path(REFUNDS)));
    assert!(exit == 2 && errors.contains("`stack_kib` in"), "{errors}");
    assert!(copy.component() == committed(REFUNDS));
}

#[test]
fn a_failed_build_says_why_and_keeps_the_last_component() {
    let copy = Copy::new();
    copy.edit_policy("countersign_sdk::export!(Refunds: CallCheck);", "");
    let (exit, _, errors) = copy.build(&[]);
    assert!(
        exit == 2 && errors.contains("a policy ends with `countersign_sdk::export!`"),
        "{errors}"
    );

    copy.edit_policy("amount > left", "amount > lfet");
    let (exit, _, errors) = copy.build(&[]);
    assert!(exit == 2 && errors.contains("cannot find value `lfet`"), "{errors}");
    assert!(copy.component() == committed(REFUNDS));
}

#[rstest]
fn a_folder_without_a_policy_is_named(#[values("wit", "", "no-such-folder")] folder: &str) {
    let (exit, _, errors) = outcome(&mut policy_build(&in_repository(folder)));
    assert!(exit == 2 && errors.contains(&format!("{folder} holds no policy")), "{errors}");
}

#[cfg(unix)]
#[test]
fn a_missing_toolchain_is_named_with_the_command_that_gets_it() {
    let programs = tempfile::tempdir().unwrap();
    let errors = || outcome(policy_build(&in_repository(REFUNDS)).env("PATH", programs.path())).2;
    assert!(
        errors().contains("`cargo` cannot be run") && errors().contains("install Rust"),
        "{}",
        errors()
    );

    // Whatever `echo` prints as the target's folder does not exist.
    std::os::unix::fs::symlink(env!("CARGO"), programs.path().join("cargo")).unwrap();
    std::os::unix::fs::symlink("/bin/echo", programs.path().join("rustc")).unwrap();
    assert!(errors().contains("run `rustup target add wasm32-unknown-unknown`"), "{}", errors());
    assert!(errors().contains("target is not installed"), "{}", errors());
}
