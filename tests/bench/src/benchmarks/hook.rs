//! What the hook adds to a coding agent's tool call, as whole processes.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};
use serde_json::json;

use crate::measure::{Ratio, interleave};

/// Enough for the hook to move its spool into the audit chain along the way.
const ROUNDS: usize = 301;

/// The rule against a forced push. It only splits the line, where the hook parses it.
const REGO: &str = r#"package hook

deny contains "forced-push" if {
	words := split(input.tool_input.command, " ")
	array.slice(words, 0, 2) == ["git", "push"]
	some word in words
	word in {"-f", "--force", "--mirror"}
}
"#;

pub fn run() -> anyhow::Result<Vec<Ratio>> {
    let countersign = countersign()?;
    let opa =
        env::var_os("OPA_BINARY").context("OPA_BINARY is not set; tests/bench/run sets it")?;
    let home = tempfile::tempdir()?;
    fs::write(home.path().join("hook.rego"), REGO)?;

    let event = |tool, input| {
        let (name, cwd) = ("PreToolUse", home.path());
        json!({"hook_event_name": name, "cwd": cwd, "tool_name": tool, "tool_input": input})
            .to_string()
    };
    let read = event("Read", json!({"file_path": "README.md"}));
    let push = event("Bash", json!({"command": "git push --force origin main"}));
    let hook = ["hook", "--agent", "claude-code"];
    let eval = ["eval", "--format=raw", "--stdin-input", "--data=hook.rego", "data.hook.deny"];

    let call = |program: &Path, arguments: &[&str], stdin: &str, expected: &str| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&home).env_clear().env("HOME", home.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().context("no stdin")?.write_all(stdin.as_bytes())?;
        let output = child.wait_with_output()?;
        let said = String::from_utf8(output.stdout)?;
        // A message would mean that the hook skipped its audit log.
        let is_right = said.contains(expected)
            && said.is_empty() == expected.is_empty()
            && !said.contains("systemMessage");
        ensure!(output.status.success() && is_right, "{} answered: {said}", program.display());
        anyhow::Ok(())
    };
    let [version, unselected, selected, opa] = interleave(
        ROUNDS,
        1,
        [
            ("countersign --version", &mut || {
                call(&countersign, &["--version"], "", "countersign")
            }),
            ("a call that is not selected", &mut || call(&countersign, &hook, &read, "")),
            ("a call that is judged", &mut || call(&countersign, &hook, &push, "forced-push")),
            ("opa eval", &mut || call(opa.as_ref(), &eval, &push, "forced-push")),
        ],
    )?;
    Ok(vec![
        Ratio {
            key: "unselected_over_version",
            over: unselected,
            under: version,
            at_most: Some(1.5),
        },
        Ratio { key: "hook_over_opa", over: selected, under: opa, at_most: Some(0.25) },
    ])
}

/// The program that `COUNTERSIGN_BINARY` names, or else a release build of it.
fn countersign() -> anyhow::Result<PathBuf> {
    if let Some(given) = env::var_os("COUNTERSIGN_BINARY") {
        return Ok(fs::canonicalize(given)?);
    }
    // Beside this program, where most of what it needs is compiled already.
    let built = env::current_exe()?.with_file_name("countersign");
    let target = built.ancestors().nth(2).context("this program is not in a target folder")?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--package=countersign", "--target-dir"]);
    cargo.arg(target).current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    ensure!(cargo.status()?.success(), "countersign could not be built");
    Ok(built)
}
