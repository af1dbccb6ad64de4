//! The report as JUnit XML: a test case for each scenario.

use countersign_core::text;
use countersign_gateway::tooling::SuiteReport;

/// With `missed`, the rules that had to fire and did not, coverage is a test case too.
pub fn of(report: &SuiteReport, missed: Option<&Vec<String>>) -> String {
    let scenarios = report.scenarios.iter().map(|scenario| {
        let first = scenario.steps.iter().find(|step| !step.passed);
        let failure = first
            .map(|step| (format!("step {}, {}", step.number, step.name), scenario.to_string()));
        let file = format!(r#" file="{}""#, escape(&scenario.file.to_string_lossy()));
        case(&scenario.name, &format!(r#"{file} time="{:.3}""#, scenario.seconds), failure)
    });
    let uncovered = missed.filter(|missed| !missed.is_empty());
    let failure = uncovered
        .map(|it| (format!("never fired: {}", it.join(", ")), report.coverage.to_string()));
    let cases: Vec<_> =
        scenarios.chain(missed.map(|_| case("every rule fires", "", failure))).collect();

    let failures = report.failed + usize::from(uncovered.is_some());
    let seconds: f64 = report.scenarios.iter().map(|it| it.seconds).sum();
    let counts =
        format!(r#"tests="{}" failures="{failures}" errors="0" time="{seconds:.3}""#, cases.len());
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

fn case(name: &str, attributes: &str, failure: Option<(String, String)>) -> String {
    let start =
        format!(r#"    <testcase classname="scenarios" name="{}"{attributes}"#, escape(name));
    let Some((message, details)) = failure else { return format!("{start}/>\n") };
    let (message, details) = (escape(&message), escape(&details));
    format!("{start}>\n      <failure message=\"{message}\">{details}</failure>\n    </testcase>\n")
}

/// XML cannot hold a control character, nor these two, even as a reference.
fn escape(raw: &str) -> String {
    let plain = text::plain(raw).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    plain.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
