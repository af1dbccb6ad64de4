//! The results, for a person and for a program.

use serde_json::{Map, Value, json};

use crate::measure::{Ratio, Spread, Timings};

pub fn table(ratios: &[Ratio]) -> String {
    let row = |name: &str, Spread { low, median, high }, note: &str| {
        format!("{name:<36} {median:>8.2}   {low:>7.2} to {high:<7.2} {note}")
    };
    let mut lines = vec![format!("{:<36} {:>8}   {:^18}", "", "median", "10th to 90th")];
    for ratio in ratios {
        let outcome = if ratio.is_met() { "met" } else { "MISSED" };
        let note =
            ratio.at_most.map(|target| format!("at most {target}: {outcome}")).unwrap_or_default();
        lines.push(row(ratio.key, ratio.spread(), &note));
        lines.extend(
            [&ratio.over, &ratio.under]
                .map(|it| row(&format!("  {}", it.name), micros(it), it.unit)),
        );
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

pub fn json(ratios: &[Ratio]) -> String {
    let by_key = |value: &dyn Fn(&Ratio) -> Value| -> Map<_, _> {
        ratios.iter().map(|ratio| (ratio.key.into(), value(ratio))).collect()
    };
    let spread = |Spread { low, median, high }| json!({"p10": low, "median": median, "p90": high});
    let details = by_key(&|ratio| {
        json!({
            "ratio": spread(ratio.spread()),
            "at_most": ratio.at_most,
            "met": ratio.is_met(),
            "rounds": ratio.over.micros.len(),
            (if ratio.over.unit == "KiB" { "kibibytes" } else { "micros" }): {ratio.over.name: spread(micros(&ratio.over)), ratio.under.name: spread(micros(&ratio.under))},
        })
    });
    json!({"ratios": by_key(&|ratio| ratio.spread().median.into()), "details": details}).to_string()
}

fn micros(timings: &Timings) -> Spread {
    Spread::of(timings.micros.iter().copied())
}
