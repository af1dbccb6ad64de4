//! Selects entries for an audit command. An unknown name is an error, since an empty result would
//! wrongly suggest that nothing was accessed.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_engine::Error;
use countersign_files::did_you_mean;
use countersign_store::{Entry, Names};
use jiff::Timestamp;

use super::Operator;
use super::renames::Renames;

/// A filter on entries. Every field that is set must match.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// One of several applications. Its name before that of `entity` or `process` chooses it too.
    pub application: Option<String>,
    /// The id of a record that was returned, shown, written or created, or that a refused proposal
    /// was about.
    pub record: Option<String>,
    pub entity: Option<String>,
    /// A person's id, or any name that they have had.
    pub person: Option<String>,
    pub tenant: Option<String>,
    pub process: Option<String>,
    pub card: Option<String>,
    /// Inclusive.
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
}

impl Selection {
    /// Whether `entry` fits all but `record` and `entity`, which a `RecordFilter` applies.
    pub(super) fn holds(&self, entry: &Entry) -> bool {
        let is =
            |wanted: &Option<String>, found: &Option<String>| wanted.is_none() || wanted == found;
        (is(&self.person, &entry.person)
            || self.person.iter().any(|it| entry.approvers.contains(it)))
            && is(&self.application, &entry.application)
            && is(&self.tenant, &entry.tenant)
            && (is(&self.process, &entry.process)
                || self.process.as_ref().is_some_and(|it| entry.processes.contains(it)))
            && is(&self.card, &entry.card)
            && self.since.is_none_or(|since| entry.at >= since)
            && self.until.is_none_or(|until| entry.at < until)
    }
}

impl Operator {
    /// Resolves the person to an id. Fails if any name is unknown to the store and the connector.
    pub(super) async fn resolve(&self, mut selection: Selection) -> Result<Selection, Error> {
        if let Some((since, until)) = selection.since.zip(selection.until)
            && since >= until
        {
            return Err(Error::Invalid(format!(
                "no time is both since {since:.0} and before {until:.0}"
            )));
        }
        let names = self.store.people().names().await?;
        if let Some(person) = &mut selection.person {
            *person = self.logged_person(person, &names).await?;
        }
        for name in [&mut selection.entity, &mut selection.process].into_iter().flatten() {
            if let Some((owner, local)) = self.split_name(name) {
                let chosen = selection.application.get_or_insert_with(|| owner.into());
                if chosen != owner {
                    let problem = format!("`{name}` is not of the application `{chosen}`");
                    return Err(Error::Invalid(problem));
                }
                *name = local.into();
            }
        }
        let mut search = Search::for_names_in(&selection);
        let configured = self.each_application().iter().map(|it| &it.store.scope().name);
        search.application.compare(configured.flatten());
        search.person.compare(names.all());
        if selection.entity.is_some() || selection.process.is_some() {
            for catalog in self.catalogs(selection.application.as_deref()).await? {
                search.entity.compare(catalog.entities().map(|entity| &entity.name));
                search.process.compare(catalog.processes().map(|process| &process.name));
            }
        }
        let renames = match selection.application {
            Some(_) => Some(Renames::of(&self.store).await?),
            None => None,
        };
        let mut rows = self.store.audit().rows(self.store.audit().start().await?.seq, false);
        while !search.is_done() {
            let Some(row) = rows.next().await? else { break };
            let Ok(mut entry) = row.entry() else { continue };
            if let Some(renames) = &renames {
                entry = renames.apply(row.seq, entry);
            }
            search.look_in(&entry, renames.is_none() || entry.application == selection.application);
        }
        search.conclude()?;
        Ok(selection)
    }

    /// The connector files' catalogs, and every catalog stored for a past call. The store does not
    /// say whose those are, so a named `application` that declares its own has only that.
    pub(super) async fn catalogs(
        &self,
        application: Option<&str>,
    ) -> Result<Vec<Arc<Catalog>>, Error> {
        let own = self.each_application().iter();
        let own = own.filter(|it| application.is_none() || it.application() == application);
        let mut all = Vec::from_iter(own.filter_map(|it| it.declared.clone()));
        if application.is_none() || all.is_empty() {
            all.extend(self.store.audit().catalogs().await?.into_iter().map(Arc::new));
        }
        Ok(all)
    }

    /// The id of the only person ever called `given`. Otherwise `given` is treated as an id.
    async fn logged_person(&self, given: &str, names: &Names) -> Result<String, Error> {
        let current = self.person_id(given).await?;
        match names.ids_called(given).as_slice() {
            _ if current == given && names.has_id(given) => Ok(current),
            [] => Ok(current),
            [id] => Ok((*id).into()),
            ids => Err(Error::Invalid(format!(
                "several people have been called `{given}`; give one of their ids: {}",
                ids.join(", ")
            ))),
        }
    }
}

/// Checks that each name in a selection exists.
struct Search {
    application: Wanted,
    entity: Wanted,
    person: Wanted,
    tenant: Wanted,
    process: Wanted,
    card: Wanted,
    /// An untouched record is no error, so this only looks for other spellings of its id.
    record: Wanted,
    record_entity: Option<String>,
}

/// A name, `None` once found, and the other names seen, for suggestions.
struct Wanted {
    name: Option<String>,
    others: BTreeSet<String>,
}

impl Search {
    fn for_names_in(selection: &Selection) -> Self {
        let wanted = |name: &Option<String>| Wanted { name: name.clone(), others: BTreeSet::new() };
        Self {
            application: wanted(&selection.application),
            entity: wanted(&selection.entity),
            person: wanted(&selection.person),
            tenant: wanted(&selection.tenant),
            process: wanted(&selection.process),
            card: wanted(&selection.card),
            record: wanted(&selection.record),
            record_entity: selection.entity.clone(),
        }
    }

    fn is_done(&self) -> bool {
        let Self { application, entity, person, tenant, process, card, record, .. } = self;
        [application, entity, person, tenant, process, card, record]
            .iter()
            .all(|it| it.name.is_none())
    }

    /// `is_own` is false for an entry of another application, whose names mean something else.
    fn look_in(&mut self, entry: &Entry, is_own: bool) {
        self.application.compare(&entry.application);
        self.person.compare(entry.person.iter().chain(&entry.approvers));
        self.tenant.compare(&entry.tenant);
        self.card.compare(&entry.card);
        if !is_own {
            return;
        }
        let touched = entry.touched.iter().map(|it| (&it.entity, &it.ids));
        let records = touched.chain(entry.attempted.iter().map(|it| (&it.entity, &it.ids)));
        self.entity.compare(records.clone().map(|(entity, _)| entity));
        self.process.compare(&entry.process);
        if let Some(wanted) = self.record.name.as_deref().map(loose_spelling) {
            let entity = self.record_entity.as_ref();
            let ids = records.filter(|it| entity.is_none_or(|e| e == it.0)).flat_map(|it| it.1);
            self.record.compare(ids.filter(|id| loose_spelling(id) == wanted));
        }
    }

    fn conclude(self) -> Result<(), Error> {
        for (wanted, unknown) in [
            (self.application, "neither the configuration nor the log has an application"),
            (self.entity, "neither the connector nor the log has an entity"),
            (self.process, "neither the connector nor the log has a process"),
            (self.person, "nobody has had the name or id"),
            (self.tenant, "the log has no tenant"),
            (self.card, "the log has no card"),
        ] {
            if let Some(name) = &wanted.name {
                let hint = did_you_mean(name, wanted.others.iter().map(String::as_str));
                let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                return Err(Error::Invalid(format!("{unknown} `{name}`{hint}")));
            }
        }
        match self.record.name.zip(self.record.others.first()) {
            Some((id, logged)) => Err(Error::Invalid(format!(
                "the log has no record `{id}`; did you mean `{logged}`?"
            ))),
            None => Ok(()),
        }
    }
}

impl Wanted {
    fn compare<'a>(&mut self, known: impl IntoIterator<Item = &'a String>) {
        for known in known {
            match &self.name {
                None => return,
                Some(name) if name == known => self.name = None,
                Some(_) => drop(self.others.insert(known.clone())),
            }
        }
    }
}

/// The same for `7`, `007` and `#7`, and for ids that differ only in case.
fn loose_spelling(id: &str) -> String {
    id.trim().trim_start_matches(['#', '+', '0']).to_lowercase()
}
