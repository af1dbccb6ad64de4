//! The formats in which a message may quote a value.

use jiff::civil::Date;
use serde_json::Value;

use super::escapes;
use crate::number;

/// Calls `take` with each format of each scalar inside `value`.
pub(super) fn each(value: &Value, take: &mut dyn FnMut(&str)) {
    match value {
        Value::Null => {}
        Value::Bool(flag) => take(&flag.to_string()),
        Value::Number(number) => of_text(number.as_str(), take),
        Value::String(text) => of_text(text, take),
        Value::Array(items) => items.iter().for_each(|item| each(item, take)),
        Value::Object(members) => members.values().for_each(|member| each(member, take)),
    }
}

fn of_text(text: &str, take: &mut dyn FnMut(&str)) {
    take(text);
    if let Some(decoded) = escapes::decoded(text) {
        take(&decoded.into_iter().map(|(_, character)| character).collect::<String>());
    }
    if let Some(exact) = text.parse().ok().as_ref().and_then(number::exact) {
        let shortest = exact.normalized();
        take(&shortest.to_plain_string());
        if shortest.fractional_digit_count() == 1 {
            take(&shortest.with_scale(2).to_plain_string());
        }
    }
    if let Some(date) = text.get(..10).and_then(|day| day.parse::<Date>().ok()) {
        of_date(date, take);
    }
}

/// Punctuation is ignored in the search, so only the order and the spelling of each part matter.
fn of_date(date: Date, take: &mut dyn FnMut(&str)) {
    let (day, month) = (date.day(), date.month());
    let suffix = match day {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    };
    let days = [day.to_string(), format!("{day:02}")];
    let ordinals = days.clone().map(|day| day + suffix);
    let numbers = [month.to_string(), format!("{month:02}")];
    let mut names = ["%B", "%b"].map(|format| date.strftime(format).to_string()).to_vec();
    names.extend((month == 9).then(|| "Sept".to_owned()));

    for year in [format!("{:04}", date.year()), format!("{:02}", date.year() % 100)] {
        let mut in_each_order = |day: &str, month: &str| {
            take(&format!("{day}/{month}/{year}"));
            take(&format!("{month}/{day}/{year}"));
            take(&format!("{year}/{month}/{day}"));
        };
        for day in &days {
            numbers.iter().chain(&names).for_each(|month| in_each_order(day, month));
        }
        for day in &ordinals {
            names.iter().for_each(|month| in_each_order(day, month));
        }
        for (day, month) in ordinals.iter().flat_map(|day| names.iter().map(move |it| (day, it))) {
            take(&format!("{day} of {month} {year}"));
            take(&format!("{month} the {day} {year}"));
        }
    }
}
