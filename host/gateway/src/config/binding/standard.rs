//! The names in the `standard` policy's settings. The policy cannot check them, since it sees no
//! catalog when it is loaded.

use countersign_core::action::OWN_TOOLS;
use countersign_core::catalog::Catalog;
use countersign_core::policy::Closed;
use countersign_engine::conversation::ConversationTool;
use countersign_files::document::Node;
use countersign_library::Sort;
use countersign_policy::{Severity, StandardSettings, Unbound};

use super::checker::{Checker, Missing, Scope, field_names, unknown};
use super::nearness::{fits, is_near};

impl<'a> Checker<'a> {
    pub(super) fn standard(&mut self, settings: &'a StandardSettings) {
        let top = settings.top();
        if let Some(catalog) = self.catalog {
            for (name, place) in top.get("reviewed").texts() {
                if catalog.process(name).is_none() {
                    self.grant(&place, name, "a process", &self.process_names());
                }
            }
            for (name, place) in top.get("writable").texts() {
                self.grant(&place, name, "an entity", &self.entity_names());
            }
            self.whitelist(catalog, &top.get("fields"), None);
            self.barred(settings);
        }
        for (role, place) in top.get("roles").members() {
            self.role_whitelist(role, &place, &top.get("fields"));
        }
        for limit in top.get("limits").items() {
            self.limit(&limit);
        }
        for entry in top.get("approvals").items() {
            self.approval(&entry);
        }
        for rule in top.get("rows").items() {
            self.row_rule(&rule);
        }
        for entry in top.get("restricted").items() {
            self.restricted(&entry);
        }
        self.reserved(&top.get("reserved"));
    }

    fn barred(&mut self, settings: &StandardSettings) {
        let (processes, entities) = (self.process_names(), self.entity_names());
        let known = [&processes[..], &entities].concat();
        let defaults = settings.barred_by_default.as_array().map_or(&[][..], Vec::as_slice);
        for (pattern, place) in settings.top().get("barred").texts() {
            let is_default = defaults.iter().any(|it| *it == pattern.to_lowercase());
            if is_default || known.iter().any(|name| fits(pattern, name)) {
                continue;
            }
            let granted = || self.granted_processes.iter().chain(&self.granted_entities);
            let is_granted = |name: &str| granted().any(|it| fits(name, it));
            let Missing { unbound, meant } =
                self.missing(&place, pattern, "a process or an entity", &known, &is_granted);
            let close = |name: &str| match processes.contains(&name) {
                true => Closed::Process(name.into()),
                false => Closed::Changes(name.into()),
            };
            self.found.push(unbound.closing(meant.into_iter().map(close)));
        }
    }

    fn role_whitelist(&mut self, role: &str, place: &Node<'_>, common: &Node<'_>) {
        let entities = place.get("fields").members();
        let narrowed = entities.iter().flat_map(|(entity, fields)| {
            narrowed(fields).into_iter().map(move |field| Closed::field(entity, field))
        });
        let narrowed: Vec<_> = narrowed.collect();
        let severity = if narrowed.is_empty() { Severity::Grant } else { Severity::Restriction };
        self.role(place, role, severity, &narrowed);
        if let Some(catalog) = self.catalog {
            self.whitelist(catalog, &place.get("fields"), Some(common));
        }
    }

    /// Checks a field whitelist. The common whitelist only grants. A role's entry overrides the
    /// `common` one, so it is a restriction unless it is `show`.
    fn whitelist(&mut self, catalog: &'a Catalog, entities: &Node<'_>, common: Option<&Node<'_>>) {
        for (name, fields) in entities.members() {
            let narrowed = common.map(|_| narrowed(&fields)).unwrap_or_default();
            let Some(entity) = catalog.entity(name) else {
                if narrowed.is_empty() {
                    self.grant(&fields, name, "an entity", &self.entity_names());
                    continue;
                }
                let Missing { unbound, meant } = self.missing_entity(&fields, name);
                let closed = meant.iter().filter_map(|it| catalog.entity(it)).flat_map(|entity| {
                    let is_meant = |field: &&str| narrowed.iter().any(|it| is_near(it, field));
                    let fields = field_names(entity).into_iter().filter(is_meant);
                    fields.map(move |field| Closed::field(&entity.name, field))
                });
                self.found.push(unbound.closing(closed));
                continue;
            };
            let (known, what) = (field_names(entity), format!("a field of `{name}`"));
            for (field, place) in fields.members() {
                if known.contains(&field) || !narrowed.contains(&field) {
                    self.grant(&place, field, &what, &known);
                    continue;
                }
                let is_granted =
                    |field: &str| common.is_some_and(|it| it.get(name).get(field).exists());
                let Missing { unbound, meant } =
                    self.missing(&place, field, &what, &known, &is_granted);
                let closed = meant.into_iter().map(|field| Closed::field(name, field));
                self.found.push(unbound.closing(closed));
            }
        }
    }

    fn restricted(&mut self, entry: &Node<'_>) {
        for (pattern, place) in entry.get("names").texts() {
            match entry.get("kind").text() {
                Some("tool") => self.restricted_tool(&place, pattern),
                Some("skill") => self.restricted_document(&place, pattern, Sort::Skill),
                _ => self.restricted_document(&place, pattern, Sort::Resource),
            }
        }
        for (role, place) in entry.get("roles").texts() {
            self.exempt_role(&place, role);
        }
        let profiles = Vec::from_iter(self.set_up.config.profiles.keys().map(String::as_str));
        for (name, place) in entry.get("profiles").texts() {
            if self.is_at_load() && !profiles.contains(&name) {
                let unbound = unknown(&place, Severity::Restriction, name, "a profile", &profiles);
                self.found.push(unbound);
            }
        }
    }

    fn restricted_tool(&mut self, place: &Node<'_>, pattern: &str) {
        let reads = self.catalog.into_iter().flat_map(Catalog::tools).map(|tool| &tool.name);
        let known: Vec<_> = reads.chain(&self.set_up.tools).map(String::as_str).collect();
        if known.iter().any(|name| fits(pattern, name)) {
            return;
        }
        if self.is_at_load() && OWN_TOOLS.iter().any(|it| it.eq_ignore_ascii_case(pattern)) {
            let problem = format!("no policy is asked about `{pattern}`, so this hides nothing");
            let help = "leave it out of a profile's `tools`, or limit the processes themselves";
            self.found
                .push(Unbound::new(place, Severity::Restriction, problem).with_help(Some(help)));
        } else if self.catalog.is_some() {
            // QQQ names a table's tools in this way.
            let tools = |table| ["list", "read"].map(|verb| format!("{verb}_{table}"));
            let is_granted = |name: &str| {
                self.granted_entities.iter().flat_map(tools).any(|tool| fits(name, &tool))
            };
            let Missing { unbound, meant } =
                self.missing(place, pattern, "a tool", &known, &is_granted);
            if self.set_up.may_have_host && meant.is_empty() {
                return;
            }
            self.found.push(unbound.closing(meant.into_iter().map(|it| Closed::Tool(it.into()))));
        }
    }

    fn restricted_document(&mut self, place: &Node<'_>, pattern: &str, sort: Sort) {
        let Scope::Load { library: Some(library) } = self.scope else { return };
        let (documents, reader) = match sort {
            Sort::Resource => (library.resources(), ConversationTool::ReadResource),
            Sort::Skill => (library.skills(), ConversationTool::ReadSkill),
        };
        let (documents, unreadable) = match documents.and_then(|it| Ok((it, library.unreadable()?)))
        {
            Ok(listed) => listed,
            Err(why) => {
                let problem =
                    format!("the folder that should have `{pattern}` cannot be listed: {why}");
                return self.found.push(Unbound::new(place, Severity::Restriction, problem));
            }
        };
        let unreadable = unreadable.iter().filter(|it| it.0 == sort).map(|it| it.1.as_str());
        let known: Vec<_> = documents.iter().map(|it| it.id.as_str()).chain(unreadable).collect();
        // A host that implements these tools has its own documents, which cannot be listed here.
        let readers = [reader, ConversationTool::SearchResources];
        let is_provided = known.is_empty()
            && (self.set_up.may_have_host
                || readers.iter().any(|it| self.set_up.provided.contains(it)));
        if !is_provided && !known.iter().any(|name| fits(pattern, name)) {
            let what = format!("a {}", sort.as_str());
            self.found.push(unknown(place, Severity::Restriction, pattern, &what, &known));
        }
    }
}

/// The fields in a role's whitelist that may show less than the common whitelist.
fn narrowed<'a>(fields: &Node<'a>) -> Vec<&'a str> {
    let narrowing = fields.members().into_iter().filter(|(_, it)| it.text() != Some("show"));
    narrowing.map(|(field, _)| field).collect()
}
