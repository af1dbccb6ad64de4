//! The settings, laid over the defaults.

use countersign_sdk::{BadSetting, Setting, settings};

type Keys = &'static [(&'static str, &'static [&'static str])];

/// Each table of `defaults.toml`: its section, its name and its keys.
static DEFAULTS: &[(&str, &str, Keys)] = include!(concat!(env!("OUT_DIR"), "/defaults.rs"));

/// One table. Where the settings have one of its keys, that replaces the default's.
#[derive(Default)]
pub struct Entry {
    own: Option<Setting>,
    default: Option<Keys>,
}

impl Entry {
    /// The keys that stand outside any table.
    pub fn root() -> Self {
        Self { own: Some(settings()), default: default("", "") }
    }

    pub fn find(section: &str, name: &str) -> Option<Self> {
        let own = Some(settings().get(section).get(name)).filter(Setting::exists);
        let default = default(section, name);
        (own.is_some() || default.is_some()).then_some(Self { own, default })
    }

    /// What is known of a program, or of a subcommand such as `git push`.
    pub fn program(name: &str) -> Option<Self> {
        let entry = Self::find("programs", name)?;
        entry.text("like").map_or(Some(entry), |other| Self::find("programs", &other))
    }

    /// The names of a section's entries.
    pub fn names(section: &str) -> Vec<String> {
        let mut own = settings().get(section).keys();
        own.retain(|name| default(section, name).is_none());
        let defaults = DEFAULTS.iter().filter(|row| row.0 == section);
        defaults.map(|row| row.1.to_owned()).chain(own).collect()
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        match self.own.as_ref().map(|own| own.get(key)).filter(Setting::exists) {
            Some(own) => own.text().map_or_else(|| own.texts(), |text| vec![text]),
            None => {
                let found = self.default.into_iter().flatten().find(|(name, _)| *name == key);
                found.into_iter().flat_map(|(_, texts)| *texts).map(|it| (*it).into()).collect()
            }
        }
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.list(key).pop()
    }
}

fn default(section: &str, name: &str) -> Option<Keys> {
    DEFAULTS.iter().find(|row| row.1 == name && row.0 == section).map(|row| row.2)
}

pub fn check_settings() -> Result<(), BadSetting> {
    let programs = settings().get("programs");
    for like in programs.keys().iter().map(|name| programs.get(name).get("like")) {
        let Some(other) = like.text() else { continue };
        if Entry::find("programs", &other).is_none_or(|other| other.text("like").is_some()) {
            return Err(like.bad(format!("`{other}` must have an entry, and no `like` of its own")));
        }
    }
    Ok(())
}
