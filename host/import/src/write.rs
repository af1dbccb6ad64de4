//! Writes the draft's files, with only what the connector's own loader accepts.

use std::path::Path;

use countersign_connectors as connectors;
use countersign_files::{ConfigError, TomlFile};
use indexmap::IndexMap;

use super::application::Application;
use super::entity::Tool;
use super::lines::{Lines, brief};
use super::operation::Listed;
use super::plan::{Group, Plan};
use super::{Draft, Fate, OperationReport};

const CONFIGURATION: &str = r#"[application]
connector = "connector.toml"
url = "http://application.invalid"  # review: put the application's own address here

[switches]
tools_on = []  # the entities whose read tools are on

[[policy]]
builtin = "standard"
settings = "standard.toml"
"#;

pub(super) fn draft(
    application: &Application,
    Plan { groups, mut fates }: Plan,
    listed: &[Listed<'_>],
) -> Result<Draft, ConfigError> {
    loads(&connector(application, &[], &|_| false))?;
    for group in &groups {
        skip_unloadable(application, group, &mut fates);
    }
    let is_drafted = |index: usize| matches!(fates[index], Fate::Name(_));
    let mut lines = Lines::default();
    lines
        .comment(format_args!("A draft connector for {}.", application.title))
        .comment("Nothing here is offered until it is switched on, whitelisted or reviewed.")
        .comment("Before that, read its comments: `guess`, `identity` and `review`.")
        .extend(&connector(application, &groups, &is_drafted));
    if fates.iter().any(|fate| matches!(fate, Fate::Skipped(_))) {
        lines.table("# ---- Not drafted").raw("");
    }
    for (Listed { method, path, .. }, fate) in listed.iter().zip(&fates) {
        if let Fate::Skipped(reason) = fate {
            lines.comment(format_args!("{method} {}: {reason}", brief(path)));
        }
    }

    let settings = settings(application, &groups, &is_drafted).0;
    let account = |(it, fate): (&Listed<'_>, _)| OperationReport {
        method: it.method,
        path: it.path.into(),
        fate,
    };
    let operations = listed.iter().zip(fates).map(account).collect();
    Ok(Draft { connector: lines.0, settings, configuration: CONFIGURATION.into(), operations })
}

/// Skips each of `group`'s operations that the loader refuses, with the loader's reason.
fn skip_unloadable(application: &Application, group: &Group, fates: &mut [Fate]) {
    let attempt = |chosen: &dyn Fn(usize) -> bool| {
        loads(&connector(application, std::slice::from_ref(group), chosen))
    };
    let mut members = group.members();
    members.retain(|&index| matches!(fates[index], Fate::Name(_)));
    if members.is_empty() || attempt(&|index| matches!(fates[index], Fate::Name(_))).is_ok() {
        return;
    }
    for index in members {
        if let Err(error) = attempt(&|it| it == index) {
            fates[index] = Fate::Skipped(format!("it would not load: {}", brief(error.cause())));
        }
    }
}

fn loads(connector: &Lines) -> Result<(), ConfigError> {
    connectors::validate_rest(&TomlFile::decode(Path::new("the draft"), connector.0.as_bytes())?)
}

/// The connector file, with the `chosen` operations of `groups`.
fn connector(application: &Application, groups: &[Group], chosen: &dyn Fn(usize) -> bool) -> Lines {
    let (mut body, mut pagings) = (Lines::default(), IndexMap::new());
    for group in groups.iter().filter(|group| group.members().into_iter().any(chosen)) {
        let processes = || group.processes.iter().filter(|process| chosen(process.index));
        if let Some(entity) = &group.entity {
            // A process reads the record that it takes or creates, whether or not a tool does.
            let is_read = processes().any(|process| process.reads_record);
            let is_get =
                |tool: &Tool| entity.read.as_ref().is_some_and(|it| it.index == tool.index);
            let used = |tool: &Tool| chosen(tool.index) || (is_read && is_get(tool));
            entity.write(
                &mut body,
                &application.api,
                used,
                |tool| chosen(tool.index),
                |paging| {
                    let entry = pagings.entry(paging.to_string());
                    let name = format!("pages_{}", entry.index() + 1);
                    entry.or_insert((name, paging.clone())).0.clone()
                },
            );
        }
        for process in processes() {
            body.extend(&process.lines);
        }
    }
    let mut lines = application.lines.clone();
    if !pagings.is_empty() {
        lines.table("[paging]").comment("`most` must not be above what the server really gives.");
    }
    for (name, paging) in pagings.into_values() {
        lines.set(name, paging).guess("from the parameters' names");
    }
    lines.extend(&body);
    lines
}

/// The `standard` policy's settings, with every permission commented out.
fn settings(application: &Application, groups: &[Group], chosen: &dyn Fn(usize) -> bool) -> Lines {
    let mut lines = Lines::default();
    lines.comment(
        "Settings of the `standard` policy. To allow something, take the `#` off its line.",
    );
    lines.table("reviewed = [");
    for process in groups.iter().flat_map(|it| &it.processes).filter(|it| chosen(it.index)) {
        lines.raw(format_args!("  # \"{}\",", process.name));
    }
    lines.raw("]").table("writable = [");
    let changed = groups.iter().filter(|it| it.processes.iter().any(|it| chosen(it.index)));
    for entity in changed.filter_map(|group| group.entity.as_ref()) {
        lines.raw(format_args!("  # \"{}\",", entity.name));
    }
    lines.raw("]").table("[reserved]").set("names", application.forbidden.clone());

    let drafted = groups.iter().filter(|group| group.members().into_iter().any(chosen));
    for entity in drafted.filter_map(|group| group.entity.as_ref()) {
        lines.table(format_args!("[fields.{}]", entity.name));
        for field in &entity.fields.kept {
            let treatment = if field.secret { "set" } else { "show" };
            lines.comment(format_args!("{} = \"{treatment}\"", field.name));
        }
    }
    lines
}

impl Group {
    /// The indexes of its operations in the document.
    fn members(&self) -> Vec<usize> {
        let tools = self.entity.iter().flat_map(|entity| entity.tools()).map(|tool| tool.index);
        tools.chain(self.processes.iter().map(|process| process.index)).collect()
    }
}
