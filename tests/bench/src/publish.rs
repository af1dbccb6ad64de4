//! `--publish`: puts the figures into the manual.

use std::fs;

use anyhow::Context;

use crate::chart;
use crate::programs::in_repository;
use crate::report::Report;

const END: &str = "<!-- end -->";

/// Replaces what stands between `<!-- NAME -->` and `<!-- end -->` with that benchmark's table, and
/// draws the chart if all that it shows was measured.
pub fn write(reports: &[(&str, Report)]) -> anyhow::Result<()> {
    let path = in_repository("docs/performance.md");
    let mut page = fs::read_to_string(&path)?;
    for (name, report) in reports {
        let mark = format!("<!-- {name} -->\n");
        let place = page.find(&mark).map(|at| at + mark.len());
        match place.and_then(|start| Some(start..start + page[start..].find(END)?)) {
            Some(old) => page.replace_range(old, &report.table()),
            None => eprintln!("docs/performance.md has no `<!-- {name} -->` and `{END}`"),
        }
    }
    fs::write(&path, page).context("cannot write docs/performance.md")?;

    match chart::draw(&Vec::from_iter(reports.iter().flat_map(|(_, report)| &report.ratios))) {
        Some(chart) => fs::write(in_repository("docs/performance.svg"), chart)?,
        None => eprintln!("the chart is left as it is: it needs `decisions`, `gateway` and `hook`"),
    }
    Ok(())
}
