//! Builds one person's catalog from the metadata that QQQ serves on the assistant channel.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_core::catalog::{Catalog, Input, Process, Takes};
use countersign_core::refusal::Refusal;
use countersign_core::run::Choice;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::client::{Failure, Route};
use super::fields::{text, typed};
use super::paths::Paths;
use super::spec::ProcessSpec;
use super::tables::Table;
use super::{Session, plan, screens, wire};

/// The maximum number of concurrent metadata requests.
const MAX_CONCURRENT_READS: usize = 8;

/// The inputs of the bulk actions' backend steps that choose which table they read and write.
const BULK_INPUTS: [&str; 3] = ["sourceTable", "destinationTable", "tableName"];

impl Session<'_> {
    pub(super) async fn whole_catalog(self) -> Result<Catalog, Refusal> {
        self.catalog(self.overview().await?).await
    }

    /// The catalog restricted to `process`, its own table and `tables`.
    pub(super) async fn catalog_of(
        self,
        process: &str,
        tables: &[&str],
    ) -> Result<Catalog, Refusal> {
        let mut overview = self.overview().await?;
        overview.processes.retain(|name, _| name == process);
        let own = overview.processes.get(process).and_then(|it| it.table_name.as_ref());
        overview.tables.retain(|name, _| tables.contains(&name.as_str()) || own == Some(name));
        self.catalog(overview).await
    }

    pub(super) async fn overview(self) -> Result<wire::Overview, Failure> {
        self.get(Route::v1(&["metaData"])).await
    }

    pub(super) async fn definition(self, process: &str) -> Result<wire::Process, Failure> {
        self.get(Route::v1(&["metaData", "process", process])).await
    }

    pub(super) async fn choices(
        self,
        process: &Process,
        input: &Input,
        value: Option<&Value>,
    ) -> Result<Vec<Choice>, Refusal> {
        let (route, id) =
            (["processes", &process.name, "possibleValues", &input.name], value.and_then(text));
        let route = Route::bare(&route).with(id.as_deref().map(|id| ("ids", id)));
        let found: Value = self.get(route).await?;
        let options = found["options"].as_array().into_iter().flatten().map(|option| {
            let label = text(&option["label"]).unwrap_or_default();
            Choice::new(typed(&input.kind, &option["id"]), label)
        });
        Ok(options.collect())
    }

    async fn catalog(self, overview: wire::Overview) -> Result<Catalog, Refusal> {
        let paths = &Paths::new(&overview);
        let readable = overview.tables.iter().filter(|(_, table)| table.read_permission);
        let readable = readable.map(|(name, _)| name.clone()).collect();
        let tables = each(readable, |name| async move { self.table(&name, Some(paths)).await });
        let tables = tables.await?;

        // The standard policy runs no hidden process but the bulk actions, so other hidden screens
        // are not fetched. If another policy allows one, it halts at its first screen for a check.
        let permitted = || overview.processes.iter().filter(|(_, it)| it.has_permission);
        let offered = permitted().filter(|(name, it)| !it.is_hidden || builtin(name, it).is_some());
        let offered = offered.map(|(name, _)| name.clone()).collect();
        let defined = each(offered, |name| async move { self.definition(&name).await }).await?;

        let is_listed = |table: &str| overview.tables.get(table).is_some_and(|it| !it.is_hidden);
        let processes = permitted().filter_map(|(name, listed)| {
            let served = defined.get(name).or(listed.is_hidden.then_some(listed))?;
            let mut process = self.process(name, served, &tables)?;
            process.durable |= listed.is_durable();
            let of_table = served.table_name.as_deref().filter(|table| is_listed(table));
            let path =
                paths.find("PROCESS", name).cloned().or(of_table.map(|it| paths.of_table(it)));
            process.reachable = path.is_some();
            let parts: Vec<_> = path.iter().flatten().map(String::as_str).collect();
            process.url = Some(self.link(&parts));
            Some(process)
        });
        let processes = processes.collect();
        let tools = tables.iter().filter(|(name, _)| is_listed(name));
        let tools = tools.filter_map(|(_, table)| table.tools()).flatten().collect();
        Ok(Catalog::new(tables.values().map(|it| it.entity.clone()).collect(), tools, processes))
    }

    /// `None` if the person cannot read the process's table, whose whitelist governs its fields.
    fn process(
        self,
        name: &str,
        served: &wire::Process,
        tables: &BTreeMap<String, Arc<Table>>,
    ) -> Option<Process> {
        let unspecified = ProcessSpec::default();
        let spec = self.qqq.spec.processes.get(name).unwrap_or(&unspecified);
        let table = match &served.table_name {
            Some(table) => Some(tables.get(table)?),
            None => None,
        };
        let mut process = Process::new(name, served.label.as_deref().unwrap_or(name));
        process.entity = served.table_name.clone();
        process.builtin = builtin(name, served).map(Into::into);
        if process.entity.is_some() {
            process.takes = spec.takes.filter(|_| process.builtin.is_none()).unwrap_or(Takes::Many);
        }
        if process.takes != Takes::None {
            process.filters = table?.filters();
        }
        let (steps, sources) = (&served.frontend_steps, &self.qqq.spec.possible_values);
        process.screens = screens::expected(steps, table.map(Arc::as_ref), sources);
        process.hidden = served.is_hidden;
        process.durable = served.is_durable();
        process.control_names = plan::CONTROL_NAMES.map(Into::into).into();

        process.description = spec.description.as_deref().map(Into::into);
        process.sentence = spec.sentence.clone();
        process.context = spec.context.clone();
        process.irreversible = spec.irreversible;
        process.watched = spec.watched.clone();
        process.backend_inputs = spec.backend_inputs.clone();
        if process.builtin.is_some() {
            process.backend_inputs.extend(BULK_INPUTS.map(Into::into));
        }
        process.denied_channels = spec.denied_channels.clone();
        process.owner = spec.owner.clone();
        process.data_access = spec.data_access.clone().unwrap_or(process.data_access);
        Some(process)
    }
}

/// Identifies the bulk edit and bulk delete processes that QQQ generates for each table.
fn builtin(name: &str, process: &wire::Process) -> Option<&'static str> {
    match name.strip_prefix(process.table_name.as_deref()?).filter(|_| process.is_hidden)? {
        ".bulkEdit" => Some("bulk_edit"),
        ".bulkDelete" => Some("bulk_delete"),
        _ => None,
    }
}

/// Calls `read` for each name concurrently, and omits those that are missing or forbidden.
async fn each<T, Read: Future<Output = Result<T, Failure>>>(
    names: Vec<String>,
    read: impl Fn(String) -> Read,
) -> Result<BTreeMap<String, T>, Failure> {
    let reads = stream::iter(names).map(|name| {
        let reading = read(name.clone());
        async move {
            match reading.await {
                Err(failure) if failure.is_absence() => Ok(None),
                found => found.map(|found| Some((name, found))),
            }
        }
    });
    let found: Vec<_> = reads.buffer_unordered(MAX_CONCURRENT_READS).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}
