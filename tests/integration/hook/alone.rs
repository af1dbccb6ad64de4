//! `countersign-hook` is `countersign hook` in a smaller program.

use super::*;

const ALONE: &str = env!("CARGO_BIN_EXE_countersign-hook");

#[rstest]
fn the_small_program_answers_and_logs_as_the_whole_command_does(
    #[values("claude-code", "codex", "gemini", "cursor")] agent: &str,
) {
    let user = User::new();
    let alone =
        |input: &str| told(&mut user.command_of(ALONE, &["--agent", agent]), input.as_bytes());
    let event = |line| user.before_shell(agent, line).to_string();

    for (input, verdict) in
        [(event("git push -f"), "deny"), (event("ls"), "pass"), ("{".into(), "deny")]
    {
        let (small, whole) = (alone(&input), user.hook(agent, &input));
        assert_eq!((&*small.verdict, small.json), (verdict, whole.json));
    }

    let (exit, log) = user.run(&["audit", "list", "--hook"]);
    assert_eq!((exit, log.matches("forced-push").count()), (0, 2), "{log}");
}

#[test]
fn each_program_guards_the_other() {
    let (user, whole) = (User::new(), env!("CARGO_BIN_EXE_countersign"));
    let removing = |program| format!("rm {}", shlex::try_quote(program).unwrap());

    user.shell("codex", &removing(ALONE)).is("deny", "own-configuration");
    let event = user.before_shell("codex", &removing(whole)).to_string();
    told(&mut user.command_of(ALONE, &["--agent", "codex"]), event.as_bytes())
        .is("deny", "own-configuration");
}

#[test]
fn each_program_installs_itself_in_place_of_the_other() {
    let user = User::fresh();
    user.configure_alone("");
    let installed = |program: &str, verb: &[&str]| {
        let arguments = [verb, &["install", "--agent", "cursor"]].concat();
        assert!(user.command_of(program, &arguments).output().unwrap().status.success());
        let settings = fs::read(user.path(".cursor/hooks.json")).unwrap();
        let settings: Value = serde_json::from_slice(&settings).unwrap();
        let [handler] = &settings["hooks"]["preToolUse"].as_array().unwrap()[..] else {
            panic!("not one handler in {settings}");
        };
        shlex::split(handler["command"].as_str().unwrap()).unwrap()
    };
    let whole = env!("CARGO_BIN_EXE_countersign");

    assert_eq!(installed(whole, &["hook"])[1..], ["hook", "--agent", "cursor"]);
    let words = installed(ALONE, &[]);
    assert!(words[0].ends_with("countersign-hook") && words[1..] == ["--agent", "cursor"]);
    assert_eq!(installed(whole, &["hook"])[1..], ["hook", "--agent", "cursor"]);
}
