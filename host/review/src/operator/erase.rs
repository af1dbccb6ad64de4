//! Erases the stored values about a record or a person, without breaking the audit chain.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_core::action::READ_MORE;
use countersign_core::catalog::Catalog;
use countersign_core::evidence::{Evidence, Question};
use countersign_core::result::ToolResult;
use countersign_core::scope;
use countersign_engine::Error;
use countersign_store::{Entry, Row, StoredEvidence, Touched};
use serde::Serialize;
use serde_json::Value;

use super::list::in_words;
use super::{Operator, Progress, Selection};

/// The maximum number of entries that one erasure entry lists.
const BATCH: usize = 1000;

const UNSEARCHED_FOR_A_RECORD: [&str; 3] = [
    "fields of other records, refusals, and inputs without `id_of`, that mention it",
    "searches that did not return it, and creations that gave no id",
    "questions, plans, and results of a host's own tools",
];
const UNSEARCHED_FOR_A_PERSON: &str = "records of the application that describe the person";
const NEVER_REACHED: &str = "backups, and rows that PostgreSQL has yet to vacuum";

/// What to erase.
#[derive(Clone, Debug)]
pub enum Erasure {
    /// A record. `entity` and `application` are required only if the log has that id under several.
    Record { id: String, entity: Option<String>, application: Option<String> },
    /// The person with this name or id.
    Person(String),
}

/// What an erasure did, or would do.
#[derive(Debug, Default, Serialize)]
pub struct Erased {
    /// The number of entries whose evidence was erased.
    pub entries: u64,
    /// The number of closed cards deleted.
    pub cards: u64,
    /// The number of questions, plans, batches and cached results deleted.
    pub conversation_items: u64,
    /// The cards that stay, because they are pending or running.
    pub open_cards: Vec<String>,
    /// Places that were not searched, where values may remain.
    pub not_searched: Vec<String>,
}

/// Where a record is, as far as that is known.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    application: Option<String>,
    entity: Option<String>,
}

/// The entries and cards that concern one record or person.
#[derive(Default)]
struct Matches {
    /// The entries that have evidence.
    seqs: BTreeSet<i64>,
    cards: BTreeSet<String>,
}

impl Operator {
    /// Deletes the evidence and closed cards that concern `whose`. `trial` is a dry run.
    pub async fn erase(
        &self,
        whose: Erasure,
        trial: bool,
        progress: Progress<'_>,
    ) -> Result<Erased, Error> {
        let mut erased = Erased::default();
        let matches = match whose {
            Erasure::Record { id, entity, application } => {
                let record = Some(id.clone());
                let Selection { application, entity, .. } = self
                    .resolve(Selection { application, record, entity, ..Default::default() })
                    .await?;
                let (catalogs, given) = (self.catalogs(None).await?, Kind { application, entity });
                let (Kind { application, entity }, matches) =
                    self.find_record(&id, given, &catalogs, progress, &mut erased).await?;
                let is_anothers = |tool: &str| {
                    let owner = self.split_name(tool).zip(application.as_deref());
                    owner.is_some_and(|((owner, _), meant)| owner != meant)
                };
                let concerns = |result: &ToolResult| {
                    let card = result.head()["card"].as_str();
                    card.is_some_and(|card| matches.cards.contains(card))
                        || tool_of(result).is_some_and(|tool| {
                            !is_anothers(&tool)
                                && returns(result, &tool, &catalogs, entity.as_deref(), &id)
                        })
                };
                erased.conversation_items =
                    self.store.conversations().erase_batches(concerns, trial).await?;
                erased.not_searched.extend(UNSEARCHED_FOR_A_RECORD.map(String::from));
                matches
            }
            Erasure::Person(name) => {
                let person = Selection { person: Some(name), ..Default::default() };
                let person = self.resolve(person).await?.person.unwrap_or_default();
                let matches = self.find_person(&person, progress, &mut erased).await?;
                erased.conversation_items =
                    self.store.conversations().erase_conversations(&person, trial).await?;
                if !trial {
                    self.store.people().erase_former_names(&person).await?;
                }
                erased.not_searched.push(UNSEARCHED_FOR_A_PERSON.into());
                matches
            }
        };
        erased.not_searched.push(NEVER_REACHED.into());

        erased.entries = matches.seqs.len() as u64;
        let seqs = Vec::from_iter(matches.seqs);
        for batch in seqs.chunks(BATCH).filter(|_| !trial) {
            self.store.audit().erase_evidence(batch.to_vec()).await?;
        }
        for card in matches.cards {
            match self.store.cards().erase_card(&card, trial).await? {
                Some(true) => erased.cards += 1,
                Some(false) => erased.open_cards.push(card),
                None => {}
            }
        }
        if !trial {
            // An interrupted prune leaves rows before the log's start, which the search skips. The
            // sweep deletes them.
            self.store.audit().sweep().await?;
            self.store.audit().purge_deleted().await?;
        }
        Ok(erased)
    }

    async fn find_person(
        &self,
        person: &str,
        progress: Progress<'_>,
        erased: &mut Erased,
    ) -> Result<Matches, Error> {
        let mut matches = Matches::default();
        let visit = async |row: Row, entry: Entry| {
            if entry.person.as_deref() == Some(person) {
                matches.add(row.seq, &entry, &self.store.audit().beside(&row, &entry));
            }
            Ok(true)
        };
        let unreadable = self.each_selected(Selection::default(), true, progress, visit).await?;
        erased.not_searched.extend(in_words(&unreadable));
        Ok(matches)
    }

    /// Finds the matches for the record `id`. Also returns its kind, as `given` or found.
    async fn find_record(
        &self,
        id: &str,
        given: Kind,
        catalogs: &[Arc<Catalog>],
        progress: Progress<'_>,
        erased: &mut Erased,
    ) -> Result<(Kind, Matches), Error> {
        let mut by_kind = BTreeMap::<Kind, Matches>::new();
        let (mut with_inputs, mut damaged) = (Vec::new(), 0);
        let visit = async |row: Row, entry: Entry| {
            let stored = self.store.audit().beside(&row, &entry);
            let kind =
                |entity| Kind { application: entry.application.clone(), entity: Some(entity) };
            let touched = entry.touched.iter().filter(|it| it.ids.iter().any(|it| it == id));
            let mut entities = Vec::from_iter(touched.map(|touched| touched.entity.clone()));
            match &stored {
                StoredEvidence::Evidence(evidence) => {
                    entities.extend(entities_called_on(evidence, id).into_iter().cloned());
                    entities.extend(entities_named(evidence, catalogs, id));
                    let judged = entities_judged(evidence, id).into_iter();
                    // Only the evidence has its fields, so the entry's card stays.
                    for entity in judged {
                        by_kind.entry(kind(entity.clone())).or_default().seqs.insert(row.seq);
                    }
                    if let Some(card) = entry.card.as_ref().filter(|_| has_inputs(evidence)) {
                        with_inputs.push((card.clone(), row.seq));
                    }
                }
                StoredEvidence::Damaged => damaged += u64::from(entities.is_empty()),
                StoredEvidence::Nothing | StoredEvidence::Missing => {}
            }
            for entity in entities {
                by_kind.entry(kind(entity)).or_default().add(row.seq, &entry, &stored);
            }
            Ok(true)
        };
        let own = Selection { application: given.application.clone(), ..Selection::default() };
        let unreadable = self.each_selected(own, true, progress, visit).await?;
        erased.not_searched.extend(in_words(&unreadable));

        by_kind.retain(|kind, _| given.entity.is_none() || kind.entity == given.entity);
        require_one(id, ["applications", "application"], by_kind.keys().map(|it| &it.application))?;
        require_one(id, ["entities", "entity"], by_kind.keys().map(|it| &it.entity))?;
        let (kind, mut matches) = by_kind.pop_first().unwrap_or((given, Matches::default()));
        // Any of a card's decisions may repeat its inputs: those of a record that had no id yet, or
        // those of its other changes.
        let inputs = with_inputs.into_iter().filter(|(card, _)| matches.cards.contains(card));
        matches.seqs.extend(inputs.map(|(_, seq)| seq));
        if damaged > 0 {
            erased.not_searched.push(format!("entries whose evidence is damaged: {damaged}"));
        }
        Ok((kind, matches))
    }
}

/// Fails if the record `id` was `found` under several names, among which `option` chooses.
fn require_one<'a>(
    id: &str,
    [things, option]: [&str; 2],
    found: impl Iterator<Item = &'a Option<String>>,
) -> Result<(), Error> {
    let names = Vec::from_iter(BTreeSet::from_iter(found.map(|it| it.as_deref().unwrap_or("-"))));
    if names.len() < 2 {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "the log has a record `{id}` of several {things}; give one with --{option}: {}",
        names.join(", ")
    )))
}

impl Matches {
    fn add(&mut self, seq: i64, entry: &Entry, stored: &StoredEvidence) {
        self.seqs.extend(
            matches!(stored, StoredEvidence::Evidence(_) | StoredEvidence::Damaged).then_some(seq),
        );
        self.cards.extend(entry.card.clone());
    }
}

/// The entity of each call in `evidence` that was about a record with this `id`. A refused call
/// touched nothing, but its evidence may still hold the record's fields.
fn entities_called_on<'a>(evidence: &'a Evidence, id: &str) -> Vec<&'a String> {
    let each = evidence.decisions.iter().filter_map(|decision| {
        let call = decision.question.call()?;
        let entity = call.entity.as_ref()?;
        // For a nested read, `id` holds the parent's id.
        let read = call.arguments.get(entity).or(call.arguments.get("id"));
        let reads_it = call.kind == "tool" && read.and_then(Value::as_str) == Some(id);
        (reads_it || call.records.iter().any(|record| record.id == id)).then_some(entity)
    });
    each.collect()
}

/// The entity of each row or related record with this `id` whose fields policies were given.
fn entities_judged<'a>(evidence: &'a Evidence, id: &str) -> Vec<&'a String> {
    let mut entities = Vec::new();
    for decision in &evidence.decisions {
        match &decision.question {
            Question::RowFilter(entity, rows) if rows.iter().any(|row| row.id == id) => {
                entities.push(entity)
            }
            Question::CallCheck(call) | Question::Approval(call) => {
                let read = call.related.values().flatten().filter(|it| it.fields.is_some());
                entities
                    .extend(read.filter(|it| it.id.as_deref() == Some(id)).map(|it| &it.entity));
            }
            _ => {}
        }
    }
    entities
}

/// The entities of records with this `id` that arguments in `evidence` refer to. `touched` omits
/// these for refused calls, and in entries written by earlier releases.
fn entities_named(evidence: &Evidence, catalogs: &[Arc<Catalog>], id: &str) -> Vec<String> {
    let mut entities = Vec::new();
    for decision in &evidence.decisions {
        let Question::CallCheck(call) = &decision.question else { continue };
        for catalog in catalogs {
            let process = catalog.process(&call.name).filter(|_| call.kind == "process");
            let tool = catalog.tool(&call.name).filter(|_| call.kind == "tool");
            let inputs = process.into_iter().flat_map(|it| &it.screens).flat_map(|it| &it.inputs);
            let parameters = tool.into_iter().flat_map(|it| &it.parameters).map(|it| &it.input);
            let named = Touched::named(inputs.chain(parameters), &call.arguments).into_iter();
            let named = named.filter(|it| it.ids.iter().any(|it| it == id)).map(|it| it.entity);
            entities.extend(named.filter(|entity| catalog.entity(entity).is_some()));
        }
    }
    entities
}

fn has_inputs(evidence: &Evidence) -> bool {
    evidence.decisions.iter().any(
        |decision| matches!(&decision.question, Question::CallCheck(call) if call.kind == "process"),
    )
}

/// The tool that the opening tag of the envelope names.
fn tool_of(result: &ToolResult) -> Option<String> {
    result.text().lines().nth(1)?.split('"').nth(1).map(String::from)
}

/// Whether `result` is of a read `tool`, and has the record `id` as a row or in a nested list.
fn returns(
    result: &ToolResult,
    tool: &str,
    catalogs: &[Arc<Catalog>],
    entity: Option<&str>,
    id: &str,
) -> bool {
    let Some(data) = result.data() else { return false };
    let rows = data["rows"].as_array().map_or(std::slice::from_ref(&data), Vec::as_slice);
    let members = rows.iter().filter_map(Value::as_object).flat_map(|row| row.values());
    let is_nested = members.filter_map(Value::as_array).flatten().any(|row| row["id"] == id);
    let is_row = rows.iter().any(|row| row["id"] == id);
    if tool == READ_MORE {
        // Its reply does not say of which entity it is, nor a text of which record.
        return is_row || data.get("text").is_some();
    }
    let is_meant = |name: &String| entity.is_none_or(|entity| entity == name);
    let names = [tool, scope::split(tool).map_or(tool, |(_, local)| local)];
    catalogs.iter().flat_map(|catalog| names.map(|it| catalog.tool(it))).flatten().any(|tool| {
        is_row && is_meant(&tool.entity) || is_nested && tool.related.iter().any(is_meant)
    })
}
