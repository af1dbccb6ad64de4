//! What a person may be shown of an entity. Rows, schemas, filters and cards all ask here.

use serde_json::{Value, json};

use crate::catalog::{Entity, Field, Parameter};
use crate::json::{Json, Object};
use crate::policy::{Treatment, Whitelist};
use crate::record::Record;
use crate::redact::Redactor;
use crate::text;

/// The most items shown of a field that is a list.
const MAX_ITEMS: usize = 50;

/// An entity as one person sees it: the policies' whitelist, within the connector's own limits.
#[derive(Clone, Debug)]
pub struct View<'a> {
    entity: &'a Entity,
    kept: Vec<(&'a Field, Treatment)>,
}

impl<'a> View<'a> {
    /// Applies `whitelist` to `entity`. A secret is reduced to "set" whatever the whitelist says.
    pub fn new(entity: &'a Entity, whitelist: &Whitelist) -> Self {
        let kept = entity.fields.iter().filter_map(|field| {
            let ceiling = if field.secret { Treatment::Set } else { Treatment::Show };
            Some((field, whitelist.get(&field.name)?.and(ceiling)))
        });
        Self { entity, kept: kept.collect() }
    }

    /// The entity.
    pub fn entity(&self) -> &'a Entity {
        self.entity
    }

    /// The fields shown in any form, in their declared order.
    pub fn fields(&self) -> impl Iterator<Item = &'a Field> {
        self.kept.iter().map(|&(field, _)| field)
    }

    /// How `field` is shown, if it is.
    pub fn treatment(&self, field: &str) -> Option<Treatment> {
        self.find(field).map(|(_, treatment)| treatment)
    }

    /// Whether `field` is shown unmasked. Only then can it be filtered on or set.
    pub fn is_clear(&self, field: &str) -> bool {
        self.treatment(field).is_some_and(|treatment| !treatment.is_mask())
    }

    /// Whether `parameter` reveals nothing of this entity that the rows would not.
    pub fn offers(&self, parameter: &Parameter) -> bool {
        parameter.covers.iter().all(|field| self.is_clear(field))
    }

    /// `record` as a row: its id, its shown fields and its url.
    pub fn row<'r>(&self, record: &'r Record, redactor: &Redactor) -> Object<'r>
    where
        'a: 'r,
    {
        let mut row = Object::with_capacity(self.kept.len() + 2);
        row.add("id", record.id.as_str());
        for &(field, treatment) in &self.kept {
            let shown =
                record.fields.get(&field.name).and_then(|it| treat(field, treatment, it, redactor));
            if let Some(shown) = shown {
                row.add(&field.name, shown);
            }
        }
        row.set("url", record.url.as_str());
        row
    }

    /// `value` as it is shown under `field`, if it is.
    pub fn show(&self, field: &str, value: &Value, redactor: &Redactor) -> Option<Value> {
        let (field, treatment) = self.find(field)?;
        treat(field, treatment, value, redactor).map(|shown| json!(shown))
    }

    fn find(&self, name: &str) -> Option<(&'a Field, Treatment)> {
        self.kept.iter().copied().find(|(field, _)| field.name == name)
    }
}

fn treat<'v>(
    field: &Field,
    treatment: Treatment,
    value: &'v Value,
    redactor: &Redactor,
) -> Option<Json<'v>> {
    let scalar = |value| treat_scalar(field, treatment, value, redactor);
    match value {
        _ if treatment == Treatment::Set => Some(set_or_not(value).into()),
        Value::Array(items) => {
            let more = (items.len() > MAX_ITEMS).then(|| "…".into());
            Some(items.iter().take(MAX_ITEMS).filter_map(scalar).chain(more).collect())
        }
        _ => scalar(value),
    }
}

fn treat_scalar<'v>(
    field: &Field,
    treatment: Treatment,
    value: &'v Value,
    redactor: &Redactor,
) -> Option<Json<'v>> {
    let text = match value {
        // A whole object would carry keys that no whitelist named.
        Value::Array(_) | Value::Object(_) => return None,
        Value::String(text) => redactor.redact(text),
        Value::Bool(_) | Value::Number(_) if treatment.is_mask() => {
            redactor.redact(&value.to_string()).into_owned().into()
        }
        _ => return Some(Json::Value(value)),
    };
    let (shown, limit) = match treatment {
        Treatment::Show => (text, field.cut),
        Treatment::Cut(limit) => (text, field.cut.min(limit as usize)),
        Treatment::Last(count) => (mask_all_but_last(&text, count as usize).into(), field.cut),
        Treatment::Email => (mask_email(&text).into(), field.cut),
        Treatment::Set => (set_or_not(value).into(), field.cut),
    };
    Some(Json::Text(text::shorten(shown, limit)))
}

fn set_or_not(value: &Value) -> &'static str {
    let unset = match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    };
    if unset { "not set" } else { "set" }
}

/// A value no longer than `count` would be shown whole, so none of it is.
fn mask_all_but_last(text: &str, count: usize) -> String {
    match text.chars().count().checked_sub(count) {
        Some(hidden @ 1..) => "****".chars().chain(text.chars().skip(hidden)).collect(),
        _ => "****".into(),
    }
}

/// Anything but one plain address is masked whole, since its tail could be any text.
fn mask_email(text: &str) -> String {
    let is_domain = |it: &str| it.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-'));
    match text.split_once('@') {
        Some((name, domain)) if is_domain(domain) => {
            let initial = name.chars().next().filter(|_| name.chars().count() > 1);
            format!("{}***@{domain}", String::from_iter(initial))
        }
        _ => "***".into(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Treatment::{Cut, Email, Last, Set, Show};
    use super::*;

    fn shown(field: Field, treatment: Treatment, value: Value) -> Option<Value> {
        let whitelist = [(field.name.clone(), treatment)].into_iter().collect();
        let entity = Entity::new("thing", vec![field]);
        View::new(&entity, &whitelist).show(
            "it",
            &value,
            &Redactor::holding(["s3cr3t-key"]).unwrap(),
        )
    }

    #[rstest]
    #[case(Show, json!("key s3cr3t-key"), json!("key [redacted]"))]
    #[case(Cut(6), json!("key s3cr3t-key"), json!("key [r…"))]
    #[case(Last(4), json!("s3cr3t-key"), json!("****ted]"))]
    #[case(Last(4), json!(4111_1111), json!("****1111"))]
    #[case(Last(4), json!("1234"), json!("****"))]
    #[case(Email, json!("ada@example.org"), json!("a***@example.org"))]
    #[case(Email, json!("a@example.org"), json!("***@example.org"))]
    #[case(Email, json!("ada@example.org, bo@example.org"), json!("***"))]
    #[case(Email, json!(["ada@example.org", null]), json!(["a***@example.org", null]))]
    #[case(Set, json!(false), json!("set"))]
    #[case(Set, json!(""), json!("not set"))]
    #[case(Show, json!([1, {"hidden": 2}, [3]]), json!([1]))]
    fn each_treatment_shows_only_its_part(
        #[case] treatment: Treatment,
        #[case] value: Value,
        #[case] expected: Value,
    ) {
        assert_eq!(shown(Field::new("it", "text"), treatment, value), Some(expected));
    }

    #[test]
    fn an_object_is_never_shown() {
        assert_eq!(shown(Field::new("it", "text"), Show, json!({"email": "x"})), None);
    }

    #[test]
    fn no_policy_reveals_a_secret_or_lifts_a_cut() {
        let secret = Field { secret: true, ..Field::new("it", "text") };
        assert_eq!(shown(secret, Show, json!("value")), Some(json!("set")));
        let short = Field { cut: 2, ..Field::new("it", "text") };
        assert_eq!(shown(short, Cut(9000), json!("value")), Some(json!("va…")));
    }
}
