//! Restates the file as a `rest` connector file, in which each call is a POST with its arguments as
//! the body. A key is handed on only if it is listed here, so the file can name no route itself.

use std::collections::HashMap;

use countersign_connectors::routed::{ReplyPath, used_in};
use countersign_core::action::OWN_TOOLS;
use countersign_files::Place;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::Checked;
use super::pins::{Pins, check_call};
use super::table::Table;
use crate::receipt::Signs;
use crate::replace::Replace;
use crate::reply::{Form, TEXT};

const CALL: &[&str] = &["call", "arguments"];
const WHOAMI: &[&str] = &["id", "name", "tenant", "roles", "permissions", "attributes"];
const PAGING: &[&str] = &["first", "first_cursor", "next", "most", "total"];
const PAGE_ARGUMENTS: &[&str] = &["page", "offset", "cursor", "size"];
const RESULT: &[&str] = &["label", "plural", "fields", "row", "prose", "include", "errors_as"];
const RECORDS: &[&str] =
    &["parent", "id", "key", "identity", "title", "guard", "filters", "list", "url", "rows"];
const LIST: &[&str] =
    &["rows", "paging", "sort", "unless", "each", "name", "from", "values", "exact_total"];
const LOOKUP: &[&str] = &["rows", "paging", "entity"];
const ACTION: &[&str] = &["description", "inputs", "result"];
const CARD: &[&str] =
    &["label", "text", "side_effects", "sentence", "context", "irreversible", "url"];
const CHANGE: &[&str] =
    &["entity", "takes", "filters", "watched", "effect", "repeatable", "reverse"];
const RECEIPT: &[&str] = &["accepted_if", "accepted_text", "refused_text"];
const FOR_POLICIES: &[&str] = &[
    "permission",
    "hidden",
    "owner",
    "data_access",
    "denied_channels",
    "components",
    "backend_inputs",
];

/// The most characters shown of prose, unless the file says.
const PROSE_CUT: usize = 16_000;

/// The call of whoami, of a record, of a list or of a look-up.
pub(crate) struct Read {
    pub(crate) tool: String,
    pub(crate) form: Form,
    /// Whether it reads one record, which may be missing.
    pub(crate) is_record: bool,
    /// The path of a list that holds that record, or nothing.
    pub(crate) rows: Option<ReplyPath>,
}

/// A process, or a tool that takes inputs.
pub(crate) struct Action {
    pub(crate) tool: String,
    pub(crate) only_reads: bool,
    /// The entity of what it answers.
    pub(crate) result: String,
    pub(crate) form: Form,
    /// The field of that entity whose treatment the words of a read's error get.
    pub(crate) errors_as: Option<String>,
    pub(crate) signs: Signs,
    /// By field.
    pub(crate) replaces: IndexMap<String, Replace>,
}

pub(super) struct Restated {
    pub(super) document: Value,
    /// By the path of their routes.
    pub(super) reads: HashMap<String, Read>,
    pub(super) actions: IndexMap<String, Action>,
}

struct Restater<'a> {
    pins: &'a Pins,
    has_link_url: bool,
    /// The file's `[entities]`, as they were written.
    entities: Value,
    /// The form and `errors_as` of each entity that has no records.
    results: HashMap<String, (Form, Option<String>)>,
    out: Restated,
}

pub(super) fn restate(mut file: Table, pins: &Pins, has_link_url: bool) -> Checked<Restated> {
    let document = json!({"paging": {}, "entities": {}, "tools": {}, "processes": {}});
    let mut it = Restater {
        pins,
        has_link_url,
        entities: file.members.get("entities").cloned().unwrap_or_default(),
        results: HashMap::new(),
        out: Restated { document, reads: HashMap::new(), actions: IndexMap::new() },
    };
    for (name, table) in file.take_named("paging")? {
        table.allow(&[PAGING, PAGE_ARGUMENTS])?;
        table
            .place
            .ensure(!table.has("next") || table.has("cursor"), "`next` goes with `cursor`")?;
        it.out.document["paging"][name] = table.members.into();
    }
    if let Some(table) = file.take_table("whoami")? {
        it.whoami(table)?;
    }
    for (name, table) in file.take_named("entities")? {
        it.entity(&name, table)?;
    }
    for (name, table) in file.take_named("tools")? {
        it.tool(name, table)?;
    }
    for (name, table) in file.take_named("processes")? {
        it.process(name, table)?;
    }
    Ok(it.out)
}

impl Restater<'_> {
    fn whoami(&mut self, mut table: Table) -> Checked {
        table.allow(&[CALL, WHOAMI])?;
        for (key, fact) in table.members.iter().filter(|it| WHOAMI.contains(&it.0.as_str())) {
            let is_paths = fact.as_object().is_some_and(|it| it.values().all(Value::is_string));
            let is_plain = if key == "attributes" { is_paths } else { fact.is_string() };
            table.place.at(key).ensure(is_plain, "a fact is a path into this call's result")?;
        }
        let tool = self.call(&mut table, None, &[], &[])?;
        let read = Read { tool, form: Form::Json, is_record: false, rows: None };
        self.route(&mut table, "/whoami".into(), read);
        self.out.document["whoami"] = table.members.into();
        Ok(())
    }

    fn entity(&mut self, name: &str, mut table: Table) -> Checked {
        let has_records = table.has("call") || table.has("list");
        table.allow(&[RESULT, RECORDS, CALL])?;
        if let Some(key) = [RECORDS, CALL].concat().iter().find(|it| !has_records && table.has(it))
        {
            let problem = format_args!("`{key}` is for records, which need a `call` or a `list`");
            return Err(table.place.at(key).error(problem));
        }
        let problem = "this is only for a result, and not for records";
        table.place.at("errors_as").ensure(!has_records || !table.has("errors_as"), problem)?;
        let (form, errors_as) = Self::form(&mut table)?;
        self.link(&mut table);
        table.members.entry("url").or_insert("".into());
        if !has_records {
            // A route that `reads` lacks, so it is never called.
            table.set("post", "/result");
            table.set("id", "result");
            self.results.insert(name.into(), (form, errors_as));
        } else {
            self.records(name, &mut table, form)?;
        }
        self.out.document["entities"][name] = table.members.into();
        Ok(())
    }

    /// An entity's form, and its `errors_as`.
    fn form(table: &mut Table) -> Checked<(Form, Option<String>)> {
        let (include, errors_as) = (table.take("include")?, table.take::<String>("errors_as")?);
        if !table.take("prose")?.unwrap_or(!table.has("fields")) {
            table.place.at("include").ensure(include.is_none(), "`include` is only for prose")?;
            if let Some(field) = &errors_as {
                let fields = table.members.get("fields").and_then(Value::as_object);
                let names = fields.into_iter().flat_map(Map::keys).map(String::as_str);
                table.place.at("errors_as").one_of("field", field, names)?;
            }
            return Ok((Form::Json, errors_as));
        }
        let problem = "the errors of prose are shown as that prose is";
        table.place.at("errors_as").ensure(errors_as.is_none(), problem)?;
        let fields = table.members.entry("fields").or_insert(json!({TEXT: {"cut": PROSE_CUT}}));
        let mut field = None;
        for (name, declared) in fields.as_object().into_iter().flatten() {
            let from = declared.as_str().or(declared["from"].as_str()).unwrap_or(name);
            let problem = "prose is all at the path `text`";
            let is_constant = declared.get("value").is_some();
            table.place.at("fields").at(name).ensure(from == TEXT || is_constant, problem)?;
            field = field.or((!is_constant).then(|| name.clone()));
        }
        Ok((Form::Prose { include: include.unwrap_or_default() }, field))
    }

    fn records(&mut self, name: &str, table: &mut Table, form: Form) -> Checked {
        let filters = self.inputs(table, "filters")?;
        let mut lists = Vec::new();
        for (index, list) in table.take::<Vec<Value>>("list")?.into_iter().flatten().enumerate() {
            let mut list = Table::new(list, table.place.at("list").at(index))?;
            list.place.ensure(matches!(form, Form::Json), "prose has no rows to list")?;
            list.allow(&[CALL, LIST])?;
            let read = self.list_call(&mut list, &filters)?;
            self.route(&mut list, list_path(name, index), read);
            lists.push(Value::from(list.members));
        }
        table.set("list", lists);
        if !table.has("call") {
            let is_plain = !table.has("arguments") && !table.has("rows");
            return table.place.ensure(is_plain, "`arguments` and `rows` go with `call`");
        }
        let (tool, rows) = (self.call(table, None, &self.own_key(name), &[])?, table.take("rows")?);
        self.route(table, format!("/entities/{name}"), Read { tool, form, is_record: true, rows });
        Ok(())
    }

    fn tool(&mut self, name: String, mut table: Table) -> Checked {
        if let Some(key) = ["read", "list"].into_iter().find(|key| table.has(key)) {
            self.require_records(&table, key)?;
            self.out.document["tools"][name] = table.members.into();
            return Ok(());
        }
        table.allow(&[CALL, ACTION, &["read", "list"]])?;
        let taken = format_args!("`{name}` is one of the gateway's own tools");
        table.place.ensure(!OWN_TOOLS.contains(&&*name), taken)?;
        table.place.ensure(table.has("description"), "a tool needs a `description`")?;
        table.set("takes", "none");
        self.action(name, table, true)
    }

    fn process(&mut self, name: String, mut table: Table) -> Checked {
        table.allow(&[CALL, ACTION, CARD, CHANGE, RECEIPT, FOR_POLICIES])?;
        let taken = format_args!("`{name}` is a tool already");
        table.place.ensure(!self.out.actions.contains_key(&name), taken)?;
        if !table.has("entity") {
            table.members.entry("takes").or_insert("none".into());
        }
        if table.text("takes") != Some("none") {
            self.require_records(&table, "entity")?;
        }
        self.link(&mut table);
        self.action(name, table, false)
    }

    fn action(&mut self, name: String, mut table: Table, only_reads: bool) -> Checked {
        let inputs = self.inputs(&mut table, "inputs")?;
        let taken =
            table.text("entity").filter(|_| matches!(table.text("takes"), Some("one" | "many")));
        let implied =
            [taken.map(|it| self.own_key(it)).unwrap_or_default(), inputs.clone()].concat();
        let tool = self.call(&mut table, Some(&name), &implied, &inputs)?;
        table.set("request", "POST /call");

        let (result, place) =
            (table.take("result")?.unwrap_or(name.clone()), table.place.at("result"));
        place.name(&result)?;
        if self.out.document["entities"].get(&result).is_none() {
            self.entity(&result, Table { members: Map::new(), place: place.clone() })?;
        }
        let (form, errors_as) = self.results.get(&result).cloned().ok_or_else(|| {
            place.error(format_args!(
                "`{result}` has records, so give this a `result` of another name"
            ))
        })?;
        let signs = Signs {
            has_accepted_if: table.has("accepted_if"),
            accepted: table.take_regex("accepted_text")?,
            refused: table.take_regex("refused_text")?,
        };
        let mut replaces = IndexMap::new();
        if let Some(mut effect) = table.take_table("effect")? {
            replaces = effect.take("replace")?.unwrap_or_default();
            table.set("effect", effect.members);
        }
        self.out.document["processes"][&name] = table.members.into();
        self.out
            .actions
            .insert(name, Action { tool, only_reads, result, form, errors_as, signs, replaces });
        Ok(())
    }

    /// Restates the look-ups of the inputs under `key`, and returns the names of those inputs.
    fn inputs(&mut self, table: &mut Table, key: &str) -> Checked<Vec<String>> {
        let Some(Value::Object(inputs)) = table.members.get_mut(key) else { return Ok(Vec::new()) };
        let names = Vec::from_iter(inputs.keys().cloned());
        for (name, input) in inputs {
            let place = table.place.at(key).at(name);
            place.name(name)?;
            let lists = input.pointer_mut("/lookup/list").and_then(Value::as_array_mut);
            for (index, written) in lists.into_iter().flatten().enumerate() {
                let mut list =
                    Table::new(written.clone(), place.at("lookup").at("list").at(index))?;
                list.allow(&[CALL, LOOKUP])?;
                let read = self.list_call(&mut list, &names)?;
                // With a list's path, its rows are read as that list's, and hidden ones are skipped.
                let path = match self.list_like(written, &list.place)? {
                    Some((entity, index)) => list_path(entity, index),
                    None => format!("/lookups/{}", self.out.reads.len()),
                };
                self.route(&mut list, path, read);
                *written = list.members.into();
            }
        }
        Ok(names)
    }

    /// The entity and the index of the list that has the `call` and `rows` of `lookup`. Those with
    /// its `arguments` too come first, and the order of entities decides nothing.
    fn list_like(&self, lookup: &Value, place: &Place) -> Checked<Option<(&str, usize)>> {
        let entities = self.entities.as_object().into_iter().flatten();
        let named = entities.filter(|it| lookup["entity"].as_str().is_none_or(|name| name == it.0));
        let lists = named.flat_map(|(name, entity)| {
            let lists = entity["list"].as_array().into_iter().flatten().enumerate();
            lists.map(move |(index, list)| (name.as_str(), index, list))
        });
        let mut alike = Vec::from_iter(
            lists.filter(|(.., list)| ["call", "rows"].iter().all(|it| list[it] == lookup[it])),
        );
        let is_same = |list: &Value| list["arguments"] == lookup["arguments"];
        if alike.iter().any(|it| is_same(it.2)) {
            alike.retain(|it| is_same(it.2));
        }
        alike.dedup_by_key(|it| it.0);
        let names = Vec::from_iter(alike.iter().map(|it| it.0)).join("` and `");
        let problem = format_args!("`{names}` list with this call, so choose one with `entity`");
        place.ensure(alike.len() < 2, problem)?;
        Ok(alike.first().map(|it| (it.0, it.1)))
    }

    fn list_call(&self, list: &mut Table, inputs: &[String]) -> Checked<Read> {
        let tool = self.call(list, None, &[], inputs)?;
        let form = if list.has("rows") { Form::Json } else { Form::Rows };
        Ok(Read { tool, form, is_record: false, rows: None })
    }

    /// Turns the `arguments` of `table` into a body, with each of the `implied` variables that they
    /// do not use. Returns the tool that it calls.
    fn call(
        &self,
        table: &mut Table,
        usual: Option<&str>,
        implied: &[String],
        inputs: &[String],
    ) -> Checked<String> {
        let tool = table.take::<String>("call")?.or(usual.map(Into::into));
        let tool = tool.ok_or_else(|| table.place.error("name the server's tool as `call`"))?;
        let mut body: Map<_, _> = table.take("arguments")?.unwrap_or_default();
        let used = used_in(&body.clone().into(), inputs);
        let used = used.map_err(|problem| table.place.at("arguments").error(problem))?;
        for name in implied.iter().filter(|name| !used.contains(name)) {
            let problem =
                format_args!("this takes the place of `{{{name}}}`, which would not be sent");
            table.place.at("arguments").at(name).ensure(!body.contains_key(name), problem)?;
            let input = table.members.get("inputs").map(|inputs| &inputs[name]);
            let part = if input.is_some_and(|it| it.get("lookup").is_some()) { ".id" } else { "" };
            body.insert(name.clone(), format!("{{{name}{part}}}").into());
        }

        let paging = table.text("paging").map(|name| &self.out.document["paging"][name]);
        let paged = PAGE_ARGUMENTS.iter().filter_map(|key| paging?[key].as_str());
        let orders = table.members.get("sort").and_then(Value::as_object).into_iter().flatten();
        let sorted = orders.filter_map(|it| it.1.as_object()).flatten().map(|it| it.0.as_str());
        let added = paged.chain(sorted).filter_map(|name| name.split('.').next());
        let names: Vec<_> = body.keys().map(String::as_str).chain(added).collect();
        check_call(self.pins, &tool, &names, &table.place)?;
        table.set("body", body);
        Ok(tool)
    }

    fn route(&mut self, table: &mut Table, path: String, read: Read) {
        table.set("post", path.as_str());
        self.out.reads.insert(path, read);
    }

    /// Drops a link that is only a path, if there is no address for it to be under.
    fn link(&self, table: &mut Table) {
        if !self.has_link_url && table.text("url").is_some_and(|it| it.starts_with('/')) {
            table.members.shift_remove("url");
        }
    }

    /// The parts of the key of `entity` that are not its ancestors'.
    fn own_key(&self, entity: &str) -> Vec<String> {
        let parts = |entity: &Value| match (entity["key"].as_object(), entity["id"].as_str()) {
            (Some(key), _) => key.keys().cloned().collect(),
            (None, Some(id)) if !id.contains('{') => Vec::new(),
            (None, _) => vec!["id".to_owned()],
        };
        let own = &self.entities[entity];
        let line = std::iter::successors(Some(own), |it| self.entities.get(it["parent"].as_str()?));
        // Bounded, since a circle of parents is refused only later.
        let count = self.entities.as_object().map_or(0, Map::len);
        let inherited: Vec<_> = line.skip(1).take(count).flat_map(parts).collect();
        parts(own).into_iter().filter(|part| !inherited.contains(part)).collect()
    }

    fn require_records(&self, table: &Table, key: &str) -> Checked {
        let Some(entity) = table.text(key) else { return Ok(()) };
        let problem = format_args!("`{entity}` needs a `call` or a `list`, to be read");
        let is_declared = self.entities.get(entity).is_some();
        let place = table.place.at(key);
        place.ensure(is_declared, format_args!("`{entity}` is not an entity"))?;
        place.ensure(!self.results.contains_key(entity), problem)
    }
}

fn list_path(entity: &str, index: usize) -> String {
    format!("/entities/{entity}/{index}")
}
