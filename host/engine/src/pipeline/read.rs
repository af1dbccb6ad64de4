//! Read tools: the application's rows, as this person may see them.

use std::collections::BTreeMap;

use countersign_core::arguments::Arguments;
use countersign_core::catalog::{Input, ReadTool, Spelling};
use countersign_core::record::{Reading, Record};
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_core::result::ToolResult;
use countersign_core::view::{Projected, View};
use countersign_store::{Entry, Touched};
use serde_json::{Map, Value};

use crate::connector::Wanted;
use crate::pipeline::admit::Read;
use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::connector_fault;
use crate::pipeline::{admit, conceal};
use crate::tool::ToolCall;

pub(crate) async fn answer(
    cx: &CallContext<'_>,
    Read { tool, view, arguments }: Read<'_>,
    call: &ToolCall,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let name = tool.name.as_str();

    let related = tool.related.iter().map(|entity| cx.view(entity));
    let rows = Rows { view, related: related.collect::<Result<_, _>>()?, redactor: cx.redactor };
    let most = cx.services.settings.limits.list_rows.get();
    let wanted = rows.wanted(most);
    let reading = match cx.services.application.read(&cx.caller, tool, &arguments, &wanted).await {
        Ok(reading) => reading,
        Err(refusal) => {
            let id = id_input(tool).and_then(|input| arguments.get(&input.name));
            return Err(Box::pin(conceal::concealed_read(cx, refusal, &rows.view, id)).await);
        }
    };
    let named = Touched::named(tool.parameters.iter().map(|it| &it.input), arguments.as_map());
    match reading {
        Reading::One(record) => {
            // The application may ignore case or follow a rename, so check the real id too.
            if let Some(respelt) = with_real_id(&record, tool, &arguments) {
                Box::pin(admit::admit_call(cx, call, &respelt)).await?;
            }
            entry.touched = [rows.touched(std::slice::from_ref(&record)), named].concat();
            Ok(ToolResult::record(name, rows.project(&record), cx.redactor))
        }
        Reading::List(mut listing) => {
            if listing.rows.is_empty() {
                cx.recheck_credential().await?;
            }
            listing.more |= listing.rows.len() > most;
            listing.rows.truncate(most);
            let projected = listing.rows.iter().map(|record| rows.project(record)).collect();
            let max_bytes = cx.services.settings.limits.result_bytes.get();
            let (result, returned) =
                ToolResult::rows(name, projected, &listing, max_bytes, cx.redactor);
            listing.rows.truncate(returned);
            entry.touched = [rows.touched(&listing.rows), named].concat();
            Ok(result)
        }
        _ => Err(connector_fault("answered in a form that this gateway does not know")),
    }
}

/// The input that takes the id of the record to read: the required one named after the entity, or
/// else `id`.
fn id_input(tool: &ReadTool) -> Option<&Input> {
    let input = |name: &str| tool.parameters.iter().map(|it| &it.input).find(|it| it.name == name);
    input(&tool.entity).filter(|it| it.required).or_else(|| input("id"))
}

/// `arguments` with the id replaced by the id of the returned `record`, or `None` if unchanged. In
/// a tool with no [`id_input`], any argument that resembles the id is replaced.
fn with_real_id(
    record: &Record,
    tool: &ReadTool,
    arguments: &Arguments,
) -> Option<Map<String, Value>> {
    let declared = id_input(tool);
    let mut respelt = arguments.as_map().clone();
    for (name, value) in &mut respelt {
        let is_id = match declared {
            Some(input) => input.name == *name,
            None => value.as_str().is_some_and(|text| Spelling::resembles(text, &record.id)),
        };
        if is_id {
            let number = record.id.parse().ok().filter(|_| value.is_number());
            *value = number.map_or_else(|| record.id.as_str().into(), Value::Number);
        }
    }
    // If the record's id is not valid for the argument, that argument is not an id.
    let inputs = tool.parameters.iter().map(|it| &it.input);
    Some(respelt).filter(|it| it != arguments.as_map() && Arguments::check(inputs, it, "").is_ok())
}

/// Turns records into rows, each through the view of its own entity.
struct Rows<'a> {
    view: View<'a>,
    related: Vec<View<'a>>,
    redactor: &'a Redactor,
}

impl Rows<'_> {
    fn project(&self, record: &Record) -> Projected {
        self.view.row(record, &self.related, self.redactor)
    }

    fn wanted(&self, rows: usize) -> Wanted {
        self.views().fold(Wanted::rows(rows), Wanted::and_shown)
    }

    /// The ids and field names that `records` put in a reply.
    fn touched(&self, records: &[Record]) -> Vec<Touched> {
        let nested = records.iter().flat_map(|record| &record.related).filter_map(|related| {
            let view = View::of_nested(&self.related, &related.entity)?;
            Some(related.rows.iter().map(move |record| (view, record)))
        });
        let mut touched = BTreeMap::<&str, Touched>::new();
        for (view, record) in
            records.iter().map(|record| (&self.view, record)).chain(nested.flatten())
        {
            let entity = &view.entity().name;
            let of_entity = touched.entry(entity).or_insert_with(|| Touched {
                entity: entity.clone(),
                ids: Vec::new(),
                fields: view.fields().map(|field| field.name.clone()).collect(),
            });
            of_entity.ids.push(self.redactor.redact(&record.id).into());
        }
        touched.into_values().collect()
    }

    fn views(&self) -> impl Iterator<Item = &View<'_>> {
        [&self.view].into_iter().chain(&self.related)
    }
}
