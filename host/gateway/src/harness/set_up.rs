//! The configuration that a scenario's gateway opens with: the scenario's own, or the team's.

use std::sync::Arc;

use countersign_files::ConfigError;

use super::Scenario;
use super::application::Double;
use crate::{Config, Gateway, GatewayBuilder};

/// A gateway for `scenario` in front of `double`.
///
/// With the team's configuration it opens as `serve` would, with the shipped policies, pins and
/// names. So a set-up that would not start fails its scenarios.
pub(super) fn builder(scenario: &Scenario, double: &Double) -> Result<GatewayBuilder, ConfigError> {
    let in_front = |mut config: Config| {
        config.name = scenario.application_name.clone().or(config.name);
        Gateway::builder(config).application(Arc::clone(&double.application))
    };
    let Some(shipped) = &scenario.shipped else {
        let (path, limits) = (scenario.path(), scenario.limits.clone());
        let config = Config::for_scenario(path, &double.catalog, limits, &scenario.borrowed)?;
        return Ok(in_front(config));
    };
    let mut config = shipped.config.clone();
    config.facts = config.facts.with_claims_from(double.desk.clone());
    let has_host = config.connector_file()?.is_none();
    let builder = in_front(config);
    Ok(match double.canned {
        Some(_) => builder.declaring(Arc::clone(&double.catalog)),
        None if has_host => builder.without_its_host(),
        None => builder,
    })
}
