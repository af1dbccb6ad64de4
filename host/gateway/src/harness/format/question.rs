//! The file that `policy eval` reads: one subject, and one thing to decide.

use std::path::Path;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::evidence::{Named, Question};
use countersign_core::policy::{
    Call, CardChange, OtherChanges, PinnedFields, RelatedRecord, Subject,
};
use countersign_engine::conversation::ConversationTool;
use countersign_files::{Place, TomlFile};
use countersign_hook::EventSpec;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::catalog::{EntityTable, ToolTable};
use super::process::ProcessTable;
use super::{Checked, Declared, MergedScenario, PersonTable, Rows, START, named, read_exactly};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    decide: Option<Decide>,
    subject: PersonTable,
    time: Option<Value>,
    application_name: Option<String>,
    rows: Rows,
    call: Option<CallTable>,
    hook: Option<EventSpec>,
    entities: IndexMap<String, EntityTable>,
    tools: IndexMap<String, ToolTable>,
    processes: IndexMap<String, ProcessTable>,
    conversation: ConversationTable,
    resources: Vec<String>,
    skills: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConversationTable {
    tools: Vec<ConversationTool>,
    prefix: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Decide {
    Runnability,
    ReservedNames,
    Whitelist,
    CallCheck,
    RowFilter,
    Approval,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CallTable {
    process: Option<String>,
    tool: Option<String>,
    entity: Option<String>,
    arguments: Map<String, Value>,
    records: IndexMap<String, Map<String, Value>>,
    /// Records' fields, by the name that leads to them and then by id.
    related: Rows,
    others: Vec<CardChange>,
}

/// A question for a policy, with its subject and catalog.
pub(crate) struct Asked {
    pub(crate) question: Question,
    pub(crate) subject: Subject,
    pub(crate) catalog: Arc<Catalog>,
}

impl Asked {
    pub(crate) fn read(path: &Path) -> Checked<Self> {
        let top = Place::top(TomlFile::read(path)?);
        let Document {
            decide,
            subject,
            time,
            application_name,
            rows,
            call,
            hook,
            entities,
            tools,
            processes,
            conversation,
            resources,
            skills,
        } = read_exactly(&top)?;
        let time = time.map(|it| super::time(&it, &top.at("time"))).transpose()?;
        let application = super::application_name(application_name, &top)?;
        let subject =
            Subject { application, ..subject.subject("someone") }.at(time.unwrap_or(START));
        let decide = decide.or((!rows.is_empty()).then_some(Decide::RowFilter));
        let is_of_rows = matches!(decide, Some(Decide::RowFilter));
        top.at("rows").ensure(rows.is_empty() || is_of_rows, "only `row-filter` is given rows")?;
        let mounted = conversation.tools.iter().map(|role| {
            Named::Tool(format!("{}{}", conversation.prefix, role.as_str()), role.kind())
        });
        let resources = resources.into_iter().map(Named::Resource);
        let by_name: Vec<_> =
            mounted.chain(resources).chain(skills.into_iter().map(Named::Skill)).collect();
        if !by_name.is_empty() && !matches!(decide, Some(Decide::Runnability)) {
            let message =
                "only `decide = \"runnability\"` is given resources, skills or conversation tools";
            return Err(top.at("decide").error(message));
        }
        if let Some(sketch) = hook {
            let alone = Some(sketch).filter(|_| decide.is_none() && call.is_none());
            let event = alone.map_or(
                Err("a file asks one thing: `hook`, `call` or `decide`".into()),
                EventSpec::event,
            );
            let question =
                Question::AgentHook(event.map_err(|problem| top.at("hook").error(problem))?.into());
            return Ok(Self { question, subject, catalog: Arc::default() });
        }
        let catalog = Declared::of(&MergedScenario {
            entities: named(entities, top.at("entities")).collect(),
            tools: named(tools, top.at("tools")).collect(),
            processes: named(processes, top.at("processes")).collect(),
            ..MergedScenario::default()
        })?
        .catalog;

        let processes = Vec::from_iter(catalog.processes().map(|it| it.name.clone()));
        let tools = Vec::from_iter(catalog.tools().map(|it| it.name.clone()));
        let entities = Vec::from_iter(catalog.entities().map(|it| it.name.clone()));
        let lacks =
            |what: &str| Err(top.at("decide").error(format_args!("this decision needs {what}")));
        let question = match (decide, call, entities.as_slice()) {
            (None | Some(Decide::CallCheck), Some(call), _) => {
                Question::CallCheck(call.check(&top.at("call"))?)
            }
            (Some(Decide::Approval), Some(call), _) => {
                Question::Approval(call.check(&top.at("call"))?)
            }
            (Some(_), Some(_), _) => {
                return Err(top
                    .at("call")
                    .error("only `call-check` and `approval` are given a call"));
            }
            (Some(Decide::CallCheck | Decide::Approval), None, _) => {
                return lacks("a [call] table");
            }
            (Some(Decide::Runnability), ..) => match (&*processes, &*tools, &*by_name) {
                ([_, ..], [], []) => Question::Processes(processes),
                ([], [_, ..], []) => Question::Tools(tools),
                ([], [], [_, ..]) => Question::Named(by_name),
                _ => {
                    return lacks(
                        "either [processes.NAME] or [tools.NAME] tables, or else any of `resources`, `skills` and `conversation.tools`",
                    );
                }
            },
            (Some(Decide::ReservedNames), ..) if processes.is_empty() => {
                return lacks("a [processes.NAME] table");
            }
            (Some(Decide::ReservedNames), ..) => Question::ReservedNames(processes),
            (Some(Decide::Whitelist), _, [entity]) => Question::Whitelist(entity.clone()),
            (Some(Decide::Whitelist), ..) => return lacks("exactly one [entities.NAME] table"),
            (Some(Decide::RowFilter), ..) => match <[_; 1]>::try_from(Vec::from_iter(rows)) {
                Ok([(entity, rows)]) => Question::RowFilter(entity, pinned(rows)),
                Err(_) => return lacks("exactly one [rows.ENTITY] table"),
            },
            (None, None, _) => {
                let help = "add a [call], [rows.ENTITY] or [hook] table, or `decide` with runnability, reserved-names or whitelist";
                return Err(top.error("there is nothing to decide").with_help(Some(help)));
            }
        };
        Ok(Self { question, subject, catalog })
    }
}

impl CallTable {
    fn check(self, place: &Place) -> Checked<Call> {
        let (kind, name) = match (self.process, self.tool) {
            (Some(name), None) => ("process", name),
            (None, Some(name)) => ("tool", name),
            _ => return Err(place.error("give exactly one of `process` and `tool`")),
        };
        let related = self.related.into_iter().map(|(name, records)| {
            let each = records.into_iter().map(|(id, fields)| RelatedRecord {
                of: self.records.keys().next().cloned(),
                entity: name.clone(),
                id: Some(id),
                fields: Some(fields),
            });
            (name.clone(), each.collect())
        });
        Ok(Call {
            kind: kind.into(),
            name,
            entity: self.entity,
            arguments: self.arguments,
            related: related.collect(),
            records: pinned(self.records),
            others: OtherChanges::Known(self.others),
        })
    }
}

fn pinned(records: IndexMap<String, Map<String, Value>>) -> Vec<PinnedFields> {
    records.into_iter().map(|(id, fields)| PinnedFields { id, fields }).collect()
}
