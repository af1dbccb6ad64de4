//! What a benchmark found, for a person and for a program.

use serde_json::{Map, Value, json};

use crate::measure::{Series, Spread, number};

/// One benchmark's findings.
#[derive(Default)]
pub struct Report {
    pub ratios: Vec<Ratio>,
    /// Those that stand by themselves, by key.
    figures: Vec<(&'static str, Series)>,
}

/// One series over another, round by round.
pub struct Ratio {
    pub key: &'static str,
    pub over: Series,
    pub under: Series,
    target: Target,
}

/// What a ratio's median must be.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Report {
    pub fn ratio(&mut self, key: &'static str, over: &Series, under: &Series, target: Target) {
        self.ratios.push(Ratio { key, over: over.clone(), under: under.clone(), target });
    }

    pub fn figure(&mut self, key: &'static str, series: &Series) {
        self.figures.push((key, series.clone()));
    }

    pub fn is_met(&self) -> bool {
        self.ratios.iter().all(Ratio::is_met)
    }

    pub fn is_empty(&self) -> bool {
        self.ratios.is_empty() && self.figures.is_empty()
    }

    /// The ratios, and then every series once. It reads as Markdown, and in a terminal.
    pub fn table(&self) -> String {
        let ratios = self.ratios.iter().map(|ratio| {
            let target = match ratio.target {
                Target::AtLeast(least) => format!("at least {least}"),
                Target::AtMost(most) => format!("at most {most}"),
                Target::None => String::new(),
            };
            let outcome = if ratio.is_met() { "" } else { ": **missed**" };
            row(format!("`{}`", ratio.key), ratio.spread(), number, target + outcome)
        });
        let mut series = Vec::new();
        let compared = self.ratios.iter().flat_map(|ratio| [&ratio.over, &ratio.under]);
        for it in compared.chain(self.figures.iter().map(|(_, it)| it)) {
            if !series.contains(&it) {
                series.push(it);
            }
        }
        let series = series
            .into_iter()
            .map(|it| row(it.name.clone(), it.spread(), |n| it.unit.show(n), String::new()));
        let head = ["", "Median", "10th to 90th percentile", "Target"].map(String::from);
        aligned(&Vec::from_iter([head].into_iter().chain(ratios).chain(series)))
    }
}

impl Ratio {
    pub fn spread(&self) -> Spread {
        let rounds = self.over.samples.iter().zip(&self.under.samples);
        Spread::of(rounds.map(|(over, under)| over / under))
    }

    fn is_met(&self) -> bool {
        match self.target {
            Target::AtLeast(least) => self.spread().median >= least,
            Target::AtMost(most) => self.spread().median <= most,
            Target::None => true,
        }
    }
}

pub fn json<'a>(reports: impl Iterator<Item = &'a Report>) -> Value {
    let spread = |Spread { low, median, high }| json!({"p10": low, "median": median, "p90": high});
    let series = |it: &Series| json!({"name": it.name, it.unit.name(): spread(it.spread())});
    let [mut ratios, mut details, mut figures] = [(); 3].map(|()| Map::new());
    for report in reports {
        for ratio in &report.ratios {
            let mut detail = json!({
                "ratio": spread(ratio.spread()),
                "met": ratio.is_met(),
                "rounds": ratio.over.samples.len(),
                "over": series(&ratio.over),
                "under": series(&ratio.under),
            });
            match ratio.target {
                Target::AtLeast(least) => detail["at_least"] = least.into(),
                Target::AtMost(most) => detail["at_most"] = most.into(),
                Target::None => {}
            }
            ratios.insert(ratio.key.into(), ratio.spread().median.into());
            details.insert(ratio.key.into(), detail);
        }
        figures.extend(report.figures.iter().map(|(key, it)| (key.to_string(), series(it))));
    }
    json!({"ratios": ratios, "details": details, "figures": figures})
}

fn row(name: String, spread: Spread, show: impl Fn(f64) -> String, target: String) -> [String; 4] {
    let (low, high) = (show(spread.low), show(spread.high));
    let range = if spread.low == spread.high { String::new() } else { format!("{low} to {high}") };
    [name, show(spread.median), range, target]
}

/// The first row is the head.
fn aligned(rows: &[[String; 4]]) -> String {
    let [a, b, c, d] = [0, 1, 2, 3]
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |[name, median, range, target]: &[String; 4]| {
        format!("| {name:a$} | {median:>b$} | {range:>c$} | {target:d$} |\n")
    };
    let rule = format!("|-{0:-<a$}-|-{0:-<b$}:|-{0:-<c$}:|-{0:-<d$}-|\n", "");
    [line(&rows[0]), rule].into_iter().chain(rows[1..].iter().map(line)).collect()
}
