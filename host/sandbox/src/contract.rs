//! Checks a component's imports and exports against the WIT contract.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex};

use crate::Defect;
use crate::error::printable;
use crate::facts::LOOKUPS;

const PACKAGE: &str = "countersign:policy/";
const MAJOR_VERSION: &str = "1";

/// A kind of policy decision. Each is an interface that a policy may export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// What is offered.
    Runnability,
    /// Which names cannot be inputs.
    ReservedNames,
    /// Which fields may be seen.
    Whitelist,
    /// Whether one call may go ahead.
    CallCheck,
    /// Which rows exist for the subject.
    RowFilter,
    /// What a card needs besides its person's confirmation.
    Approval,
    /// What a coding agent may do with its own tools.
    AgentHook,
}

impl Decision {
    const ALL: [Self; 7] = [
        Self::Runnability,
        Self::ReservedNames,
        Self::Whitelist,
        Self::CallCheck,
        Self::RowFilter,
        Self::Approval,
        Self::AgentHook,
    ];

    /// The name of its interface.
    pub fn name(self) -> &'static str {
        match self {
            Self::Runnability => "runnability",
            Self::ReservedNames => "reserved-names",
            Self::Whitelist => "whitelist",
            Self::CallCheck => "call-check",
            Self::RowFilter => "row-filter",
            Self::Approval => "approval",
            Self::AgentHook => "agent-hook",
        }
    }
}

/// The index of an exported function.
pub(crate) type Export = ComponentExportIndex;

/// The indices of a component's exported functions.
pub(crate) struct Exports {
    pub describe: Export,
    pub check_settings: Export,
    pub decisions: Vec<(Decision, Export)>,
}

impl Exports {
    /// Finds the exports, and rejects any import or export outside the contract.
    pub fn of(component: &Component) -> Result<Self, Defect> {
        let (engine, shape) = (component.engine(), component.component_type());
        for (name, import) in shape.imports(engine) {
            let offered = match interface(name)? {
                Some("facts") => LOOKUPS,
                Some("shell") => &["parse"],
                Some("types") => &[],
                _ if name.starts_with("wasi:") => return Err(Defect::Wasi(printable(name))),
                _ => return Err(Defect::Import(printable(name))),
            };
            if let Some(member) = unknown_member(component, name, &import.ty, offered) {
                return Err(Defect::Import(member));
            }
        }

        let (mut manifest, mut decisions) = (None, Vec::new());
        for (name, export) in shape.exports(engine) {
            let interface = interface(name)?;
            let decision = Decision::ALL.into_iter().find(|it| interface == Some(it.name()));
            // Reject a second version of the same interface, since it would never be called.
            let asked: &[&str] = match decision {
                Some(decision) if decisions.iter().all(|(seen, _)| *seen != decision) => {
                    decisions.push((decision, function(component, name, "decide")?));
                    &["decide"]
                }
                None if interface == Some("manifest") && manifest.is_none() => {
                    manifest = Some(name);
                    &["describe", "check-settings"]
                }
                _ => return Err(Defect::UnknownDecision(printable(name))),
            };
            if let Some(member) = unknown_member(component, name, &export.ty, asked) {
                return Err(Defect::UnknownDecision(member));
            }
        }

        let manifest = manifest.ok_or(Defect::NoManifest)?;
        Ok(Self {
            describe: function(component, manifest, "describe")?,
            check_settings: function(component, manifest, "check-settings")?,
            decisions,
        })
    }

    pub fn decision(&self, decision: Decision) -> Option<&Export> {
        self.decisions.iter().find(|(exported, _)| *exported == decision).map(|(_, export)| export)
    }
}

/// `facts` for `countersign:policy/facts@1.2.0`, and nothing for a name from another package.
fn interface(name: &str) -> Result<Option<&str>, Defect> {
    let Some(versioned) = name.strip_prefix(PACKAGE) else { return Ok(None) };
    match versioned.split_once('@') {
        Some((interface, version)) if version.split('.').next() == Some(MAJOR_VERSION) => {
            Ok(Some(interface))
        }
        _ => Err(Defect::Version(printable(name))),
    }
}

/// The full name of anything in an interface that is neither a plain type nor one of `known`.
fn unknown_member(
    component: &Component,
    name: &str,
    item: &ComponentItem,
    known: &[&str],
) -> Option<String> {
    let ComponentItem::ComponentInstance(instance) = item else { return Some(printable(name)) };
    let (member, _) = instance
        .exports(component.engine())
        .find(|(member, it)| !matches!(it.ty, ComponentItem::Type(_)) && !known.contains(member))?;
    Some(printable(format_args!("{name}#{member}")))
}

fn function(component: &Component, interface: &str, name: &str) -> Result<Export, Defect> {
    component
        .get_export_index(None, interface)
        .and_then(|interface| component.get_export_index(Some(&interface), name))
        .ok_or_else(|| Defect::Mismatch(printable(format_args!("`{interface}` lacks `{name}`"))))
}
