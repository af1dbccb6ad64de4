//! The catalogs, people and calls of scenarios.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use countersign_engine::Error;
use countersign_gateway::tooling::Suite;
use countersign_policy::Sandbox;

use super::DiffOptions;
use super::cases::Case;
use super::offering::Offering;

/// One case for each scenario. Each runs under its own policies, only to learn what it asks.
pub(super) async fn cases(options: &DiffOptions, sandbox: &Sandbox) -> Result<Vec<Case>, Error> {
    let mut cases = Vec::new();
    for path in paths(options) {
        for scenario in Suite::load(&path)?.scenarios() {
            let survey = scenario.survey(sandbox).await?;
            let people = BTreeMap::from_iter(survey.people);
            let mut calls = Vec::new();
            for evidence in survey.evidence {
                let known = people.iter().find(|(_, subject)| subject.id == evidence.subject.id);
                // Only a hook's events are nobody's.
                let name = known.map_or("a coding agent", |(name, _)| name);
                let asked = evidence.decisions.into_iter().map(|decision| decision.question);
                calls.extend(
                    asked.map(|question| (name.to_owned(), evidence.subject.clone(), question)),
                );
            }
            let offering = Offering::of(&survey.config)?;
            cases.push(Case {
                offerings: [offering.clone(), offering],
                catalogs: [Arc::clone(&survey.catalog), survey.catalog],
                people,
                calls,
            });
        }
    }
    Ok(cases)
}

/// Both sides' own, so that a change cannot pass by deleting the scenario that would show it.
fn paths(options: &DiffOptions) -> BTreeSet<PathBuf> {
    if let Some(named) = &options.scenarios {
        return [named.clone()].into();
    }
    let beside = [&options.old, &options.new].into_iter().filter_map(|side| match &side.source {
        folder if folder.is_dir() => Some(folder.join("scenarios")),
        file if file.is_file() => Some(file.with_file_name("scenarios")),
        _ => None,
    });
    beside.filter(|path| path.is_dir()).collect()
}
