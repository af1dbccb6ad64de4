//! Roles, and the keys of `[people]`.

use countersign_core::catalog::Spelling;
use countersign_core::policy::Closed;
use countersign_engine::facts::Source;
use countersign_files::ConfigError;
use countersign_files::document::{Document, Node};
use countersign_policy::{Severity, Unbound};
use countersign_store::Member;

use super::checker::{Checker, Scope, nearest};
use super::nearness::{differ_in_a_code, is_near, is_slip};
use super::{CallerNames, SetUp, refuse};
use crate::Config;

impl SetUp {
    /// Whether `source` can supply `fact`. The application cannot if `[whoami]` does not map it.
    fn gives(&self, fact: &str, source: Source) -> bool {
        let lacks = self.connector.as_ref().is_some_and(|it| it.json["whoami"][fact].is_null());
        source != Source::Application || !lacks
    }

    /// Whether nothing at load shows that `role` is spelt as its holders have it.
    fn may_be_misspelt(&self, role: &str) -> bool {
        let facts = &self.config.facts;
        facts.source_of_roles() != Source::Configuration
            && facts.configured_roles().all(|it| it != role)
    }

    /// Whether anyone can have a tenant.
    pub fn has_tenants(&self) -> bool {
        self.gives("tenant", self.config.facts.source_of_tenant())
    }
}

impl Checker<'_> {
    /// Checks a `role` that a rule names. `governed` is what the rule restricts for its holders,
    /// and is closed if the role is misspelt.
    pub(super) fn role(
        &mut self,
        place: &Node<'_>,
        role: &str,
        severity: Severity,
        governed: &[Closed],
    ) {
        let unbound = match self.scope {
            Scope::Load { .. } => self.unknown_role(place, role, severity),
            Scope::Call { .. } if governed.is_empty() || !self.set_up.may_be_misspelt(role) => None,
            Scope::Call { person, .. } => {
                self.by_role.entry(role.into()).or_default().extend(governed.iter().cloned());
                Self::misspelt_role(place, role, person).map(|it| it.closing(governed.to_vec()))
            }
        };
        self.found.extend(unbound);
    }

    /// Checks a `role` that is exempt from a rule. If nobody holds it, the rule applies to
    /// everyone, so it prevents start-up only if it looks like a mistake.
    pub(super) fn exempt_role(&mut self, place: &Node<'_>, role: &str) {
        let facts = &self.set_up.config.facts;
        let is_vacant = facts.source_of_roles() == Source::Configuration
            && !facts.configured_roles().any(|it| is_near(role, it));
        let severity = if is_vacant { Severity::Grant } else { Severity::Restriction };
        self.role(place, role, severity, &[]);
    }

    /// At load, reports an attribute that nobody can have. Its rule then hides every row.
    pub(super) fn attribute(&mut self, place: &Node<'_>) {
        let Some(name) = place.text().filter(|_| self.is_at_load()) else { return };
        let (facts, connector) = (&self.set_up.config.facts, self.set_up.connector.as_ref());
        let known: Vec<&str> = match (facts.source_of_attributes(), connector) {
            (Source::Configuration, _) => facts
                .people()
                .values()
                .flat_map(|it| it.attributes.keys())
                .map(|it| &**it)
                .collect(),
            (Source::Application, Some(connector)) => {
                let declared = connector.json["whoami"]["attributes"].as_object();
                declared.into_iter().flatten().map(|(name, _)| &**name).collect()
            }
            _ => return,
        };
        if !known.contains(&name) {
            let problem =
                format!("nobody has the attribute `{name}`, so this would hide every row");
            let usual =
                || "give it in the connector's [whoami], or choose a source in [facts]".into();
            let help = nearest(name, &known).unwrap_or_else(usual);
            self.found
                .push(Unbound::new(place, Severity::Restriction, problem).with_help(Some(help)));
        }
    }

    fn unknown_role(&self, place: &Node<'_>, role: &str, severity: Severity) -> Option<Unbound> {
        let facts = &self.set_up.config.facts;
        let (problem, help) = match facts.source_of_roles() {
            source if !self.set_up.gives("roles", source) => (
                format!("nobody can have the role `{role}`, since nothing gives roles"),
                "give `roles` in the connector's [whoami], or another source in [facts]".into(),
            ),
            Source::Configuration => {
                let known: Vec<_> = facts.configured_roles().collect();
                if known.contains(&role) {
                    return None;
                }
                let help = match nearest(role, &known) {
                    Some(nearest) => format!("{nearest} If not, put it in `facts.known_roles`"),
                    None => "if that is right, put it in `facts.known_roles`".into(),
                };
                (format!("nobody in [people] has the role `{role}`"), help)
            }
            _ => return None,
        };
        Some(Unbound::new(place, severity, problem).with_help(Some(help)))
    }

    /// The roles of an application or identity provider cannot be listed, so a typo is detected
    /// only when a caller holds the intended role.
    fn misspelt_role(place: &Node<'_>, role: &str, person: &CallerNames<'_>) -> Option<Unbound> {
        let held = Some(&person.facts.roles).filter(|held| !held.contains(role))?;
        let meant = held.iter().find(|it| is_slip(role, it) && !differ_in_a_code(role, it))?;
        let problem = format!("someone has the role `{meant}`, and not `{role}`");
        let help = format!("did you mean `{meant}`? If not, put `{role}` in `facts.known_roles`");
        Some(Unbound::new(place, Severity::Restriction, problem).with_help(Some(help)))
    }

    /// Closes everything to a caller whose `[people]` entry is not keyed by their exact id, since
    /// they would lack the roles that restrict them.
    pub(super) fn people(&mut self) {
        let Scope::Call { person, .. } = self.scope else { return };
        let table = self.set_up.configuration.top().get("people");
        let theirs = person.mistaken_keys.iter();
        let unbound = theirs.map(|key| name_for_id(&table.get(key), key, person.id));
        self.found.extend(unbound.map(|it| it.closing([Closed::Everything])));
    }
}

/// If `id` has no entry in `[people]`, the keys that match one of `names` or respell `id`.
pub(crate) fn mistaken_keys<'a>(config: &'a Config, id: &str, names: [&str; 3]) -> Vec<&'a str> {
    let people = config.facts.people();
    if people.contains_key(id) {
        return Vec::new();
    }
    let keys = people.keys().map(String::as_str);
    let is_theirs =
        |key: &&str| Spelling::is_same_id(key, id) || names.iter().any(|it| is_called(key, it));
    keys.filter(is_theirs).collect()
}

/// Fails if the store's `members` show that a key of `[people]` is not an id.
pub(crate) fn require_ids(config: &Config, members: &[Member]) -> Result<(), ConfigError> {
    let mut each =
        config.applications().into_iter().chain(config.has_several().then(|| config.clone()));
    each.try_for_each(|config| refuse(&unknown_people(&config, members)))
}

/// Each key of `[people]` that is no member's id.
pub fn unknown_people(config: &Config, members: &[Member]) -> Vec<Unbound> {
    let document = Document::unread("configuration", Some(config.file().clone()));
    let (table, keys) = (document.top().get("people"), config.facts.people().keys());
    keys.filter_map(|key| not_an_id(config, &table.get(key), key, members)).collect()
}

/// People may be configured before they are added. So an unknown key is an error only if it is a
/// member's name, a respelling of a member's id, or non-numeric when all ids are numeric.
fn not_an_id(config: &Config, place: &Node<'_>, key: &str, members: &[Member]) -> Option<Unbound> {
    if members.iter().any(|member| member.id == key) {
        return None;
    }
    let is_theirs = |it: &&Member| {
        Spelling::is_same_id(key, &it.id)
            || it.name.iter().chain([&it.id]).any(|name| is_called(key, name))
    };
    if let Some(member) = members.iter().find(is_theirs) {
        return Some(name_for_id(place, key, &member.id));
    }
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let are_numbers = !members.is_empty() && members.iter().all(|it| is_number(&it.id));
    let (severity, problem) = match are_numbers && !is_number(key) && !config.gives_names_as_ids() {
        true => {
            (Severity::Restriction, format!("`{key}` is not an id, since ids here are numbers"))
        }
        false => (Severity::Unchecked, format!("nobody with the id `{key}` has been added")),
    };
    Some(
        Unbound::new(place, severity, problem)
            .with_help(Some("`countersign person list` shows ids")),
    )
}

fn is_called(key: &str, name: &str) -> bool {
    !name.is_empty() && key.to_lowercase() == name.to_lowercase()
}

fn name_for_id(place: &Node<'_>, key: &str, id: &str) -> Unbound {
    let problem = match Spelling::is_same_id(key, id) {
        true => format!("`{key}` is not how the application spells this person's id"),
        false => format!("`{key}` is a person's name, and [people] takes their id"),
    };
    let help = format!("did you mean `{id}`?");
    Unbound::new(place, Severity::Restriction, problem).with_help(Some(help))
}
