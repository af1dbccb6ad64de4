//! Compares the reviewed list of processes with the application's catalog.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::policy::{Item, Verdict};
use countersign_engine::Error;
use countersign_files::TomlFile;
use countersign_policy::{Policy, PolicySet, PolicySource};
use serde::Serialize;
use serde_json::Value;

use super::ReviewContext;

/// The standard policy's setting.
const REVIEWED: &str = "reviewed";

/// How one policy's reviewed list has drifted. Each list is sorted.
#[derive(Debug, Default, Serialize)]
pub struct Drift {
    pub policy: String,
    /// Processes that would be runnable if they were on the list.
    pub unreviewed: Vec<String>,
    /// Entries whose process is not in the catalog.
    pub stale: Vec<String>,
    /// In the file, but not in the list in force.
    pub only_in_file: Vec<String>,
    /// In the list in force, but not in the file.
    pub only_in_force: Vec<String>,
    /// Whether the list in force is what a gateway last loaded. If not, it is the configured one.
    pub served: bool,
}

impl Drift {
    pub fn is_none(&self) -> bool {
        [&self.unreviewed, &self.stale, &self.only_in_file, &self.only_in_force]
            .iter()
            .all(|it| it.is_empty())
    }
}

/// Checks the list of each policy that has one. `file` is a reviewer's copy of the list; without
/// it, the file is the policy's own settings.
pub async fn drift(context: &ReviewContext, file: Option<&Path>) -> Result<Vec<Drift>, Error> {
    let copy = file.map(read_list).transpose()?;
    let mut drifts = Vec::new();
    for policy in context.policies.policies().iter().filter(|policy| has_list(policy)) {
        let configured = list_in(policy.settings());
        let served = match &context.operator {
            Some(operator) => operator.served_settings(policy.name()).await?.as_ref().map(list_in),
            None => None,
        };
        let (file, in_force) =
            (copy.as_ref().unwrap_or(&configured), served.as_ref().unwrap_or(&configured));
        let is_gone = |name: &&String| context.survey.catalog.process(name).is_none();
        drifts.push(Drift {
            policy: policy.name().into(),
            unreviewed: unreviewed(context, policy, file)?,
            stale: file.iter().filter(is_gone).cloned().collect(),
            only_in_file: file.difference(in_force).cloned().collect(),
            only_in_force: in_force.difference(file).cloned().collect(),
            served: served.is_some(),
        });
    }
    if drifts.is_empty() {
        return Err(Error::Invalid(
            "no configured policy has a reviewed list; `standard` has one".into(),
        ));
    }
    Ok(drifts)
}

/// Finds eligible unlisted processes by asking the policy with all of them listed, then with none.
fn unreviewed(
    context: &ReviewContext,
    policy: &Policy,
    listed: &BTreeSet<String>,
) -> Result<Vec<String>, Error> {
    let unlisted: Vec<_> =
        context.survey.catalog.processes().filter(|it| !listed.contains(&it.name)).collect();
    let allowed_with = |list: Value| -> Result<Vec<bool>, Error> {
        let mut settings = policy.settings().clone();
        settings[REVIEWED] = list;
        let source = PolicySource { settings, ..policy.source().clone() };
        let alone = PolicySet::new(vec![
            context.sandbox.load(source).map_err(|it| Error::Invalid(it.to_string()))?,
        ]);
        let mut allowed = Vec::new();
        for some in unlisted.chunks(super::reach::AT_ONCE) {
            let verdicts = alone.runnability(
                &context.subject,
                &Vec::from_iter(some.iter().copied().map(Item::Process)),
            );
            allowed.extend(verdicts.answer?.iter().map(|verdict| *verdict == Verdict::Allow));
        }
        Ok(allowed)
    };
    let if_listed = allowed_with(unlisted.iter().map(|process| process.name.as_str()).collect())?;
    let exempt = allowed_with(Value::Array(Vec::new()))?;
    let each = unlisted.iter().zip(if_listed.into_iter().zip(exempt));
    Ok(each
        .filter(|(_, (eligible, exempt))| *eligible && !exempt)
        .map(|(it, _)| it.name.clone())
        .collect())
}

fn has_list(policy: &Policy) -> bool {
    policy.manifest().settings_schema["properties"].get(REVIEWED).is_some()
}

fn list_in(settings: &Value) -> BTreeSet<String> {
    settings[REVIEWED]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(Into::into)
        .collect()
}

fn read_list(path: &Path) -> Result<BTreeSet<String>, Error> {
    #[derive(serde::Deserialize)]
    struct List {
        reviewed: BTreeSet<String>,
    }
    Ok(TomlFile::read(path)?.parse::<List>()?.reviewed)
}
