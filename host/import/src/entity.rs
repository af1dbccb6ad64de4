//! An entity and its read tools, from a GET of one record, of a list, or of both.

use serde_json::{Value, json};

use super::Reason;
use super::application::Application;
use super::fields::{Fields, NAMING, step};
use super::lines::{Lines, brief, sparse};
use super::list::List;
use super::names::{Names, plural, singular, snake};
use super::schema::{Kind, MAX_ITEMS, Schema};
use crate::heuristics;
use crate::list::Get;

pub(super) struct Entity {
    pub(super) name: String,
    pub(super) words: Vec<String>,
    pub(super) key: Vec<KeyPart>,
    pub(super) fields: Fields,
    pub(super) read: Option<Tool>,
    pub(super) list: Option<(Tool, List)>,
    /// The path of a row's own link.
    link: Option<&'static str>,
}

pub(super) struct KeyPart {
    pub(super) name: String,
    kind: Kind,
    /// Its path in a row. Without one, the value comes from the request.
    pub(super) from: Option<String>,
}

pub(super) struct Tool {
    pub(super) index: usize,
    pub(super) name: String,
    pub(super) shape: String,
    route: String,
    at: Option<String>,
    notes: Lines,
}

impl Entity {
    /// If both are given, `read`'s path is `list`'s path followed by one variable.
    pub(super) fn new(
        read: Option<&Get<'_>>,
        list: Option<&Get<'_>>,
        application: &Application,
    ) -> Result<Self, Reason> {
        let main = read.or(list).ok_or("it has no route")?;
        let words = main.operation.route.words.clone();
        let mut required = read.iter().flat_map(|it| it.operation.parameters("query"));
        if let Some(parameter) = required.find(|it| it.required) {
            let name = parameter.name;
            return Err(format!("it requires the parameter `{name}`, and a read takes only an id"));
        }
        let rows: Vec<_> = read.iter().chain(&list).map(|it| &it.reply.row).collect();
        let mut fields = Fields::of(&rows, &words);
        if fields.kept.is_empty() {
            return Err("the document describes no scalar field of its reply".into());
        }

        let mut names = Names::of_variables();
        let key = key(main, list, &mut names)?;
        fields
            .kept
            .retain(|it| it.path != "id" || key.iter().all(|it| it.from.as_deref() != Some("id")));
        let tool = |get: &Get<'_>| Tool::new(get, &key);
        let listed = list
            .map(|get| Ok::<_, Reason>((tool(get), List::new(get, &fields, names, application)?)));
        let is_everywhere = |name: &&str| rows.iter().all(|row| row.property(name).is_some());
        let link = ["html_url", "web_url", "permalink"].into_iter().find(is_everywhere);
        let (read, list) = (read.map(tool), listed.transpose()?);
        Ok(Self { name: String::new(), words, key, fields, read, list, link })
    }

    /// Assigns unique names to the entity and its tools.
    pub(super) fn assign_names(&mut self, wish: &str, entities: &mut Names, tools: &mut Names) {
        let origin = self.tools().map(|tool| tool.route.as_str()).collect::<String>();
        let role = if self.list.is_some() { "row" } else { "record" };
        self.name = entities.take(&[wish, &format!("{wish}_{role}")], &origin);
        if let Some(tool) = &mut self.read {
            tool.name = tools.take(&[&format!("read_{}", self.name)], &origin);
        }
        if let Some((tool, _)) = &mut self.list {
            tool.name = tools.take(&[&format!("list_{}", plural(&self.name))], &origin);
        }
    }

    pub(super) fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.list.iter().map(|(tool, _)| tool).chain(&self.read)
    }

    /// Writes it with the routes that are `used`, and the tools that are `offered`.
    pub(super) fn write(
        &self,
        lines: &mut Lines,
        api: &str,
        used: impl Fn(&Tool) -> bool,
        offered: impl Fn(&Tool) -> bool,
        paging: impl FnOnce(&Value) -> String,
    ) {
        let name = &self.name;
        let read = self.read.as_ref().filter(|tool| used(tool));
        let list = self.list.as_ref().filter(|(tool, _)| used(tool));
        lines.table(format_args!("# ---- {name}")).table(format_args!("[entities.{name}]"));
        self.write_key(lines);
        let route = read.or(list.map(|(tool, _)| tool)).map_or("/", |tool| &tool.route);
        match self.link {
            Some(path) => lines.set("url", format!("{{row.{path}}}")).guess("its page"),
            None => lines.set("url", format!("{api}{route}")).guess("put its page here"),
        };
        let mut titles = NAMING.iter().filter_map(|path| self.fields.at(path));
        if let Some(title) = titles.find(|it| !it.secret) {
            lines.set("title", title.name.as_str());
        }
        if let Some(read) = read {
            lines.set("get", read.route.as_str());
            if let Some(at) = &read.at {
                lines.set("row", at.as_str()).guess("where the record stands");
            }
        }
        if let Some((tool, list)) = list {
            lines.extend(&list.filters);
            let query = Some(&list.query).filter(|query| !query.is_empty());
            let paging = list.paging.as_ref().map(paging);
            let route =
                json!({"get": tool.route, "query": query, "rows": tool.at, "paging": paging});
            lines.set("list", vec![sparse(route)]);
            if tool.at.is_some() {
                lines.guess("where the rows stand");
            }
        }
        self.fields.write(lines.table(format_args!("[entities.{name}.fields]")));

        let noun = name.replace('_', " ");
        let list = list.map(|(tool, _)| (tool, "list", format!("Lists {}.", plural(&noun))));
        let read = read.map(|tool| (tool, "read", format!("Reads one {noun}.")));
        for (tool, key, description) in list.into_iter().chain(read).filter(|it| offered(it.0)) {
            lines.table(format_args!("[tools.{}]", tool.name)).extend(&tool.notes);
            lines.set("description", description).set(key, name.as_str());
        }
    }

    fn write_key(&self, lines: &mut Lines) {
        let form: Vec<_> = self.key.iter().map(|part| format!("{{{}}}", part.name)).collect();
        match form.join("/").as_str() {
            "" => drop(lines.set("id", self.name.as_str()).guess("there is only one")),
            "{id}" => {}
            form => drop(lines.set("id", form)),
        }
        for KeyPart { name, kind, from } in &self.key {
            let part = json!({"from": from, "given": from.is_none(), "type": kind.declared()});
            lines.set(format_args!("key.{name}"), sparse(part));
            if from.is_some() {
                lines.guess("what tells records apart");
            } else if heuristics::is_identity(name) {
                lines.remark("identity: if it must be the person's own, use {me.…} in its place");
            }
        }
    }
}

impl Tool {
    fn new(Get { index, operation, reply }: &Get<'_>, key: &[KeyPart]) -> Self {
        let mut notes = Lines::default();
        // The model reads descriptions outside the envelope, so the summary goes in a comment.
        let said = operation.summary().map(|it| format!(": {it}")).unwrap_or_default();
        notes.comment(format_args!("GET {}{said}", brief(operation.listed.path)));
        notes.extend(&operation.warnings());
        if reply.row.has_alternatives {
            notes.comment("guess: the reply is of the first of its several kinds");
        }
        let route = operation.route.template(key.iter().map(|part| &part.name));
        let (shape, at) = (operation.route.shape.clone(), reply.at.clone());
        Self { index: *index, name: String::new(), shape, route, at, notes }
    }
}

/// A part for each variable of `main`'s route, and one that tells a list's rows apart.
fn key(main: &Get<'_>, list: Option<&Get<'_>>, names: &mut Names) -> Result<Vec<KeyPart>, Reason> {
    let Get { operation, reply, .. } = main;
    let mut take = |wish: &str| names.take(&[&snake(wish), &format!("own_{}", snake(wish))], wish);
    let variables = &operation.route.variables;
    let mut wishes: Vec<_> = operation.route.variable_names().collect();
    let ends_in_own = !reply.is_list && operation.route.shape.ends_with("/{}");
    if let Some((wish, variable)) = wishes.last_mut().zip(variables.last()).filter(|_| ends_in_own)
    {
        *wish = snake(variable);
    }
    let given = |(wish, variable): (&String, &&str)| KeyPart {
        name: take(wish),
        kind: operation.variable(variable),
        from: None,
    };
    let mut key: Vec<_> = wishes.iter().zip(variables).map(given).collect();
    let Some(list) = list else { return Ok(key) };

    let words = &operation.route.words;
    let no_id = "nothing in its rows looks like an id";
    match key.last_mut().zip(variables.last()).filter(|_| !reply.is_list) {
        Some((part, variable)) => {
            let found = identifier(&list.reply.row, Some((variable, part.kind)), words);
            let (name, _) =
                found.filter(|(name, _)| reply.row.property(name).is_some()).ok_or(no_id)?;
            part.from = Some(step(name));
        }
        None => {
            let (name, kind) = identifier(&reply.row, None, words).ok_or(no_id)?;
            key.push(KeyPart { name: take(name), kind, from: Some(step(name)) });
        }
    }
    Ok(key)
}

/// The property that identifies `row`. If a path `variable` is given, the one that matches it.
fn identifier<'a>(
    row: &Schema<'a>,
    variable: Option<(&str, Kind)>,
    words: &[String],
) -> Option<(&'a str, Kind)> {
    const NUMBERS: [&str; 4] = ["id", "pk", "uuid", "guid"];
    const TEXTS: [&str; 11] = [
        "sha", "slug", "login", "username", "key", "alias", "name", "code", "filename", "ref",
        "email",
    ];
    let own = words.last().map(|word| format!("{}_id", singular(word))).unwrap_or_default();
    let name = variable.map(|(name, _)| snake(name)).unwrap_or_default();
    let wishes: Vec<&str> = match variable {
        None => NUMBERS.into_iter().chain([own.as_str()]).chain(TEXTS).collect(),
        Some(_) if name == "index" || name.ends_with("number") => vec![&name, "number"],
        Some((_, kind))
            if kind == Kind::Integer || name.ends_with("id") || name.ends_with("pk") =>
        {
            [name.as_str()].into_iter().chain(NUMBERS).collect()
        }
        Some(_) => [name.as_str()].into_iter().chain(TEXTS).collect(),
    };
    // Ids are always shown, so a secret cannot be one.
    let properties = row.properties(MAX_ITEMS).into_iter().filter(|(name, it)| {
        matches!(it.kind(), Kind::Text | Kind::Integer)
            && !it.has_format("password")
            && !heuristics::is_secret(name, words)
    });
    let ranked = properties.filter_map(|(name, it)| {
        let spelt = snake(name);
        Some((wishes.iter().position(|wish| *wish == spelt)?, name, it.kind()))
    });
    ranked.min_by_key(|it| it.0).map(|(_, name, kind)| (name, kind))
}
