//! Printing that several verbs share.

use std::io::{self, Write};

use countersign_core::digest::Digest;
use countersign_core::text;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

/// Prints `report` as one line of JSON, with `<`, `>` and invisible characters escaped.
pub fn json(report: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", text::inert_json(&serde_json::to_value(report)?))?)
}

/// Prints one line, sanitised because it may contain untrusted text.
pub fn line(line: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text::one_line(line.as_ref()))
}

/// Prints `rows` in aligned columns.
pub fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| width(column).unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        line(cells.collect::<String>().trim_end())
    })
}

/// `text` as a Markdown code span on one line, in which nothing is markup.
pub fn code_span(text: &str) -> String {
    let text = text::one_line(if text.is_empty() { " " } else { text });
    let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A digest abbreviated for display.
pub fn short(digest: Digest) -> String {
    format!("{:.12}", digest.hex())
}

/// "1 entry", "2 entries".
pub fn count(number: u64, one: &str, several: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { several })
}

/// A bar on stderr, if that is a terminal. It clears itself when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn of(things: &str) -> Self {
        let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{pos}}/{{len}} {things}"));
        let bar = ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self(bar.with_finish(indicatif::ProgressFinish::AndClear))
    }

    pub fn report(&self) -> impl Fn(u64, u64) + Sync {
        |done, all| {
            self.0.set_length(all);
            self.0.set_position(done);
        }
    }

    /// Hides the bar while `print` runs.
    pub fn above<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}
