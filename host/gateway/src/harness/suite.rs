//! A folder of scenarios.

use std::collections::BTreeSet;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use countersign_engine::Error;
use countersign_files::{ConfigError, did_you_mean};
use countersign_toolchain::holds_policy;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio_util::task::AbortOnDropHandle;

use super::format::Configs;
use super::policy::Current;
use super::{Coverage, Harness, Policy, Report, Scenario};
use crate::Config;

/// The scenarios at one path, each read and checked. There is at least one.
#[derive(Clone, Debug)]
pub struct Suite {
    path: PathBuf,
    scenarios: Vec<Scenario>,
}

#[derive(Debug, Default, Serialize)]
pub struct SuiteReport {
    pub passed: usize,
    pub failed: usize,
    pub scenarios: Vec<Report>,
    pub coverage: Coverage,
}

impl Suite {
    /// Reads the scenario at `path`, or all that are beneath it or beneath its `scenarios` folder.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        if !path.is_dir() {
            return Ok(Self { path: path.into(), scenarios: vec![Scenario::load(path)?] });
        }
        let folder = Some(path.join("scenarios")).filter(|it| it.is_dir());
        let marks = ["policy.wasm", "Cargo.toml", "countersign.toml"];
        let has_own_files = marks.iter().any(|it| path.join(it).exists());
        let mut files = Vec::new();
        // A policy's or a set-up's own TOML files are not scenarios.
        if folder.is_some() || !has_own_files {
            gather(folder.as_deref().unwrap_or(path), "", &mut BTreeSet::new(), &mut files)?;
        }
        if files.is_empty() {
            let help = format!("add a .toml file to {}", path.join("scenarios").display());
            return Err(ConfigError::new(path, "has no scenario").with_help(Some(help)));
        }
        files.sort();
        let mut configs = Configs::default();
        let scenarios =
            files.iter().map(|(name, path)| Scenario::load_as(path, name, &mut configs));
        Ok(Self { path: path.into(), scenarios: scenarios.collect::<Result<_, _>>()? })
    }

    /// The scenarios, in the order of their paths.
    pub fn scenarios(&self) -> &[Scenario] {
        &self.scenarios
    }

    /// For a policy's folder or its `scenarios` folder, fails unless some scenario loads that
    /// policy with the settings it ships with.
    pub fn must_load_its_policy(&self) -> Result<(), ConfigError> {
        let folder = self.folder_under_test();
        if !holds_policy(&folder) {
            return Ok(());
        }
        let [component, settings] = ["policy.wasm", "settings.toml"].map(|it| folder.join(it));
        let all = self.scenarios.iter().flat_map(Scenario::every_policy);
        let own = Vec::from_iter(all.filter(|policy| policy.is_read_from(&component)));
        let unloaded = "is loaded by no scenario";
        let (file, message, help) = if !component.exists() {
            (component, "does not exist", "build it with `countersign policy build`")
        } else if own.is_empty() {
            (component, unloaded, "give a scenario a [[policy]] with `folder = \"..\"`")
        } else if settings.exists() && !own.iter().any(|policy| policy.is_set_by(&settings)) {
            let help = "give a scenario a [[policy]] with `folder = \"..\"` and no `settings`";
            (settings, unloaded, help)
        } else {
            return Ok(());
        };
        Err(ConfigError::new(&file, message).with_help(Some(help)))
    }

    /// For a set-up's folder or its `scenarios` folder, fails unless some scenario runs against
    /// that set-up's configuration, and against each of its applications.
    pub fn must_load_its_set_up(&self) -> Result<(), ConfigError> {
        let file = self.folder_under_test().join("countersign.toml");
        let Ok(own) = file.canonicalize() else { return Ok(()) };
        let loaded = self.scenarios.iter().filter_map(|it| Some(&it.shipped.as_ref()?.config));
        let loaded =
            Vec::from_iter(loaded.filter(|it| it.path().canonicalize().is_ok_and(|it| it == own)));
        if loaded.is_empty() {
            let help = "give a scenario `config = \"../countersign.toml\"`";
            return Err(ConfigError::new(&file, "is loaded by no scenario").with_help(Some(help)));
        }
        let all = Config::load(&file)?.applications();
        let is_untested = |name: &&str| loaded.iter().all(|it| it.name() != Some(name));
        all.iter().filter_map(Config::name).find(is_untested).map_or(Ok(()), |name| {
            let help = format!("give one `application_name = \"{name}\"`");
            let problem = format_args!("has the application `{name}`, which no scenario runs");
            Err(ConfigError::new(&file, problem).with_help(Some(help)))
        })
    }

    fn folder_under_test(&self) -> PathBuf {
        let is_scenarios = self.path.canonicalize().is_ok_and(|it| it.ends_with("scenarios"));
        match self.path.parent() {
            Some(parent) if self.path.ends_with("scenarios") => Path::new(".").join(parent),
            _ if is_scenarios => self.path.join(".."),
            _ => self.path.clone(),
        }
    }

    /// Keeps the scenarios whose name contains `text`, ignoring case.
    pub fn filter(mut self, text: &str) -> Result<Self, ConfigError> {
        let help = did_you_mean(text, self.scenarios.iter().map(Scenario::name));
        self.scenarios.retain(|it| it.name().to_lowercase().contains(&text.to_lowercase()));
        if self.scenarios.is_empty() {
            let message = format_args!("has no scenario whose name contains `{text}`");
            return Err(ConfigError::new(&self.path, message).with_help(help));
        }
        Ok(self)
    }

    /// Substitutes `other` for the policy called `name`, or else for the only non-built-in policy.
    pub fn replace(mut self, name: Option<&str>, other: Policy) -> Result<Self, ConfigError> {
        let all = || self.scenarios.iter().flat_map(Scenario::every_policy);
        let fitting = all().filter(|it| name.map_or(!it.is_builtin(), |name| it.name() == name));
        let names: BTreeSet<_> = fitting.map(Policy::name).collect();
        let Some(name) = names.first().filter(|_| names.len() == 1) else {
            let known = Vec::from_iter(BTreeSet::from_iter(all().map(Policy::name))).join(", ");
            let message = match name {
                Some(name) => format!("no scenario has a policy `{name}` to replace"),
                None => "it is not clear which policy to replace".into(),
            };
            let help = format!("write NAME=PATH, where NAME is one of: {known}");
            return Err(ConfigError::new(&self.path, message).with_help(Some(help)));
        };
        let other = other.named(*name);
        self.scenarios.iter_mut().for_each(|it| it.stand_ins.insert(0, other.clone()));
        Ok(self)
    }

    /// Runs the scenarios concurrently, and passes each report to `progress` in order.
    pub async fn run(
        self,
        harness: &Harness,
        mut progress: impl FnMut(&Report),
    ) -> Result<SuiteReport, Error> {
        self.scenarios.iter().try_for_each(Scenario::must_expect_something)?;
        let current = Current::default();
        let start = |mut scenario: Scenario| {
            scenario.current = Some(current.clone());
            let harness = harness.clone();
            AbortOnDropHandle::new(tokio::spawn(async move { harness.run(&scenario).await }))
        };
        // Two for each core, since a scenario often waits: for its store, or for its turn to report.
        let at_once = 2 * std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let stopping = AtomicBool::new(false);
        let waiting = self.scenarios.into_iter().take_while(|_| !stopping.load(Ordering::Relaxed));
        let mut reports = stream::iter(waiting).map(start).buffered(at_once);
        let mut all = SuiteReport::default();
        while let Some(ran) = reports.next().await {
            let report = match ran.map_err(|it| Error::Invalid(it.to_string())).flatten() {
                Ok(report) => report,
                Err(error) => {
                    // Wait for running scenarios, so that their temporary folders are deleted.
                    stopping.store(true, Ordering::Relaxed);
                    while reports.next().await.is_some() {}
                    return Err(error);
                }
            };
            progress(&report);
            *if report.passed { &mut all.passed } else { &mut all.failed } += 1;
            all.coverage.merge(&report.coverage);
            all.scenarios.push(report);
        }
        Ok(all)
    }
}

/// Collects the scenario files beneath `folder`. `visited` guards against symlink cycles.
fn gather(
    folder: &Path,
    prefix: &str,
    visited: &mut BTreeSet<PathBuf>,
    files: &mut Vec<(String, PathBuf)>,
) -> Result<(), ConfigError> {
    let unreadable = |error: io::Error| ConfigError::unreadable(folder, &error);
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.starts_with(['_', '.']) {
            continue;
        }
        if path.is_dir() {
            gather(&path, &format!("{prefix}{name}/"), visited, files)?;
        } else if let Some((stem, ending)) = name.rsplit_once('.')
            && ending.eq_ignore_ascii_case("toml")
        {
            files.push((format!("{prefix}{stem}"), path));
        }
    }
    Ok(())
}
