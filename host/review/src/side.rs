//! One of the two things that a diff compares: a policy, or a whole set-up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use countersign_analysis::is_standard;
use countersign_core::catalog::Catalog;
use countersign_core::switch::Switches;
use countersign_engine::Error;
use countersign_files::ConfigError;
use countersign_gateway::Config;
use countersign_gateway::tooling::binding;
use countersign_policy::decision::{replaced_by, with_candidate};
use countersign_policy::{Decision, Policy, PolicyChoice, PolicySet, Sandbox, StandardSettings};
use serde_json::{Value, json};

use super::contents;
use crate::extras::Extras;
use crate::vouched;

/// One side of a diff, as given on the command line.
#[derive(Clone, Debug)]
pub struct SideChoice {
    /// A configuration file or its folder; or a component, a policy's folder or a built-in name.
    pub source: PathBuf,
    /// A single policy's settings.
    pub settings: Option<PathBuf>,
}

pub(super) struct Side {
    pub(super) policies: PolicySet,
    pub(super) set_up: Option<SetUp>,
}

/// What a whole set-up has besides its policies.
#[derive(Clone)]
pub(super) struct SetUp {
    pub(super) switches: Switches,
    pub(super) declared: Option<Arc<Catalog>>,
    pub(super) extras: Extras,
    /// Why its resources and skills could not be listed, as when only the server has them.
    unlisted: Option<String>,
    /// The configuration without its policies, plus digests of the files that it refers to.
    pub(super) configuration: Value,
    pub(super) connector: Value,
    /// By the key of each look-up, the entity of each of its routes.
    pub(super) lookups: BTreeMap<String, Vec<Option<String>>>,
    names: Arc<binding::SetUp>,
    standard: Vec<StandardSettings>,
    /// The digests of each monitored policy, by its name.
    pub(super) monitored: Value,
    /// Set if it would not load because a restriction names something nonexistent.
    pub(super) unbound: Option<ConfigError>,
}

impl SideChoice {
    pub(super) fn load(&self, sandbox: &Sandbox) -> Result<Side, Error> {
        let in_folder = Some(self.source.join("countersign.toml")).filter(|path| path.is_file());
        let named = Some(self.source.clone())
            .filter(|path| path.extension().is_some_and(|it| it == "toml"));
        let Some(path) = in_folder.or(named) else {
            let (source, settings) = (self.source.clone(), self.settings.clone());
            let policy = PolicyChoice { source, settings, name: None }.load(sandbox)?;
            return Ok(Side { policies: PolicySet::new(vec![policy]), set_up: None });
        };
        if self.settings.is_some() {
            return Err(Error::Invalid(format!("{} names its own settings", path.display())));
        }
        let config = Config::load(path)?;
        let (extras, unlisted) = match Extras::of(&config) {
            Ok(extras) => (extras, None),
            Err(error) => (Extras::without_documents(&config)?, Some(error.to_string())),
        };
        let [mut configuration, connector] = config.documents()?;
        contents::add_to(&mut configuration, &config)?;
        let declared = config.declared_catalog()?;
        let names = binding::SetUp::of_connector(&config, declared.clone(), &Default::default())?;
        let (library, tools_on) = (config.library().ok(), config.tools_on());
        let policies = config.before_signing().load_policies(sandbox)?;
        let digests = |it: &Policy| {
            (
                it.name().to_owned(),
                json!({"component": it.digest(), "settings": it.settings_digest()}),
            )
        };
        let names = Arc::new(names.under_review());
        let set_up = SetUp {
            extras,
            unlisted,
            switches: Switches { tools_on, set: BTreeMap::new() },
            declared,
            unbound: names.require_bound(&policies.standard, library.as_ref()).err(),
            configuration,
            connector,
            lookups: config.lookup_entities()?,
            names,
            standard: policies.standard,
            monitored: policies.monitored.iter().map(digests).collect(),
        };
        Ok(Side { policies: PolicySet::new(policies.in_force), set_up: Some(set_up) })
    }
}

impl Side {
    /// Pairs each policy with its replacement in `new`. Added policies come last.
    pub(super) fn paired_with<'a>(&'a self, new: &'a Self) -> Vec<[Option<&'a Policy>; 2]> {
        let (olds, news) = (self.policies.policies(), new.policies.policies());
        if self.set_up.is_none() {
            return vec![[olds.first(), news.first()]];
        }
        let mut pairs = Vec::from_iter(olds.iter().map(|old| [Some(old), None]));
        // Pair policies with unchanged names first.
        let (kept, others): (Vec<_>, Vec<_>) =
            news.iter().partition(|new| olds.iter().any(|old| old.name() == new.name()));
        for new in kept.into_iter().chain(others) {
            let free = pairs.iter().filter_map(|[old, taken]| old.filter(|_| taken.is_none()));
            let place = match replaced_by(new, free)[..] {
                [old] => {
                    pairs.iter_mut().find(|[it, _]| it.is_some_and(|it| it.name() == old.name()))
                }
                _ => None,
            };
            match place {
                Some([_, taken]) => *taken = Some(new),
                None => pairs.push([None, Some(new)]),
            }
        }
        pairs
    }

    /// This side, with `policy` replacing the one of the same name.
    pub(super) fn with(&self, policy: &Policy) -> Self {
        Self { policies: with_candidate(&self.policies, policy), set_up: self.set_up.clone() }
    }

    pub(super) fn decides(&self, decision: Decision) -> bool {
        self.policies.policies().iter().flat_map(Policy::decisions).any(|it| it == decision)
    }

    pub(super) fn declared(&self) -> Option<Arc<Catalog>> {
        self.set_up.as_ref()?.declared.clone()
    }

    /// `None` for a single policy, since they are the gateway's.
    pub(super) fn precautions(&self, catalog: Option<&Catalog>) -> Option<binding::Precautions> {
        self.set_up.as_ref().map(|it| it.names.precautions(&it.standard, catalog))
    }

    pub(super) fn vouched_reads(&self) -> BTreeSet<(String, String)> {
        self.set_up.iter().flat_map(|it| vouched::reads(&it.connector)).collect()
    }

    pub(super) fn extras(&self) -> Extras {
        self.set_up.as_ref().map_or_else(Extras::of_any_set_up, |it| it.extras.clone())
    }

    pub(super) fn unlisted(&self) -> Option<&str> {
        self.set_up.as_ref()?.unlisted.as_deref()
    }

    /// Whether it is a set-up with some conversation tool on.
    pub(super) fn converses(&self) -> bool {
        self.set_up.as_ref().is_some_and(|it| !it.extras.tools.is_empty())
    }

    /// Whether a policy decides about a catalog, and could not be compared without one.
    pub(super) fn needs_catalog(&self) -> bool {
        let others = self.policies.policies().iter().filter(|it| !is_standard(it));
        others.flat_map(Policy::decisions).any(|it| {
            matches!(it, Decision::Runnability | Decision::ReservedNames | Decision::Whitelist)
        })
    }

    /// The roles that its policies' settings name in whitelists, `[[restricted]]` or `[[rows]]`.
    pub(super) fn roles(&self) -> impl Iterator<Item = String> {
        let tables = self
            .policies
            .policies()
            .iter()
            .filter_map(|policy| policy.settings()["roles"].as_object());
        let rules =
            self.policies.policies().iter().filter_map(|it| it.settings()["rows"].as_array());
        let lists = rules.flatten().flat_map(|rule| [&rule["roles"], &rule["unless_roles"]]);
        let of_rows =
            lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str).map(Into::into);
        tables
            .flat_map(|roles| roles.keys().cloned())
            .chain(self.restricted_to("roles"))
            .chain(of_rows)
    }

    /// The `roles` or the `profiles` that `[[restricted]]` entries name in its policies' settings.
    pub(super) fn restricted_to(&self, key: &'static str) -> impl Iterator<Item = String> {
        let lists = self.policies.policies().iter().map(|it| &it.settings()["restricted"]);
        let entries = lists.filter_map(Value::as_array).flatten();
        let names = entries.filter_map(move |entry| entry[key].as_array()).flatten();
        names.filter_map(Value::as_str).map(Into::into)
    }
}
