use serde::{Deserialize, Serialize};

use crate::policy::Treatment;
use crate::view::View;

/// What a card shows or sets of one entity. An approver must be allowed to see all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Disclosure {
    pub entity: String,
    /// The records that it shows, besides those that it changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<String>,
    /// Each field, as the card treats it.
    pub fields: Vec<(String, Treatment)>,
}

impl Disclosure {
    /// These `fields` of `entity`, unmasked.
    pub fn in_clear<'a>(entity: &str, fields: impl IntoIterator<Item = &'a str>) -> Self {
        let mut fields = Vec::from_iter(fields);
        fields.sort_unstable();
        fields.dedup();
        let fields = fields.into_iter().map(|field| (field.into(), Treatment::Show)).collect();
        Self { entity: entity.into(), ids: Vec::new(), fields }
    }

    /// Those of `fields` that `view` shows, as it does.
    pub fn as_in<'a>(view: &View<'_>, fields: impl IntoIterator<Item = &'a str>) -> Self {
        let fields = fields.into_iter().filter_map(|it| Some((it.into(), view.treatment(it)?)));
        Self { entity: view.entity().name.clone(), ids: Vec::new(), fields: fields.collect() }
    }

    /// All that `view` shows, for a text of the application's that could quote any of it.
    pub fn of_all(view: &View<'_>) -> Self {
        Self::as_in(view, view.fields().map(|field| field.name.as_str()))
    }

    /// Whether `view` shows at least as much of every field. A cut hides nothing.
    pub fn is_within(&self, view: &View<'_>) -> bool {
        self.fields.iter().all(|(field, shown)| {
            let allows =
                |most: Treatment| !most.is_mask() || (shown.is_mask() && !shown.exceeds(most));
            view.treatment(field).is_some_and(allows)
        })
    }
}
