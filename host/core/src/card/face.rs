//! What a card leads with: its sentence and its context. Every record's value comes through a [`View`].

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Effect, PendingEffects, Pin, SentencePart, Shown, ShownFact, ShownRecord};
use crate::arguments::Arguments;
use crate::catalog::{Piece, Process, Reference, Sentence};
use crate::policy::Treatment;
use crate::record::Record;
use crate::redact::Redactor;
use crate::text::{self, Untrusted};
use crate::view::View;

/// The most characters of one value in a sentence.
const MAX_IN_SENTENCE: usize = 80;
/// The most items of a list that a sentence names.
const MAX_ITEMS: usize = 3;
/// The most characters of a value in the context, and of one that is kept for comparison.
const MAX_VALUE: usize = 300;

/// Where a change's sentence and context came from, and the values that its person could see then.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quoted {
    /// The fields of its own records that they show.
    pub fields: BTreeSet<String>,
    pub related: Vec<QuotedRecord>,
    /// By record id, each pinned field that the person could see, as they could see it.
    pub seen: BTreeMap<String, Map<String, Value>>,
    /// If it has several records, what it takes to word it for fewer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wording: Option<Wording>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Wording {
    /// What one record is called.
    singular: Untrusted,
    sentence: Vec<Slot>,
}

/// A piece of a sentence that holds for any of its records, since they agree on each of its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Slot {
    Part(SentencePart),
    Records,
    Count,
}

impl Quoted {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A related record, pinned by the fields that the card shows of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuotedRecord {
    pub entity: String,
    pub pin: Pin,
    pub seen: Map<String, Value>,
    /// The ids of the change's records that lead to it. Empty where an input does.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub of: BTreeSet<String>,
    /// Whether the card shows a value that one of its earlier changes is yet to write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_foreseen: bool,
}

impl QuotedRecord {
    /// Whether it is shown beside this `record` of its change, or beside one that has no pin.
    pub fn is_beside(&self, record: Option<&Pin>) -> bool {
        self.of.is_empty() || record.is_none_or(|it| self.of.contains(&it.id))
    }
}

/// The records that one relation of a change leads to.
pub struct Relation<'a> {
    pub label: Untrusted,
    pub view: View<'a>,
    /// By the id of the change's record that leads there, or `None` where an input does.
    pub records: BTreeMap<Option<String>, Record>,
}

/// All that one change's sentence and context are made of.
pub struct Face<'a> {
    pub process: &'a Process,
    pub inputs: &'a Arguments,
    pub view: Option<&'a View<'a>>,
    /// In the card's order, as the `earlier` changes will leave them.
    pub records: &'a [Record],
    /// By name, as they are now.
    pub relations: &'a BTreeMap<String, Relation<'a>>,
    pub earlier: &'a PendingEffects,
    pub redactor: &'a Redactor,
}

impl Face<'_> {
    /// Writes the sentence and the context on `shown`, and makes `pins` watch what they show.
    pub fn fill(&self, shown: &mut Shown, pins: &mut [Pin]) -> Quoted {
        let (sentence, used) = self.sentence(shown).unwrap_or_default();
        shown.sentence = shown.worded(&sentence);
        let context = Vec::from_iter(self.process.context.iter().map(|it| self.reference(it)));
        context.iter().for_each(|&reference| self.add_fact(reference, shown));

        let several = self.view.filter(|_| shown.records.len() > 1);
        let wording = several.map(|it| Wording { singular: it.entity().label.clone(), sentence });
        let mut quoted = Quoted { wording, ..Quoted::default() };
        let all = [&used[..], &context[..]].concat();
        for (pin, record) in pins.iter_mut().zip(self.records) {
            let Some(view) = self.view else { break };
            for &reference in &all {
                let Reference::Field(field) = reference else { continue };
                if self.show(view, record, field).is_none() {
                    continue;
                }
                // The card's own requests may move a field that no effect declares. So a field is
                // compared again before the request only where none of them could explain a change.
                let is_first = self.earlier.is_empty() && self.records.len() == 1;
                let is_untouched = !self.earlier.touches(&view.entity().name, &record.id);
                match is_first || (is_untouched && used.contains(&reference)) {
                    true => pin.watch(record, field),
                    false => pin.quote(record, field),
                }
                quoted.fields.insert(field.into());
            }
            quoted.seen.insert(pin.id.clone(), seen(pin, record, view, self.redactor));
        }
        quoted.seen.retain(|_, values| !values.is_empty());
        for (name, relation) in self.relations {
            quoted.related.extend(self.pins_of(name, relation, &all));
        }
        quoted
    }

    fn reference<'n>(&self, name: &'n str) -> Reference<'n> {
        self.process.reference(name)
    }

    /// The sentence, and what it refers to. `None` if it lacks a value that it cannot do without.
    fn sentence(&self, shown: &Shown) -> Option<(Vec<Slot>, Vec<Reference<'_>>)> {
        let Sentence { clauses, .. } = self.process.sentence.as_ref()?;
        let (mut parts, mut used) = (Vec::new(), Vec::new());
        for clause in clauses {
            let mut references = Vec::new();
            let mut each = Vec::new();
            for piece in &clause.pieces {
                each.push(match piece {
                    Piece::Words(words) => {
                        Some(vec![Slot::Part(SentencePart::words(self.redactor.redact(words)))])
                    }
                    Piece::Placeholder(name) => {
                        references.push(self.reference(name));
                        self.slots_of(self.reference(name), shown)
                    }
                });
            }
            match each.into_iter().collect::<Option<Vec<_>>>() {
                Some(each) => {
                    parts.extend(each.into_iter().flatten());
                    used.extend(references);
                }
                None if clause.is_optional => {}
                None => return None,
            }
        }
        Some((parts, used))
    }

    fn slots_of(&self, reference: Reference<'_>, shown: &Shown) -> Option<Vec<Slot>> {
        let value = match reference {
            Reference::Records => return shown.records_in_words().map(|_| vec![Slot::Records]),
            Reference::Count => return Some(vec![Slot::Count]),
            Reference::Id => match &shown.records[..] {
                [record] if shown.created_by.is_none() => record.id.as_str().into(),
                _ => return None,
            },
            Reference::Input(path) => self.inputs.get(path).cloned().or_else(|| {
                let (name, members) = path.split_once('.')?;
                members.split('.').try_fold(self.inputs.get(name)?, |it, key| it.get(key)).cloned()
            })?,
            Reference::Field(field) | Reference::Related(_, field) => {
                // "set" would read as the value itself.
                if self.view_of(reference)?.treatment(field)? == Treatment::Set {
                    return None;
                }
                the_same(self.values(reference))?
            }
        };
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let mut parts = Vec::new();
        for item in items.iter().take(MAX_ITEMS) {
            let spelt = text::spelt(item).filter(|it| !it.trim().is_empty())?;
            parts.extend((!parts.is_empty()).then(|| SentencePart::words(", ")));
            parts.push(SentencePart::value(&spelt));
        }
        parts.extend((items.len() > MAX_ITEMS).then(|| SentencePart::words(" and more")));
        (!parts.is_empty()).then(|| parts.into_iter().map(Slot::Part).collect())
    }

    /// Adds one item of the context: once if the records agree on it, and otherwise to each.
    fn add_fact(&self, reference: Reference<'_>, shown: &mut Shown) {
        let Some(label) = self.label_of(reference) else { return };
        let label = self.redactor.excerpt(&label, MAX_VALUE);
        let fact = |value| ShownFact { label: label.clone(), value: brief(value) };
        let values = self.values(reference);
        match the_same(values.clone()) {
            Some(value) => shown.context.push(fact(value)),
            None => {
                for (record, value) in shown.records.iter_mut().zip(values) {
                    record.context.extend(value.map(fact));
                }
            }
        }
    }

    fn label_of(&self, reference: Reference<'_>) -> Option<Untrusted> {
        let entity = self.view_of(reference)?.entity();
        match reference {
            Reference::Field(field) => Some(entity.field(field)?.label.clone()),
            Reference::Related(name, field) => {
                let (of, label) = (&self.relations.get(name)?.label, &entity.field(field)?.label);
                Some(match entity.title.as_deref() == Some(field) {
                    true => of.clone(),
                    false => format!("{} › {}", of.raw(), label.raw()).into(),
                })
            }
            _ => None,
        }
    }

    fn view_of(&self, reference: Reference<'_>) -> Option<&View<'_>> {
        match reference {
            Reference::Related(name, _) => Some(&self.relations.get(name)?.view),
            _ => self.view,
        }
    }

    /// The value for each record, or the one value of a change that has none.
    fn values(&self, reference: Reference<'_>) -> Vec<Option<Value>> {
        let value = |record: Option<&Record>| match reference {
            Reference::Field(field) => self.show(self.view?, record?, field),
            Reference::Related(name, field) => {
                let Relation { view, records, .. } = self.relations.get(name)?;
                let own = record.map(|it| it.id.clone());
                let mut related = records.get(&None).or(records.get(&own))?.clone();
                self.earlier.apply(&view.entity().name, &mut related);
                self.show(view, &related, field)
            }
            _ => None,
        };
        match self.records {
            [] => vec![value(None)],
            records => records.iter().map(|it| value(Some(it))).collect(),
        }
    }

    /// `None` if the field is hidden, or the application did not give it.
    fn show(&self, view: &View<'_>, record: &Record, field: &str) -> Option<Value> {
        view.show(field, record.fields.get(field)?, self.redactor).map(Value::from)
    }

    /// A pin for each record of the relation `name`, by those of its fields that are shown.
    fn pins_of(
        &self,
        name: &str,
        Relation { view, records, .. }: &Relation<'_>,
        references: &[Reference<'_>],
    ) -> Vec<QuotedRecord> {
        let fields = Vec::from_iter(references.iter().filter_map(|it| match *it {
            Reference::Related(of, field) if of == name => Some(field),
            _ => None,
        }));
        let distinct = BTreeMap::from_iter(records.values().map(|it| (&it.id, it)));
        let each = distinct.into_values().map(|record| {
            let shown = fields.iter().copied().filter(|it| self.show(view, record, it).is_some());
            let pin = Pin::new(record, shown);
            let seen = seen(&pin, record, view, self.redactor);
            let leading = records.iter().filter(|(_, it)| it.id == record.id);
            let of = leading.map(|(own, _)| own.clone()).collect::<Option<_>>().unwrap_or_default();
            let entity = view.entity().name.clone();
            let mut written = self.earlier.on(&entity, &record.id).iter().filter_map(Effect::field);
            let is_foreseen = written.any(|it| seen.contains_key(it));
            QuotedRecord { entity, pin, seen, of, is_foreseen }
        });
        each.filter(|it| !it.seen.is_empty()).collect()
    }
}

impl SentencePart {
    fn words(words: impl ToString) -> Self {
        Self::Words(words.to_string().into())
    }

    fn value(value: &str) -> Self {
        Self::Value(Untrusted::new(text::cut(value, MAX_IN_SENTENCE)))
    }
}

impl Shown {
    /// Narrows this change, which `quoted` belongs to, to these of its `records`.
    #[doc(hidden)]
    pub fn keep_only(&mut self, records: Vec<ShownRecord>, Quoted { wording, .. }: &Quoted) {
        if records.len() == self.records.len() {
            return;
        }
        if records.len() == 1 {
            self.kind = Some(wording.as_ref().map_or("record".into(), |it| it.singular.clone()));
        }
        self.records = records;
        self.sentence = self.worded(wording.as_ref().map_or(&[], |it| &it.sentence));
    }

    /// `sentence` for these records. Without one, the label and the records: "Close tasks: 14 tasks".
    fn worded(&self, sentence: &[Slot]) -> Vec<SentencePart> {
        let records = self.records_in_words().unwrap_or_default();
        if !sentence.is_empty() {
            let filled = sentence.iter().flat_map(|slot| match slot {
                Slot::Part(part) => vec![part.clone()],
                Slot::Records => records.clone(),
                Slot::Count => vec![SentencePart::words(self.records.len())],
            });
            return filled.collect();
        }
        let colon = (!records.is_empty()).then(|| SentencePart::words(": "));
        [SentencePart::Words(self.label.clone())].into_iter().chain(colon).chain(records).collect()
    }

    fn records_in_words(&self) -> Option<Vec<SentencePart>> {
        let kind = self.kind.as_ref()?.raw();
        let words = |words: String| SentencePart::words(words);
        Some(match (&self.records[..], self.created_by) {
            ([], _) => return None,
            ([_], Some(_)) => vec![words(format!("the new {kind}"))],
            (all, Some(_)) => vec![words(format!("the {} new {kind}", all.len()))],
            ([one], None) => vec![words(format!("{kind} ")), SentencePart::value(&one.id)],
            (all, None) => vec![words(format!("{} {kind}", all.len()))],
        })
    }
}

fn seen(pin: &Pin, record: &Record, view: &View<'_>, redactor: &Redactor) -> Map<String, Value> {
    let each = pin.fields().filter_map(|field| {
        Some((field.to_owned(), brief(view.show(field, record.get(field), redactor)?.into())))
    });
    each.collect()
}

/// `value`, with each text cut to what a glance can take.
pub(super) fn brief(value: Value) -> Value {
    match value {
        Value::String(whole) => text::cut(&whole, MAX_VALUE).into(),
        Value::Array(items) => items.into_iter().map(brief).collect(),
        other => other,
    }
}

fn the_same(values: Vec<Option<Value>>) -> Option<Value> {
    let mut values = values.into_iter();
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)?
}
