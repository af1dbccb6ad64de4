//! Which handlers are asked, and how their answers combine.

use super::*;

/// Its policy is missing, so it denies if and only if it is loaded.
fn selects(keys: &str, tool: &str, input: Value) -> bool {
    let user = User::fresh();
    user.configure_alone(&handler("absent", "pre-tool", "absent.wasm", keys));
    let told = user.hook("codex", user.before("codex", tool, input).to_string());
    assert!(
        told.verdict == "pass" || told.text.contains("absent.wasm: cannot be read"),
        "{told:?}"
    );
    assert_eq!(user.path(STATE).exists(), told.verdict == "deny");
    told.verdict == "deny"
}

#[rstest]
#[case("^git", "cd x && git status", true)]
#[case("^git", "A=1 'git' status", true)]
#[case("^git", "echo $(git status)", true)]
#[case("^git", "echo 'a; git status'", false)]
#[case(r"\| *sh$", "cat x | sh", true)]
#[case("^git", "echo 'never closed", true)]
#[case("^$", "", true)]
#[case("^$", "a=1", false)]
fn a_command_expression_is_tried_on_the_line_and_on_each_command(
    #[case] expression: &str,
    #[case] line: &str,
    #[case] selected: bool,
) {
    let keys = format!("command_matcher = '{expression}'");
    assert_eq!(selects(&keys, "Bash", json!({"command": line})), selected);
}

#[rstest]
#[case("Read", json!({"file_path": "a"}))]
#[case("Monitor", json!({}))]
#[case("apply_patch", json!({"command": "*** Add File: a"}))]
#[case("mcp__ci__run", json!({"command": ""}))]
fn a_call_without_a_command_is_never_selected_by_one(#[case] tool: &str, #[case] input: Value) {
    assert!(selects("", tool, input.clone()));
    assert!(!selects("command_matcher = '^$'", tool, input));
}

#[rstest]
#[case("^Bash$", "Bash", true)]
#[case("^shell$", "run_shell_command", true)]
#[case("^mcp__ci__", "mcp__ci__run", true)]
#[case("^Bash$", "BashOutput", false)]
#[case("^(Edit|Bash)$", "Bash", true)]
#[case("^(Edit|Bash)$", "BashOutput", false)]
#[case("^(Edit|Bash.*)$", "BashOutput", true)]
#[case("^(Task|WebFetch|glob)$", "Task", true)]
#[case("(?i)^bash$", "Bash", true)]
#[case("^(Bash|bash)$", "Bash", true)]
#[case("^mcp__db__(drop|delete|write)$", "mcp__db__delete", true)]
#[case("Bash|mcp__fs__(create|edit|move)_file", "mcp__fs__edit_file", true)]
#[case("^(Edit)|(Output)$", "BashOutput", true)]
fn a_tool_is_selected_by_its_name_or_its_kind(
    #[case] expression: &str,
    #[case] tool: &str,
    #[case] selected: bool,
) {
    let keys = format!("matcher = '{expression}'");
    assert_eq!(selects(&keys, tool, json!({"command": "ls"})), selected);
}

#[rstest]
#[case(&["none", "advise", "ask", "deny"], "deny")]
#[case(&["none", "advise", "ask"], "ask")]
#[case(&["none", "advise"], "advise")]
fn the_strongest_opinion_wins_in_any_order(#[case] stances: &[&str], #[case] strongest: &str) {
    let user = User::fresh();
    let mut tables: Vec<_> = stances.iter().map(|it| always(&user, it, "pre-tool", "")).collect();
    let mut replies = Vec::new();
    for _ in 0..tables.len() {
        tables.rotate_left(1);
        user.configure_alone(&tables.concat());
        let told = user.shell("claude-code", "ls");
        told.is(strongest, &format!("({strongest}-pre-tool/always)"));
        replies.push(told.json);
    }
    assert!(replies.iter().all(|reply| *reply == replies[0]));
}

#[test]
fn the_example_advises_after_head_moves_and_is_not_loaded_for_git_status() {
    let (user, config) = (User::fresh(), in_repository("examples/git-policy/hook.toml"));
    let after = |line| {
        let mut event = user.before_shell("claude-code", line);
        event["hook_event_name"] = json!("PostToolUse");
        let mut hook = user.command(&["hook", "--agent", "claude-code", "--config"]);
        told(hook.arg(&config), event.to_string().as_bytes())
    };
    after("git status").is("pass", "");
    assert!(!user.path(STATE).exists(), "something was compiled or logged");

    after("cd api && git switch main").is("advise", "(head/head-moved)");
    // Selected, as it cannot be read. The policy runs, and has nothing to say.
    after("echo 'never closed").is("pass", "");
    let ran = user.entries().into_iter().map(|entry| entry["outcome"].clone());
    assert_eq!(Vec::from_iter(ran), ["advise", "no_objection"]);
}

#[test]
fn nothing_in_the_project_changes_a_verdict() {
    let user = User::new();
    for file in ["countersign.toml", "hook.toml", CONFIG, "countersign/hook.toml"] {
        user.write(Path::new("project").join(file), "off = ['shell-guard']");
    }
    user.write("project/shell-guard/policy.wasm", "");
    let event = user.before_shell("codex", "git clean -f").to_string();
    let mut hook = user.command(&["hook", "--agent", "codex"]);
    hook.envs([("XDG_CONFIG_HOME", "."), ("XDG_STATE_HOME", "state")]);
    told(&mut hook, event.as_bytes()).is("deny", "forced-clean");
    assert!(!user.path("project/state").exists());
}

#[rstest]
#[case::no_handlers("handler = []".into())]
#[case::another_event(handler("head", "post-tool", in_repository("examples/git-policy"), ""))]
#[case::the_same_event(handler("tags", "pre-tool", in_repository("examples/git-policy"), ""))]
#[case::its_id(handler("shell-guard", "pre-tool", in_repository("examples/git-policy"), ""))]
#[case::a_guard_for_less(handler("shell-guard", "pre-tool", "shell-guard", "matcher = '^write$'"))]
fn the_guard_stays_until_it_is_turned_off_by_name(#[case] handlers: String) {
    let user = User::new();
    user.configure(&handlers);
    user.shell("codex", "git clean -f").is("deny", "(shell-guard/forced-clean)");
    user.configure_alone(&handlers);
    user.shell("codex", "git clean -f").is("pass", "");
}

#[cfg(unix)]
#[test]
fn a_configuration_that_is_a_link_is_protected_where_it_lies() {
    let user = User::new();
    user.write("dotfiles/hook.toml", "deadline_ms = 25000");
    fs::create_dir_all(user.path(CONFIG).parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(user.path("dotfiles/hook.toml"), user.path(CONFIG)).unwrap();
    let target = user.path(CONFIG).canonicalize().unwrap();
    let write = user.before("codex", "Write", json!({"file_path": target}));
    user.hook("codex", write.to_string()).is("deny", "own-configuration");
}

#[test]
fn the_published_schema_is_the_one_that_the_code_gives() {
    let published = fs::read_to_string(in_repository("docs/hook.schema.json")).unwrap();
    let (_, schema) = User::fresh().run(&["hook", "schema"]);
    let stale = "run `countersign hook schema > docs/hook.schema.json`";
    assert!(schema.lines().eq(published.lines()), "{stale}");
}
