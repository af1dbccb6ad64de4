//! Holds a component's imports and exports to the contract.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex};

use crate::Defect;
use crate::error::printable;
use crate::facts::LOOKUPS;

const PACKAGE: &str = "countersign:policy/";
const MAJOR_VERSION: &str = "1";

/// A question on which a policy may have an opinion. Each is an exported interface.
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
    /// What a coding agent may do with its own tools.
    AgentHook,
}

impl Decision {
    const ALL: [Self; 5] =
        [Self::Runnability, Self::ReservedNames, Self::Whitelist, Self::CallCheck, Self::AgentHook];

    /// The name of its interface.
    pub fn name(self) -> &'static str {
        match self {
            Self::Runnability => "runnability",
            Self::ReservedNames => "reserved-names",
            Self::Whitelist => "whitelist",
            Self::CallCheck => "call-check",
            Self::AgentHook => "agent-hook",
        }
    }
}

/// Where one of a component's functions is.
pub(crate) type Export = ComponentExportIndex;

/// Where a component's functions are.
pub(crate) struct Exports {
    pub describe: Export,
    pub check_settings: Export,
    pub decisions: Vec<(Decision, Export)>,
}

impl Exports {
    /// Finds them, having checked that the component imports and exports nothing else.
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
            if let Some(stranger) = stranger(component, name, &import.ty, offered) {
                return Err(Defect::Import(stranger));
            }
        }

        let (mut manifest, mut decisions) = (None, Vec::new());
        for (name, export) in shape.exports(engine) {
            let interface = interface(name)?;
            let decision = Decision::ALL.into_iter().find(|it| interface == Some(it.name()));
            // A second minor version of one interface is as unenforced as an unknown one.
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
            if let Some(stranger) = stranger(component, name, &export.ty, asked) {
                return Err(Defect::UnknownDecision(stranger));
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
fn stranger(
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
