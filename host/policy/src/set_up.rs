//! A set-up's files, each read once, so that what is verified is what is loaded.

use std::ops::Range;

use countersign_core::digest::Digest;
use countersign_files::{ConfigError, TomlFile};
use serde_json::{Value, json};
use toml::Spanned;

use crate::signing::{Covered, Parts, SignatureFile};
use crate::source::{PolicyFiles, PolicyTable, find};

/// The keys of a `[[policy]]` table that only say where its files are. The files are covered.
const PATH_KEYS: [&str; 4] = ["file", "folder", "settings", "signature"];

/// What a set-up holds besides its policies.
#[derive(Clone)]
pub struct FixedParts {
    /// An error is deferred, since a set-up that is not signed has no need of these digests.
    pub digests: Result<Parts, ConfigError>,
    /// Whether there is a connector, which only a set-up's signature can cover.
    pub has_connector: bool,
}

pub struct SetUpFiles<'a> {
    pub(crate) config: &'a TomlFile,
    pub(crate) fixed: FixedParts,
    pub(crate) policies: Vec<Listed<'a>>,
}

/// One `[[policy]]` table and its files.
pub(crate) struct Listed<'a> {
    pub table: &'a Spanned<PolicyTable>,
    /// The span of the key that names the component.
    pub span: Range<usize>,
    pub found: PolicyFiles,
}

impl<'a> SetUpFiles<'a> {
    pub fn read(
        config: &'a TomlFile,
        tables: &'a [Spanned<PolicyTable>],
        fixed: FixedParts,
    ) -> Result<Self, ConfigError> {
        let read = |table| find(config, table).map(|(span, found)| Listed { table, span, found });
        Ok(Self { config, fixed, policies: tables.iter().map(read).collect::<Result<_, _>>()? })
    }

    /// `countersign.sig` for `countersign.toml`.
    pub fn signature(&self) -> SignatureFile {
        SignatureFile::beside(self.config.path())
    }

    /// Each policy's table, and its files.
    pub fn policies(&self) -> impl Iterator<Item = (&PolicyTable, &PolicyFiles)> {
        self.policies.iter().map(|it| (it.table.get_ref(), &it.found))
    }

    /// What the set-up's signature must cover.
    pub fn covered(&self) -> Result<Covered, ConfigError> {
        let (mut parts, mut list) = (self.fixed.digests.clone()?, Vec::new());
        let document = self.config.json()?;
        for (position, (table, found)) in self.policies().enumerate() {
            let mut keys = document["policy"][position].as_object().cloned().unwrap_or_default();
            keys.retain(|key, _| !PATH_KEYS.contains(&key.as_str()));
            keys.insert("name".into(), json!(found.name));
            list.push(Value::Object(keys));

            let (name, digests) = (&found.name, found.digests()?);
            let kind = if table.monitor { "monitored policy" } else { "policy" };
            parts.insert(format!("{kind} {name} component"), digests.component);
            parts.insert(format!("{kind} {name} settings"), digests.settings);
        }
        parts.insert("list of policies".into(), Digest::of_json(&list.into()));
        Ok(Covered::SetUp { parts })
    }
}
