//! The settings, laid over the defaults.

use countersign_sdk::{BadSetting, Setting, settings};

type Keys = &'static [(&'static str, &'static [&'static str])];

/// Each table of `defaults.toml`: its section, its name and its keys. Sorted by section and name.
static DEFAULTS: &[(&str, &str, Keys)] = include!(concat!(env!("OUT_DIR"), "/defaults.rs"));

/// The lists in which a further item makes the guard see more. Those of the settings add to the
/// defaults, so that no new rule takes a default one away. Any other key replaces its default.
const ADDITIVE: [&str; 20] = [
    "broad",
    "command_after",
    "deletes_with",
    "ends",
    "folder",
    "later_operands",
    "line",
    "mirrors_with",
    "named_by",
    "only_with",
    "operands",
    "options",
    "paths",
    "placeholder",
    "protected",
    "reads_input",
    "recursive",
    "targets",
    "valued",
    "writes",
];

/// One table of the settings, with the default one of the same name.
#[derive(Default)]
pub struct Entry {
    own: Option<Setting>,
    default: Option<Keys>,
    /// The entry that its `like` names, which lies beneath both.
    like: Option<Box<Entry>>,
}

impl Entry {
    /// The keys that stand outside any table.
    pub fn root() -> Self {
        Self { own: Some(settings()), default: default("", ""), like: None }
    }

    pub fn find(section: &str, name: &str) -> Option<Self> {
        let own = Some(settings().get(section).get(name)).filter(Setting::exists);
        let default = default(section, name);
        (own.is_some() || default.is_some()).then_some(Self { own, default, like: None })
    }

    /// What is known of a program, or of a subcommand such as `git push`.
    pub fn program(name: &str) -> Option<Self> {
        let entry = Self::find("programs", name)?;
        let like = entry.text("like").and_then(|other| Self::find("programs", &other));
        Some(Self { like: like.map(Box::new), ..entry })
    }

    /// Whether any entry of `[programs]` is for a subcommand of `name`.
    pub fn has_subcommands(name: &str) -> bool {
        let start = format!("{name} ");
        let next = DEFAULTS.partition_point(|row| (row.0, row.1) < ("programs", &start));
        DEFAULTS.get(next).is_some_and(|row| row.0 == "programs" && row.1.starts_with(&start))
            || settings().get("programs").keys().iter().any(|own| own.starts_with(&start))
    }

    /// The names of a section's entries.
    pub fn names(section: &str) -> Vec<String> {
        let mut own = settings().get(section).keys();
        own.retain(|name| default(section, name).is_none());
        let defaults = DEFAULTS.iter().filter(|row| row.0 == section);
        defaults.map(|row| row.1.to_owned()).chain(own).collect()
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        let own = self.own.as_ref().map(|own| own.get(key)).filter(Setting::exists);
        let own = own.map(|own| own.text().map_or_else(|| own.texts(), |text| vec![text]));
        let like = self.like.as_ref().map(|like| like.list(key));
        if own.is_none() && like.is_none() {
            return self.default_list(key).unwrap_or_default();
        }
        let mut layers = [own, self.default_list(key), like].into_iter().flatten();
        match ADDITIVE.contains(&key) {
            true => layers.flatten().collect(),
            false => layers.next().unwrap_or_default(),
        }
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.list(key).pop()
    }

    /// What `defaults.toml` has for `key`.
    pub fn default_list(&self, key: &str) -> Option<Vec<String>> {
        let (_, texts) = self.default?.iter().find(|(name, _)| *name == key)?;
        Some(texts.iter().map(|it| (*it).into()).collect())
    }
}

fn default(section: &str, name: &str) -> Option<Keys> {
    let found = DEFAULTS.binary_search_by_key(&(section, name), |row| (row.0, row.1));
    DEFAULTS.get(found.ok()?).map(|row| row.2)
}

/// The end of a complaint about the name `unknown`, if one of the `known` names is near it.
pub fn suggestion(unknown: &str, known: &[String]) -> String {
    let distances = known.iter().map(|name| (strsim::osa_distance(unknown, name), name));
    let nearest = distances.min().filter(|(distance, _)| *distance <= unknown.len().div_ceil(3));
    nearest.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// Refuses a program and subcommands that no line could ever be compared equal to.
pub fn check_command(command: &str, place: &Setting) -> Result<(), BadSetting> {
    let program = command.split(' ').next().unwrap_or_default();
    if command.split(' ').any(|word| word.is_empty() || word.starts_with('-')) {
        return Err(place.bad("give a program and its subcommands, one space apart, and no option"));
    }
    if program.contains('/') || program.ends_with(".exe") || command.contains('*') {
        return Err(place.bad("give the program's plain name, with no folder, `.exe` or `*`"));
    }
    Ok(())
}

pub fn check_settings() -> Result<(), BadSetting> {
    let programs = settings().get("programs");
    for name in programs.keys() {
        check_command(&name, &programs.get(&name))?;
        let like = programs.get(&name).get("like");
        let Some(other) = like.text() else { continue };
        if Entry::find("programs", &other).is_none_or(|other| other.text("like").is_some()) {
            let mut names = Entry::names("programs");
            names.retain(|it| *it != other && *it != name);
            let hint = suggestion(&other, &names);
            return Err(
                like.bad(format!("`{other}` must have an entry, and no `like` of its own{hint}"))
            );
        }
    }
    Ok(())
}
