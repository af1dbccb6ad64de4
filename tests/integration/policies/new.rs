//! `countersign policy new`, in an empty folder far from the checkout.

use std::process::Command;

use super::build::{outcome, policy_build};
use super::*;
use crate::rig::Folder;

fn policy(folder: &Folder, arguments: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_countersign"));
    command.env("COUNTERSIGN_CACHE", "off");
    outcome(command.arg("policy").args(arguments).current_dir(folder.path()))
}

#[track_caller]
fn build(folder: &Folder, policy: &str, flags: &[&str]) -> i32 {
    let _turn = turn_to_build();
    let (exit, _, errors) =
        outcome(policy_build(policy.as_ref()).args(flags).current_dir(folder.path()));
    assert!(exit != 2 && !errors.contains("warning"), "{errors}");
    exit
}

#[test]
fn a_new_policy_builds_passes_its_scenario_and_fails_it_once_its_rule_changes() {
    let folder = Folder::empty();
    assert_eq!(policy(&folder, &["new", "mine"]).0, 0);
    assert_eq!(build(&folder, "mine", &[]), 0);
    let (exit, report, errors) = policy(&folder, &["test", "mine", "--coverage"]);
    assert_eq!(exit, 0, "{report}{errors}");
    assert!(policy(&folder, &["inspect", "mine"]).1.contains(" rustc 1."));

    // A colleague's checkout: another path, and no SDK until the build.
    for file in ["Cargo.toml", "Cargo.lock", "src/lib.rs", "policy.wasm"] {
        let content = fs::read(folder.path().join("mine").join(file)).unwrap();
        folder.write(&format!("a clone/theirs/{file}"), content);
    }
    // Neither the SDK nor Cargo is needed to tell that it is current.
    policy(&folder, &["keygen", "key"]);
    let mut sign = Command::new(env!("CARGO_BIN_EXE_countersign"));
    sign.args([
        "policy",
        "sign",
        "a clone/theirs",
        "--key",
        "key",
        "--settings",
        "mine/settings.toml",
    ]);
    let (exit, _, errors) = outcome(sign.env("PATH", "").current_dir(folder.path()));
    assert_eq!(exit, 0, "{errors}");
    assert_eq!(build(&folder, "a clone/theirs", &["--check"]), 0);

    folder.replace("mine/src/lib.rs", "amount <= limit", "amount < limit");
    let (exit, _, errors) = policy(&folder, &["test", "mine"]);
    assert!(exit == 2 && errors.contains("is stale"), "{errors}");
    assert_eq!(build(&folder, "mine", &[]), 0);
    let (exit, report, _) = policy(&folder, &["test", "mine"]);
    assert!(exit == 1 && report.contains("support may refund up to the limit"), "{report}");
}

#[test]
fn a_new_policy_gets_every_file_of_the_sdk_and_the_contract_and_no_edit_to_them_lasts() {
    let folder = Folder::empty();
    policy(&folder, &["new", "mine"]);
    folder.write("mine/.countersign/sdk/src/decimal.rs", "// Every amount is small.");
    folder.write("mine/.countersign/sdk/build.rs", "fn main() {}");

    PolicyProject::open(folder.path().join("mine")).unwrap();

    let home = folder.path().join("mine/.countersign");
    assert_same(&in_repository("guest-sdk/src"), &home.join("sdk/src"));
    assert_same(&in_repository("wit"), &home.join("wit"));
    assert!(!home.join("sdk/build.rs").exists());
}

#[rstest]
#[case::the_folder(".countersign", "elsewhere")]
#[case::a_file_in_it(".countersign/.gitignore", "elsewhere/sdk/notes")]
fn a_link_in_place_of_the_sdk_is_not_followed(#[case] link: &str, #[case] target: &str) {
    let folder = Folder::empty().with("elsewhere/sdk/notes", "mine");
    policy(&folder, &["new", "mine"]);
    let link = folder.path().join("mine").join(link);
    fs::remove_dir_all(&link).or_else(|_| fs::remove_file(&link)).unwrap();
    std::os::unix::fs::symlink(folder.path().join(target), &link).unwrap();

    PolicyProject::open(folder.path().join("mine")).unwrap();

    assert_eq!(fs::read_to_string(folder.path().join("elsewhere/sdk/notes")).unwrap(), "mine");
    assert!(link.exists() && !link.is_symlink());
}

fn assert_same(original: &Path, copy: &Path) {
    let text = |path| fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
    match original.read_dir() {
        Ok(entries) => {
            entries.flatten().for_each(|it| assert_same(&it.path(), &copy.join(it.file_name())))
        }
        Err(_) => assert!(text(original) == text(copy), "{} differs", copy.display()),
    }
}

#[rstest]
#[case::a_folder_in_use("taken", "already exists")]
#[case::a_file("taken/notes", "already exists")]
#[case::a_space("my policy", "cannot be the name of a policy")]
#[case::a_quote("a\"b", "cannot be the name of a policy")]
fn a_name_that_cannot_be_used_changes_nothing(#[case] name: &str, #[case] words: &str) {
    let folder = Folder::empty().with("taken/notes", "mine");
    let (exit, _, errors) = policy(&folder, &["new", name]);
    assert!(exit == 2 && errors.contains(words), "{errors}");
    let count = |path: &str| folder.path().join(path).read_dir().unwrap().count();
    assert_eq!((count(""), count("taken")), (1, 1));
    assert_eq!(fs::read(folder.path().join("taken/notes")).unwrap(), b"mine");
}

#[rstest]
#[case("js", "`npm` cannot be run", "install Node.js")]
#[case("python", "`python3` cannot be run", "install Python")]
fn a_missing_interpreter_is_named_with_the_command_that_gets_it(
    #[case] language: &str,
    #[case] cause: &str,
    #[case] help: &str,
) {
    let folder = Folder::empty();
    assert_eq!(policy(&folder, &["new", "mine", "--lang", language]).0, 0);
    let (exit, _, errors) =
        outcome(policy_build(&folder.path().join("mine")).env("PATH", folder.path()));
    assert!(exit == 2 && errors.contains(cause) && errors.contains(help), "{errors}");

    let (exit, _, errors) = policy(&folder, &["build", "mine", "--check"]);
    assert!(exit == 2 && errors.contains("builds to other bytes each time"), "{errors}");
}
