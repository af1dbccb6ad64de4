//! The README's chart: a pair of bars for each headline ratio.

use crate::measure::{Series, Unit};
use crate::report::Ratio;

/// Each ratio's key, its title, and what Countersign is when it is ahead.
const PANELS: [(&str, &str, &str); 6] = [
    ("decision_vs_peer", "One decision, in a fresh sandbox", "as fast"),
    ("batch_vs_peer", "Each of 1,000 decisions at once", "as fast"),
    ("throughput_vs_fastmcp", "Tool calls a second", "as many"),
    ("latency_vs_fastmcp", "One tool call", "as fast"),
    ("memory_vs_fastmcp", "Memory under load", "smaller"),
    ("hook_vs_opa", "A hook call, as a whole process", "as fast"),
];

const WIDTH: usize = 420;
const HEIGHT: usize = 92;
const MAX_BAR: f64 = 210.0;

const STYLE: &str = "\
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600 }
.page { fill: #fff }
.ours { fill: #0969da }
.theirs { fill: #afb8c1 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .page { fill: #0d1117 }
  .ours { fill: #4493f8 }
  .theirs { fill: #656c76 }
}";

/// `None` unless every ratio that it shows is among `ratios`.
pub fn draw(ratios: &[&Ratio]) -> Option<String> {
    let panels = PANELS.iter().enumerate().map(|(index, &(key, title, ahead))| {
        let ratio = ratios.iter().find(|ratio| ratio.key == key)?;
        let (x, y) = (16 + index % 2 * WIDTH, 12 + index / 2 * HEIGHT);
        Some(format!("<g transform='translate({x} {y})'>\n{}</g>\n", panel(ratio, title, ahead)))
    });
    let panels: String = panels.collect::<Option<_>>()?;
    let (width, height) = (2 * WIDTH + 8, PANELS.len() / 2 * HEIGHT + 8);
    Some(format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' role='img'>\n\
         <title>Countersign beside its peers</title>\n<style>\n{STYLE}\n</style>\n\
         <rect class='page' width='100%' height='100%'/>\n{panels}</svg>\n"
    ))
}

fn panel(ratio: &Ratio, title: &str, ahead: &str) -> String {
    let (ours, theirs) = match ratio.over.unit {
        Unit::PerSecond => (&ratio.over, &ratio.under),
        Unit::Micros | Unit::Bytes => (&ratio.under, &ratio.over),
    };
    let longest = ours.spread().median.max(theirs.spread().median);
    let bar = |series: &Series, class: &str, y: usize| {
        let (median, baseline) = (series.spread().median, y + 13);
        let (length, value) = (MAX_BAR * median / longest, series.unit.show(median));
        // A series is named for its contender, and then for what was measured.
        let name = series.name.split(',').next().unwrap_or_default();
        format!(
            "<text y='{baseline}'>{name}</text>\
             <rect class='{class}' x='96' y='{y}' width='{length:.1}' height='17' rx='2'/>\
             <text x='{:.1}' y='{baseline}'>{value}</text>\n",
            length + 102.0
        )
    };
    let times = ratio.spread().median;
    let title = format!("<text class='title' y='14'>{title}: {times:.1}× {ahead}</text>\n");
    title + &bar(ours, "ours", 26) + &bar(theirs, "theirs", 48)
}
