//! `countersign hook install`, always in a temporary home.

use super::*;

const SETTINGS: &str = ".claude/settings.json";

fn user() -> User {
    let user = User::fresh();
    user.configure_alone("");
    user
}

fn install(user: &User, agent: &str, options: &[&str]) -> (i32, String) {
    user.run(&[&["hook", "install", "--agent", agent], options].concat())
}

#[rstest]
#[case("claude-code", SETTINGS, "/hooks/PreToolUse/0/hooks/0", json!({"type": "command", "timeout": 30, "onFailure": "block"}))]
#[case("codex", ".codex/hooks.json", "/hooks/PreToolUse/0/hooks/0", json!({"type": "command", "timeout": 30, "onFailure": "block"}))]
#[case("gemini", ".gemini/settings.json", "/hooks/BeforeTool/0/hooks/0", json!({"type": "command", "timeout": 30000}))]
#[case("cursor", ".cursor/hooks.json", "/hooks/preToolUse/0", json!({"timeout": 30, "failClosed": true}))]
fn the_installed_command_works_from_anywhere_and_is_installed_once(
    #[case] agent: &str,
    #[case] file: &str,
    #[case] pointer: &str,
    #[case] rest: Value,
) {
    let user = user();
    let policy = in_repository("examples/git-policy");
    user.write("project/team.toml", handler("git", "pre-tool", policy, ""));
    assert_eq!(install(&user, agent, &["--config", "team.toml"]).0, 0);
    let text = fs::read_to_string(user.path(file)).unwrap();
    let mut settings: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(settings["hooks"].as_object().unwrap().len(), 5);
    let handler = settings.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
    let words = shlex::split(handler.remove("command").unwrap().as_str().unwrap()).unwrap();
    assert_eq!(json!(handler), rest);

    assert!(Path::new(&words[0]).is_absolute());
    let mut hook = user.command(&Vec::from_iter(words[1..].iter().map(String::as_str)));
    let event = user.before_shell(agent, "git tag -d v1").to_string();
    told(hook.current_dir(user.path("")), event.as_bytes()).is("deny", "keep-tags");

    assert!(install(&user, agent, &["--config", "team.toml"]).1.contains("already calls"));
    assert_eq!(fs::read_to_string(user.path(file)).unwrap(), text);
}

#[cfg(unix)]
#[test]
fn all_else_in_the_file_is_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let user = user();
    let theirs = r#"{ "type": "command", "command": "lint --fix" }"#;
    let ours = r#"{ "type": "command", "command": "/old/countersign hook --agent claude-code" }"#;
    let head = "{\r\n\t// Mine.\r\n\t\"limit\": 1.50,\r\n";
    let hooks = format!("\t\"hooks\": {{ \"Stop\": [{{ \"hooks\": [{theirs}, {ours}] }}] }}\r\n}}");
    user.write("dotfiles/claude.json", ["\u{FEFF}", head, &hooks].concat());
    fs::create_dir(user.path(".claude")).unwrap();
    symlink(user.path("dotfiles/claude.json"), user.path(SETTINGS)).unwrap();

    assert_eq!(install(&user, "claude-code", &[]).0, 0);
    let text = fs::read_to_string(user.path("dotfiles/claude.json")).unwrap();
    assert!(text.starts_with(head) && text.contains(theirs) && !text.contains("/old/"), "{text}");
    assert_eq!(text.matches("hook --agent claude-code").count(), 5);
    assert!(user.path(SETTINGS).is_symlink());
    assert_eq!(fs::metadata(user.path(SETTINGS)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[rstest]
#[case(json!({"matcher": "Read", "hooks": [{"command": "/a/countersign hook --agent claude-code"}]}))]
#[case(json!({"hooks": [{"command": "/a/countersign hook --agent claude-code", "async": true}]}))]
#[case(json!({"hooks": [{"command": "/a/countersign hook --agent claude-code && audit.sh"}]}))]
#[case(json!({"hooks": [{"command": "/a/countersign hook --agent claude-code --config /a;b"}]}))]
#[case(json!({"hooks": [{"command": "countersign hook --agent claude-code --config /a"}]}))]
fn a_persons_own_call_of_the_hook_is_kept_beside_ours(#[case] theirs: Value) {
    let user = user();
    user.write(SETTINGS, json!({"hooks": {"PreToolUse": [theirs]}}).to_string());
    assert_eq!(install(&user, "claude-code", &[]).0, 0);
    let settings: Value = serde_json::from_slice(&fs::read(user.path(SETTINGS)).unwrap()).unwrap();
    let groups = &settings["hooks"]["PreToolUse"];
    assert_eq!(groups[0], theirs);
    assert_eq!(groups[1]["hooks"][0]["onFailure"], "block");
    assert!(install(&user, "claude-code", &[]).1.contains("already calls"));
}

#[test]
fn a_dry_run_shows_the_file_and_writes_nothing() {
    let user = user();
    let (exit, shown) = install(&user, "cursor", &["--dry-run"]);
    assert!(exit == 0 && shown.contains(r#""version": 1"#), "{shown}");
    assert!(!user.path(".cursor").exists());
}

#[rstest]
#[case(r#"{"hooks": {"#, "is not JSON")]
#[case("[]", "is not a JSON object")]
#[case(r#"{"hooks": {"Stop": "x"}}"#, "`hooks.Stop` is not a list")]
fn settings_that_are_not_understood_are_left_alone(#[case] text: &str, #[case] cause: &str) {
    let user = user();
    user.write(SETTINGS, text);
    let (exit, said) = install(&user, "claude-code", &[]);
    assert!(exit == 2 && said.contains(cause), "{said}");
    assert_eq!(fs::read_to_string(user.path(SETTINGS)).unwrap(), text);
}

#[test]
fn a_configuration_that_would_deny_everything_is_not_installed() {
    let user = user();
    user.configure(&handler("a", "stop", "absent.wasm", ""));
    assert_eq!(install(&user, "claude-code", &[]).0, 2);
    assert!(!user.path(SETTINGS).exists());
}
