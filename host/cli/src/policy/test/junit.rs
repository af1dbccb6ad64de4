//! The report as JUnit XML: a test case for each scenario.

use countersign_core::text;
use countersign_gateway::tooling::{MutantStatus, MutationReport, SuiteReport};

/// `missed` lists the required rules that never fired. If given, coverage is a test case too, and so
/// is `mutation`.
pub fn of(
    report: &SuiteReport,
    missed: Option<&Vec<String>>,
    mutation: Option<&MutationReport>,
) -> String {
    let scenarios = report.scenarios.iter().map(|scenario| {
        let first = scenario.steps.iter().find(|step| !step.passed);
        let failure = first.map(|step| {
            ("failure", format!("step {}, {}", step.number, step.name), scenario.to_string())
        });
        let file = format!(r#" file="{}""#, escape(&scenario.file.to_string_lossy()));
        case(&scenario.name, &format!(r#"{file} time="{:.3}""#, scenario.seconds), failure)
    });
    let uncovered = missed.filter(|missed| !missed.is_empty());
    let failure = uncovered.map(|it| {
        ("failure", format!("never fired: {}", it.join(", ")), report.coverage.to_string())
    });
    let unnoticed = mutation.filter(|it| it.survived > 0).map(|it| {
        let survivors = it.mutants.iter().filter(|it| it.status == MutantStatus::Survived);
        let lines = survivors.map(|it| format!("{} {}: {}\n", it.policy, it.setting, it.change));
        ("failure", format!("{} survived", it.survived), String::from_iter(lines))
    });
    let failures =
        report.failed + usize::from(uncovered.is_some()) + usize::from(unnoticed.is_some());
    let coverage = missed.map(|_| case("every rule fires", "", failure));
    let mutation = mutation.map(|_| case("every mutant is caught", "", unnoticed));
    let cases: Vec<_> = scenarios.chain(coverage).chain(mutation).collect();

    let seconds: f64 = report.scenarios.iter().map(|it| it.seconds).sum();
    document(&cases, failures, 0, seconds)
}

/// The report for a run that failed with `cause` before producing results.
pub fn of_error(cause: &str) -> String {
    let error = Some(("error", cause.lines().next().unwrap_or_default().into(), cause.into()));
    document(&[case("the scenarios run", "", error)], 0, 1, 0.0)
}

fn document(cases: &[String], failures: usize, errors: usize, seconds: f64) -> String {
    let tests = cases.len();
    let counts =
        format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" time="{seconds:.3}""#);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites {counts}>
  <testsuite name="scenarios" {counts}>
{}  </testsuite>
</testsuites>
"#,
        cases.concat()
    )
}

/// A `problem` is its element's name, its message and its details.
fn case(name: &str, attributes: &str, problem: Option<(&str, String, String)>) -> String {
    let start =
        format!(r#"    <testcase classname="scenarios" name="{}"{attributes}"#, escape(name));
    let Some((kind, message, details)) = problem else { return format!("{start}/>\n") };
    let (message, details) = (escape(&message), escape(&details));
    format!("{start}>\n      <{kind} message=\"{message}\">{details}</{kind}>\n    </testcase>\n")
}

/// XML cannot hold control characters, U+FFFE or U+FFFF, even as character references.
fn escape(raw: &str) -> String {
    let plain = text::plain(raw).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    plain.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
