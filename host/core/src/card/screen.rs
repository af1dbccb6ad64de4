use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::record::Record;
use crate::redact::Redactor;
use crate::run::{Line, Page, PageList, PageValue};
use crate::text::Untrusted;
use crate::view::View;

/// A screen of a run, as its person may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownScreen {
    /// What a person calls it.
    pub label: Untrusted,
    /// Its text.
    pub text: Vec<Untrusted>,
    /// The values that it displays, without those that are off the whitelist.
    pub values: Vec<ShownValue>,
    /// What a review found, or what the run did.
    pub lines: Vec<Line>,
    /// The records that it lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list: Option<ShownList>,
}

/// One value that a screen displays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownValue {
    /// What a person calls it.
    pub label: Untrusted,
    /// Its value.
    pub value: Value,
}

/// The first records of a screen's list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownList {
    /// The records' entity.
    pub entity: String,
    /// The name of each column that is on the whitelist.
    pub fields: Vec<String>,
    /// The label of each.
    pub columns: Vec<Untrusted>,
    /// At most ten rows.
    pub rows: Vec<ShownRow>,
    /// How many more there are.
    pub more: usize,
}

/// One row of a screen's list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownRow {
    /// The record's id.
    pub id: String,
    /// Opens it in the application.
    pub url: String,
    /// Its value in each column.
    pub cells: Vec<Value>,
}

impl ShownScreen {
    /// Converts `page`, without its list. Values that come from fields are filtered by `views`.
    #[doc(hidden)]
    pub fn new(page: &Page, views: &[View<'_>], redactor: &Redactor) -> Self {
        let clean = |text: &Untrusted| redactor.excerpt(text, MAX_TEXT);
        let show = |PageValue { label, value, field }: &PageValue| {
            let value = match (field, value) {
                (Some(from), _) => (views.iter().find(|it| it.entity().name == from.entity)?)
                    .show(&from.field, value, redactor)?
                    .into(),
                (None, Value::String(text)) => clean(&text.as_str().into()).raw().into(),
                (None, _) => Some(value).filter(|it| Record::is_flat(it))?.clone(),
            };
            Some(ShownValue { label: clean(label), value })
        };
        Self {
            label: clean(&page.screen.label),
            text: page.screen.text.iter().map(clean).collect(),
            values: page.values.iter().filter_map(show).collect(),
            lines: page.lines.clone(),
            list: None,
        }
    }
}

impl ShownList {
    /// Filters `list` through `view`. `None` if no field of its entity is whitelisted.
    #[doc(hidden)]
    pub fn new(list: &PageList, view: &View<'_>, redactor: &Redactor) -> Option<Self> {
        view.fields().next()?;
        let columns: Vec<_> = match list.columns.as_slice() {
            [] => view.fields().collect(),
            named => named
                .iter()
                .filter_map(|it| view.fields().find(|field| field.name == *it))
                .collect(),
        };
        let rows = list.rows.iter().take(PageList::ROWS).map(|record| ShownRow {
            id: redactor.redact(&record.id).into(),
            url: redactor.redact(&record.url).into(),
            cells: (columns.iter())
                .map(|it| {
                    view.show(&it.name, record.get(&it.name), redactor)
                        .map_or(Value::Null, Value::from)
                })
                .collect(),
        });
        let rows: Vec<_> = rows.collect();
        Some(Self {
            entity: list.entity.clone(),
            fields: columns.iter().map(|field| field.name.clone()).collect(),
            columns: columns.iter().map(|it| redactor.excerpt(&it.label, MAX_TEXT)).collect(),
            more: list.total.max(list.rows.len()) - rows.len(),
            rows,
        })
    }
}

/// The most characters of a label or a paragraph from the application.
pub(super) const MAX_TEXT: usize = 4000;
