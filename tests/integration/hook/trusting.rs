//! A handler's policy is pinned and signed as a gateway's is.

use super::*;

const TAG: &str = "git tag -d v1";

/// A copy of the example's policy in `~/git`, and the keys `ours` and `theirs` in the project.
fn shipping() -> User {
    let user = User::fresh();
    let component = fs::read(in_repository("examples/git-policy/policy.wasm")).unwrap();
    user.write("git/policy.wasm", component);
    for key in ["ours", "theirs"] {
        assert_eq!(user.run(&["policy", "keygen", key]).0, 0);
    }
    user
}

fn trust(user: &User) -> String {
    let key = fs::read_to_string(user.path("project/ours.pub")).unwrap();
    format!("[trust]\nkeys = ['{}']\n", key.trim())
}

fn git(user: &User, keys: &str) -> String {
    handler("git", "pre-tool", user.path("git"), keys)
}

#[rstest]
#[case("digest", "digest", "does not have the pinned component")]
#[case("settings_digest", "settings", "does not have the pinned settings")]
fn a_handler_runs_only_what_it_pins(#[case] key: &str, #[case] member: &str, #[case] cause: &str) {
    let user = shipping();
    let (_, report) = user.run(&["policy", "inspect", "../git", "--json"]);
    let pin = |digest: &Value| user.configure_alone(&git(&user, &format!("{key} = {digest}")));
    pin(&report.parse::<Value>().unwrap()[member]);
    user.shell("codex", TAG).is("deny", "keep-tags");
    user.shell("codex", "ls").is("pass", "");

    pin(&json!(format!("sha256:{}", "0".repeat(64))));
    user.shell("codex", "ls").is("deny", cause);
    let (exit, said) = user.run(&["hook", "install", "--agent", "codex"]);
    assert!(exit == 2 && said.contains(cause), "{said}");
}

#[test]
fn a_pin_of_the_guard_is_renewed_and_no_other() {
    let (user, pin) = (shipping(), format!("digest = 'sha256:{}'", "0".repeat(64)));
    let other = git(&user, &format!("matcher = '^read$'\n{pin}"));
    user.configure(&(other + &handler("guard", "pre-tool", "shell-guard", &pin)));
    user.shell("codex", "ls").is("deny", "`countersign policy repin shell-guard --config ");

    let config = "../.config/countersign/hook.toml";
    let repin = |name| user.run(&["policy", "repin", name, "--config", config]).0;
    assert_eq!([repin("standard"), repin("git"), repin("shell-guard")], [2, 2, 0]);
    user.shell("codex", "ls").is("pass", "");
    let text = fs::read_to_string(user.path("project").join(config)).unwrap();
    assert_eq!(text.matches(&pin).count(), 1);
}

#[test]
fn with_trusted_keys_a_handler_runs_only_what_one_of_them_signed() {
    let user = shipping();
    let sign = |key| assert_eq!(user.run(&["policy", "sign", "../git", "--key", key]).0, 0);
    user.configure_alone(&(trust(&user) + &git(&user, "")));
    user.shell("codex", "ls").is("deny", "`git` is not signed");
    sign("theirs");
    user.shell("codex", "ls").is("deny", "is not signed by a trusted key");
    sign("ours");
    user.shell("codex", "ls").is("pass", "");
    user.shell("codex", TAG).is("deny", "keep-tags");

    user.configure_alone(&git(&user, "signature = 'git.sig'"));
    user.shell("codex", "ls").is("deny", "would not be checked");
}

#[test]
fn the_guard_needs_a_signature_only_for_its_settings_and_protects_it() {
    let user = User::new();
    assert_eq!(user.run(&["policy", "keygen", "ours"]).0, 0);
    user.configure(&trust(&user));
    user.shell("codex", "git clean -f").is("deny", "forced-clean");

    user.write("guard.toml", "off = ['forced-clean']");
    let guard = handler("guard", "pre-tool", "shell-guard", "settings = '../../guard.toml'");
    user.configure(&(trust(&user) + &guard));
    user.shell("codex", "git clean -f").is("deny", "`guard` is not signed");

    user.configure(&guard);
    user.shell("codex", "rm ~/guard.sig").is("deny", "own-configuration");
}
