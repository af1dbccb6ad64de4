//! What the hook adds to a coding agent's tool call, as whole processes.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use serde_json::json;

use crate::measure::interleave;
use crate::programs::{countersign, named_by};
use crate::report::{Report, Target};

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

pub fn run(report: &mut Report) -> anyhow::Result<()> {
    let (countersign, opa) = (countersign()?, named_by("OPA_BINARY")?);
    let alone = countersign.with_file_name("countersign-hook");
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
    let [version, unselected, selected, unselected_alone, selected_alone, opa] = interleave(
        ROUNDS,
        1,
        [
            ("countersign --version", &mut || {
                call(&countersign, &["--version"], "", "countersign")
            }),
            ("countersign hook, a call that no handler selects", &mut || {
                call(&countersign, &hook, &read, "")
            }),
            ("countersign hook, a judged and logged call", &mut || {
                call(&countersign, &hook, &push, "forced-push")
            }),
            ("countersign-hook, a call that no handler selects", &mut || {
                call(&alone, &hook[1..], &read, "")
            }),
            ("countersign-hook, a judged and logged call", &mut || {
                call(&alone, &hook[1..], &push, "forced-push")
            }),
            ("opa eval", &mut || call(&opa, &eval, &push, "forced-push")),
        ],
    )?;
    report.ratio("hook_vs_opa", &opa, &selected_alone, Target::AtLeast(3.0));
    report.ratio("whole_command_vs_opa", &opa, &selected, Target::None);
    report.figure("unselected_alone", &unselected_alone);
    report.ratio("unselected_over_version", &unselected, &version, Target::AtMost(1.5));
    Ok(())
}
