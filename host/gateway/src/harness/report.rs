//! The reports of a scenario run, as data and as text.

use std::fmt;
use std::path::PathBuf;

use countersign_core::text::one_line;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Coverage, Mismatch};

/// The maximum width of the expected and actual columns, in characters.
const COLUMN: usize = 48;

/// The result of a scenario. Its `Display` shows each step that failed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[must_use = "a failed expectation is only in the report"]
pub struct Report {
    /// The scenario's name.
    pub name: String,
    /// The scenario's file.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// Whether every step passed.
    pub passed: bool,
    /// How long the steps took.
    pub seconds: f64,
    /// Each step, in order.
    pub steps: Vec<StepReport>,
    /// Which rules fired.
    #[serde(skip)]
    pub coverage: Coverage,
}

/// The result of one step. Its `Display` shows expected and actual side by side.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[must_use = "a failed expectation is only in the report"]
pub struct StepReport {
    /// The step's number, starting at 1.
    pub number: usize,
    /// The step's name, or else a summary of its action.
    pub name: String,
    /// The step's line in the scenario file, if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// Whether the step ran and met its expectations.
    pub passed: bool,
    /// The step's full result, with the same keys as `expect`.
    pub gave: Value,
    /// Where the result differs from the expectations.
    pub mismatches: Vec<Mismatch>,
    /// Why it failed without a mismatch, as when there is no card to confirm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Report {
    /// Panics with the steps that failed, if any did.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed, "scenario `{}` failed\n{self}", self.name);
    }
}

impl StepReport {
    /// Panics with expected and actual, if the step failed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed, "{self}");
    }

    /// A one-line summary of the result, which often explains a mismatch.
    fn outcome(&self) -> String {
        let words = ["/status", "/code", "/rule", "/message", "/reply/reason"];
        let words = words.into_iter().filter_map(|pointer| self.gave.pointer(pointer)?.as_str());
        Vec::from_iter(words).join(" · ")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in self.steps.iter().filter(|step| !step.passed) {
            let line = step.line.map(|line| format!(":{line}")).unwrap_or_default();
            writeln!(out, "{}{line}: {step}", one_line(&self.file.to_string_lossy()))?;
        }
        Ok(())
    }
}

impl fmt::Display for StepReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "step {}, {}", self.number, one_line(&self.name))?;
        if let Some(problem) = &self.problem {
            writeln!(out, "  {}", one_line(problem))?;
        }
        if !self.mismatches.is_empty() {
            side_by_side(&self.mismatches, out)?;
        }
        match self.outcome() {
            outcome if outcome.is_empty() => Ok(()),
            outcome => writeln!(out, "  It gave: {}", one_line(&outcome)),
        }
    }
}

fn side_by_side(mismatches: &[Mismatch], out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut rows = vec![["", "expected", "actual"].map(String::from)];
    for Mismatch { at, expected, actual } in mismatches {
        let cells = [vec![one_line(at).into()], cell(expected.as_ref()), cell(actual.as_ref())];
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        let row = |line| cells.each_ref().map(|cell: &Vec<String>| cell.get(line).cloned());
        rows.extend((0..height).map(|line: usize| row(line).map(Option::unwrap_or_default)));
    }
    let [first, second] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.iter().try_for_each(|[at, expected, actual]| {
        writeln!(out, "{}", format!("  {at:first$} │ {expected:second$} │ {actual}").trim_end())
    })
}

/// `value` as lines that fit a column.
fn cell(value: Option<&Value>) -> Vec<String> {
    let text = match value {
        None => "(absent)".into(),
        Some(value) if value.to_string().chars().count() <= COLUMN => value.to_string(),
        Some(value) => format!("{value:#}"),
    };
    let wrapped = text.lines().flat_map(|line| {
        let characters: Vec<_> = one_line(line).chars().collect();
        Vec::from_iter(characters.chunks(COLUMN).map(String::from_iter))
    });
    wrapped.collect()
}

fn lossy<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
