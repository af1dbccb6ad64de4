//! A review report of one set-up, made from its files alone.
//!
//! The same files give the same report anywhere, so it has no path, address or present time.

mod access;
mod attention;
mod policies;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::switch::Switches;
use countersign_engine::Error;
use countersign_gateway::Config;
use countersign_gateway::tooling::{Signatures, binding};
use countersign_policy::{Policy, PolicySet, SignatureSummary};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use self::access::{BudgetLine, Changeable, Readable, RoleAccess};
pub use self::attention::Attention;
pub use self::policies::PolicyReport;
use crate::context::Survey;
use crate::extras::Extras;
use crate::own_tools::OwnTools;

/// What to report on.
#[derive(Clone, Debug)]
pub struct ReportOptions {
    /// That of a single application, or of one among several.
    pub config: Config,
    /// A saved catalog, for an application that describes itself.
    pub catalog: Option<PathBuf>,
    /// Roles to cover besides those that the set-up names.
    pub roles: Vec<String>,
    /// The time that policies look up.
    pub at: Timestamp,
    /// Where compiled policies are kept from run to run.
    pub cache: Option<PathBuf>,
}

/// What a set-up allows, to whom, and by which policies.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The digest of the configuration that needs a restart, as a `load` entry has it.
    pub set_up: Digest,
    /// The digest of the connector file, as each entry has it.
    pub connector: Option<Digest>,
    /// The digest of the same file, as a signature has it.
    pub connector_as_signed: Option<Digest>,
    pub catalog: Digest,
    /// The signature over the whole set-up.
    pub signature: Option<SignatureSummary>,
    /// The time that policies looked up.
    pub at: Timestamp,
    /// The gateway's own limits on a card and on a list.
    pub limits: BTreeMap<&'static str, usize>,
    pub attention: Vec<Attention>,
    pub policies: Vec<PolicyReport>,
    pub access: Vec<RoleAccess>,
}

/// A set-up's files, read and checked.
struct Reviewed {
    config: Config,
    /// The configuration and the connector file, as they are written.
    configuration: Value,
    connector: Value,
    catalog: Arc<Catalog>,
    in_force: PolicySet,
    monitored: Vec<Policy>,
    signatures: Signatures,
    switches: Switches,
    extras: Extras,
    /// False if its folders of resources and skills cannot be listed here.
    has_documents: bool,
    /// Present for one of several applications.
    own_tools: Option<OwnTools>,
}

/// Reports on a set-up, signed or not. It calls no application, and opens no store.
pub fn report(options: &ReportOptions) -> Result<Report, Error> {
    let reviewed = Reviewed::load(options)?;
    let mut roles = reviewed.roles();
    roles.extend(options.roles.iter().cloned());
    let mut access = Vec::new();
    for role in [None].into_iter().chain(roles.into_iter().map(Some)) {
        access.extend(access::of_role(&reviewed, role, options.at)?);
    }
    let policies = policies::of(&reviewed);
    let limits = reviewed.config.settings().limits;
    Ok(Report {
        set_up: reviewed.config.set_up_digest()?,
        connector: reviewed.config.connector_file()?.map(|file| file.digest()),
        connector_as_signed: reviewed.config.signed_connector_digest()?,
        catalog: reviewed.catalog.digest(),
        signature: reviewed.signatures.set_up.clone(),
        at: options.at,
        limits: BTreeMap::from([
            ("card_changes", limits.card_changes.get()),
            ("card_records", limits.card_records.get()),
            ("max_list_rows", limits.max_list_rows()),
        ]),
        attention: attention::of(&reviewed, &policies, &access),
        policies,
        access,
    })
}

impl Reviewed {
    fn load(options: &ReportOptions) -> Result<Self, Error> {
        let config = options.config.clone();
        config.require_one("--application")?;
        let declared = config.declared_catalog()?;
        let catalog = match (&declared, &options.catalog) {
            (Some(declared), None) => Arc::clone(declared),
            (None, Some(saved)) => Survey::of_file(saved)?.catalog,
            (Some(_), Some(_)) => {
                let problem = "the connector file declares the catalog, so leave out --catalog";
                return Err(Error::Invalid(problem.into()));
            }
            (None, None) => {
                let problem = "the application describes itself; give its catalog with --catalog, \
                               as `countersign review --person NAME --save FILE` writes it";
                return Err(Error::Invalid(problem.into()));
            }
        };
        config.check_offline()?;
        let sandbox = countersign_policy::sandbox(options.cache.clone())?;
        let policies = config.before_signing().load_policies(&sandbox)?;
        let names = binding::SetUp::of_connector(&config, declared, &Default::default())?;
        let names = names.under_review();
        names.require_bound(&policies.standard, config.library().ok().as_ref())?;
        names.require_open(&policies.standard, &catalog, None)?;
        let (extras, has_documents) = match Extras::of(&config) {
            Ok(extras) => (extras, true),
            Err(_) => (Extras::without_documents(&config)?, false),
        };
        let connector = config.connector_file()?.map(|file| file.json()).transpose()?;
        Ok(Self {
            configuration: config.file().json()?,
            connector: connector.unwrap_or_default(),
            catalog,
            in_force: PolicySet::new(policies.in_force),
            monitored: policies.monitored,
            signatures: config.signatures()?,
            switches: Switches { tools_on: config.tools_on(), set: BTreeMap::new() },
            extras,
            has_documents,
            own_tools: OwnTools::beside(&config.before_signing(), &sandbox)?,
            config,
        })
    }

    /// Each instance of the standard policy that is in force.
    fn standard(&self) -> impl Iterator<Item = &Policy> {
        self.in_force.policies().iter().filter(|it| it.manifest().name == "standard")
    }

    /// The roles that the configuration, a budget or the standard policy's settings name.
    fn roles(&self) -> BTreeSet<String> {
        let mut roles = BTreeSet::from_iter(self.config.facts.configured_roles().map(String::from));
        let budgets = self.config.settings().budgets;
        roles.extend(budgets.iter().flat_map(|it| it.roles.iter().flatten().cloned()));
        for settings in self.standard().map(Policy::settings) {
            roles.extend(
                settings["roles"].as_object().into_iter().flat_map(|it| it.keys().cloned()),
            );
            let lists = settings.as_object().into_iter().flat_map(|it| it.values());
            for entry in lists.filter_map(Value::as_array).flatten() {
                let named = ["roles", "unless_roles"].map(|key| entry[key].as_array());
                let named = named.into_iter().flatten().flatten().chain([&entry["role"]]);
                roles.extend(named.filter_map(Value::as_str).map(String::from));
            }
        }
        roles
    }
}
