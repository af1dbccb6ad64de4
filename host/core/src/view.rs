//! Applies a whitelist to an entity. Rows, schemas, filters and cards all go through [`View`].

use serde::Serialize;
use serde_json::{Map, Value};

use crate::catalog::{Entity, Field};
use crate::cursor::{Anchor, Position, mark};
use crate::free_form::{as_text_beyond, without_named_secrets};
use crate::policy::{Treatment, Whitelist};
use crate::record::Record;
use crate::redact::Redactor;
use crate::text;

/// The most items shown of a field that is a list.
const MAX_ITEMS: usize = 50;

/// A record, or one of its values, after a whitelist and the redactor.
///
/// Only a [`View`] makes one. It has no other constructor, and cannot be deserialised.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Projected(Value);

impl From<Projected> for Value {
    fn from(projected: Projected) -> Self {
        projected.0
    }
}

impl Projected {
    /// The items of a list, or none.
    pub fn into_items(self) -> Vec<Self> {
        match self.0 {
            Value::Array(items) => items.into_iter().map(Self).collect(),
            _ => Vec::new(),
        }
    }

    /// How many characters it has, if it is a text.
    pub fn characters(&self) -> Option<usize> {
        self.0.as_str().map(|text| text.chars().count())
    }

    /// `count` characters of a text, after the first `from`.
    #[must_use]
    pub fn excerpt(&self, from: usize, count: usize) -> Self {
        let characters = self.0.as_str().unwrap_or_default().chars();
        Self(String::from_iter(characters.skip(from).take(count)).into())
    }

    /// A short digest, which tells whether the value has changed.
    pub fn mark(&self) -> String {
        self.0.as_str().map_or_else(|| mark(&self.0.to_string()), mark)
    }
}

/// An entity as one person sees it: the policies' whitelist, within the connector's own limits.
#[derive(Clone, Debug)]
pub struct View<'a> {
    entity: &'a Entity,
    kept: Vec<(&'a Field, Treatment)>,
}

impl<'a> View<'a> {
    /// Applies `whitelist` to `entity`. A secret is reduced to "set" whatever the whitelist says, and
    /// so is free-form JSON that holds a masked field.
    pub fn new(entity: &'a Entity, whitelist: &Whitelist) -> Self {
        let is_masked = |field: &Field| whitelist.get(&field.name).is_some_and(|it| it.is_mask());
        let holds_a_mask = |json: &Field| {
            entity.fields.iter().any(|it| it.inside.contains(&json.name) && is_masked(it))
        };
        let kept = entity.fields.iter().filter_map(|field| {
            let is_withheld = field.secret || (field.is_json() && holds_a_mask(field));
            let ceiling = if is_withheld { Treatment::Set } else { Treatment::Show };
            Some((field, whitelist.get(&field.name)?.and(ceiling)))
        });
        Self { entity, kept: kept.collect() }
    }

    pub fn entity(&self) -> &'a Entity {
        self.entity
    }

    /// The fields shown in any form, in their declared order.
    pub fn fields(&self) -> impl Iterator<Item = &'a Field> {
        self.kept.iter().map(|&(field, _)| field)
    }

    pub fn treatment(&self, field: &str) -> Option<Treatment> {
        self.find(field).map(|(_, treatment)| treatment)
    }

    /// Whether `field` is shown unmasked. Only then can it be filtered on or set.
    pub fn is_clear(&self, field: &str) -> bool {
        self.treatment(field).is_some_and(|treatment| !treatment.is_mask())
    }

    /// `record` as a row: its id, its shown fields, its url, and each nested list whose entity is
    /// among `related`. `cursor` names the place where something was cut for its size.
    pub fn row(
        &self,
        record: &Record,
        related: &[View<'_>],
        redactor: &Redactor,
        cursor: &dyn Fn(Position) -> String,
    ) -> Projected {
        let (mut row, mut cursors) = (Map::with_capacity(self.kept.len() + 2), Map::new());
        row.insert("id".into(), record.id.as_str().into());
        for &(field, treatment) in &self.kept {
            let held = record.fields.get(&field.name);
            if let Some(shown) = held.and_then(|it| treat(field, treatment, it, redactor)) {
                let rest = self.rest_of(record, field, &shown, redactor);
                cursors.extend(rest.map(|it| (field.name.clone(), cursor(it).into())));
                row.entry(&field.name).or_insert(shown);
            }
        }
        if !record.url.is_empty() {
            row.insert("url".into(), record.url.as_str().into());
        }
        if !record.left_out.is_empty() {
            row.entry("left_out").or_insert(record.left_out.clone().into());
        }
        for list in &record.related {
            let Some(view) = View::of_nested(related, &list.entity) else { continue };
            let within = |position: Position| cursor(position.within(&list.name));
            let rows = list.rows.iter().map(|it| view.row(it, &[], redactor, &within));
            row.entry(&list.name).or_insert(rows.collect());
            if list.more {
                row.entry(format!("more_{}", list.name)).or_insert(true.into());
                let edge = if list.is_end { list.rows.first() } else { list.rows.last() };
                let anchor = Anchor::new(list.rows.len(), edge.map(|it| &*it.id), None);
                cursors.insert(list.name.clone(), within(Position::Rows(None, anchor)).into());
            }
        }
        if !cursors.is_empty() {
            row.entry("cursors").or_insert(cursors.into());
        }
        Projected(row.into())
    }

    /// `record`'s `field` without the connector's limits on its size. It is redacted, and a
    /// policy's cut still applies. Null unless the field is shown unmasked.
    pub fn uncut(&self, record: &Record, field: &str, redactor: &Redactor) -> Projected {
        let Projected(mut whole) = self.whole(record, field, redactor);
        let Some((field, treatment)) = self.find(field) else { return Projected(whole) };
        if field.is_json() {
            whole = as_text_beyond(whole, limit_of(field, treatment));
        }
        if let Treatment::Cut(limit) = treatment {
            cut_texts(&mut whole, limit as usize);
        }
        Projected(whole)
    }

    /// A `value` from [`View::uncut`], within the connector's limit for `field` again.
    pub(crate) fn shortened(&self, field: &str, mut value: Value) -> Projected {
        if let Some(field) = self.entity.field(field) {
            cut_texts(&mut value, field.cut);
        }
        Projected(value)
    }

    /// Where the rest of `field` begins, if `shown` lacks a part for its size alone.
    fn rest_of(
        &self,
        record: &Record,
        field: &Field,
        shown: &Value,
        redactor: &Redactor,
    ) -> Option<Position> {
        let items = shown.as_array().map_or(std::slice::from_ref(shown), Vec::as_slice);
        items.iter().filter_map(Value::as_str).find(|text| text.ends_with('…'))?;
        let Projected(whole) = self.uncut(record, &field.name, redactor);
        let from = match &whole {
            _ if whole == *shown => return None,
            Value::String(_) => field.cut,
            Value::Array(all) => all.iter().zip(items).take_while(|(a, b)| a == b).count(),
            _ => return None,
        };
        let (id, version) = (mark(&record.id), Projected(whole).mark());
        Some(Position::Value(None, id, field.name.clone(), from, version))
    }

    /// Finds the view for a nested list of `entity`. A list with no whitelisted field is omitted
    /// entirely, since even its length is information.
    pub fn of_nested<'v>(views: &'v [Self], entity: &str) -> Option<&'v Self> {
        views.iter().find(|view| view.entity.name == entity && !view.kept.is_empty())
    }

    /// Applies `field`'s treatment to `value`. `None` if the field is hidden, or `value` is an
    /// object and the field is not free-form JSON.
    pub fn show(&self, field: &str, value: &Value, redactor: &Redactor) -> Option<Projected> {
        let (field, treatment) = self.find(field)?;
        treat(field, treatment, value, redactor).map(Projected)
    }

    /// All of `record`'s `field`, uncut, for a card that would overwrite it. Null unless the field
    /// is shown unmasked.
    pub fn whole(&self, record: &Record, field: &str, redactor: &Redactor) -> Projected {
        let field = self.entity.field(field).filter(|_| self.is_clear(field));
        Projected(field.map_or(Value::Null, |it| redacted(it, record.get(&it.name), redactor)))
    }

    fn find(&self, name: &str) -> Option<(&'a Field, Treatment)> {
        self.kept.iter().copied().find(|(field, _)| field.name == name)
    }
}

/// `value` without its secrets and, unless `field` is free-form, without any object or nested list.
pub(crate) fn redacted(field: &Field, value: &Value, redactor: &Redactor) -> Value {
    let is_scalar = |it: &&Value| !it.is_array() && !it.is_object();
    let mut whole: Value = match value {
        _ if field.is_json() => without_named_secrets(value),
        Value::Array(items) => items.iter().filter(is_scalar).cloned().collect(),
        Value::Object(_) => Value::Null,
        scalar => scalar.clone(),
    };
    redactor.redact_all(&mut whole);
    whole
}

/// The most characters of `field` in a row.
fn limit_of(field: &Field, treatment: Treatment) -> usize {
    match treatment {
        Treatment::Cut(limit) => field.cut.min(limit as usize),
        _ => field.cut,
    }
}

fn cut_texts(value: &mut Value, limit: usize) {
    match value {
        Value::String(whole) => *whole = text::shorten(std::mem::take(whole).into(), limit).into(),
        Value::Array(items) => items.iter_mut().for_each(|item| cut_texts(item, limit)),
        _ => {}
    }
}

fn treat(field: &Field, treatment: Treatment, value: &Value, redactor: &Redactor) -> Option<Value> {
    let scalar = |value| treat_scalar(field, treatment, value, redactor);
    match value {
        _ if treatment == Treatment::Set => Some(set_or_not(value).into()),
        Value::Array(_) | Value::Object(_) if field.is_json() => Some(match treatment.is_mask() {
            true => set_or_not(value).into(),
            false => {
                let limit = limit_of(field, treatment);
                let mut shown = as_text_beyond(redacted(field, value, redactor), limit);
                cut_texts(&mut shown, limit);
                shown
            }
        }),
        Value::Array(items) => {
            let more = (items.len() > MAX_ITEMS).then(|| "…".into());
            Some(items.iter().take(MAX_ITEMS).filter_map(scalar).chain(more).collect())
        }
        _ => scalar(value),
    }
}

fn treat_scalar(
    field: &Field,
    treatment: Treatment,
    value: &Value,
    redactor: &Redactor,
) -> Option<Value> {
    let text = match value {
        // A whole object would carry keys that no whitelist named.
        Value::Array(_) | Value::Object(_) => return None,
        Value::String(text) => redactor.redact(text),
        Value::Bool(_) | Value::Number(_) if treatment.is_mask() => {
            redactor.redact(&value.to_string()).into_owned().into()
        }
        _ => return Some(value.clone()),
    };
    let shown = match treatment {
        Treatment::Show | Treatment::Cut(_) => text,
        // Every mask tells whether there is a value, so that `set` shows no more than any of them.
        Treatment::Last(_) | Treatment::Email if text.is_empty() => text,
        Treatment::Last(count) => mask_all_but_last(&text, count as usize).into(),
        Treatment::Email => mask_email(&text).into(),
        Treatment::Set => set_or_not(value).into(),
    };
    Some(text::shorten(shown, limit_of(field, treatment)).into())
}

fn set_or_not(value: &Value) -> &'static str {
    let unset = match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => false,
    };
    if unset { "not set" } else { "set" }
}

/// Masks a value of `count` characters or fewer entirely, since it would otherwise show in full.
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
    use serde_json::json;

    use super::Treatment::{Cut, Email, Last, Set, Show};
    use super::*;

    fn shown(field: Field, treatment: Treatment, value: Value) -> Option<Value> {
        let whitelist = [(field.name.clone(), treatment)].into_iter().collect();
        let entity = Entity::new("thing", vec![field]);
        View::new(&entity, &whitelist)
            .show("it", &value, &Redactor::holding(["s3cr3t-key"]).unwrap())
            .map(Value::from)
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

    /// A treatment shows no more than another if it tells no two values apart that the other cannot.
    #[test]
    fn treatments_compare_and_combine_by_what_they_show_of_values() {
        let all = [Show, Cut(1), Cut(3), Last(1), Last(2), Last(4), Email, Set];
        let texts =
            " 1 2 12 13 123 124 1234 1235 12345 12346 22345 abc1@x.org abc2@x.org abc1@y.org";
        let values = Vec::from_iter(texts.split(' ').map(Value::from));
        let of = |treatment| {
            let each =
                values.iter().map(|it| shown(Field::new("it", "text"), treatment, it.clone()));
            Vec::from_iter(each)
        };
        let tells_more = |this, other| {
            let pairs = Vec::from_iter(of(this).into_iter().zip(of(other)));
            pairs.iter().any(|a| pairs.iter().any(|b| a.0 != b.0 && a.1 == b.1))
        };
        for (a, b) in all.into_iter().flat_map(|a| all.map(|b| (a, b))) {
            assert!(a.exceeds(b) || !tells_more(a, b), "{a} after {b}");
            assert!(!tells_more(a.and(b), a), "{a} and {b}");
        }
        assert!(tells_more(Last(2), Last(4)) && tells_more(Email, Cut(3)));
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
