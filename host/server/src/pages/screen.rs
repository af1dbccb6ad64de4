//! A screen of a run: its text, its values, its summary lines and its list.

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::card::ShownScreen;
use countersign_core::run;

use super::summary::Tone;
use super::words::{Datum, Link, Text};

#[derive(Template)]
#[template(path = "screen.html")]
pub(super) struct Screen {
    label: Text,
    text: Vec<Text>,
    values: Vec<(Text, Datum)>,
    lines: Vec<Line>,
    list: Option<List>,
}

impl HtmlSafe for Screen {}

struct Line {
    tone: Tone,
    word: &'static str,
    count: Option<u64>,
    message: Text,
}

struct List {
    columns: Vec<Text>,
    rows: Vec<(Link, Vec<Datum>)>,
    more: usize,
}

impl From<&ShownScreen> for Screen {
    fn from(screen: &ShownScreen) -> Self {
        let lines = screen.lines.iter().map(|line| {
            let (tone, word) = match line.tone {
                run::Tone::Ok => (Tone::Good, "OK"),
                run::Tone::Error => (Tone::Bad, "Error"),
                run::Tone::Warning => (Tone::Unsure, "Warning"),
                _ => (Tone::Quiet, "Note"),
            };
            Line { tone, word, count: line.count, message: (&line.message).into() }
        });
        let list = screen.list.as_ref().map(|list| List {
            columns: list.columns.iter().map(Text::from).collect(),
            rows: (list.rows.iter())
                .map(|row| {
                    (
                        Link::new(&row.id, Some(&row.url)),
                        row.cells.iter().map(Datum::from).collect(),
                    )
                })
                .collect(),
            more: list.more,
        });
        Self {
            label: (&screen.label).into(),
            text: screen.text.iter().map(Text::from).collect(),
            values: screen
                .values
                .iter()
                .map(|it| ((&it.label).into(), (&it.value).into()))
                .collect(),
            lines: lines.collect(),
            list,
        }
    }
}
