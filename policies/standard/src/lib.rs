//! The standard policy: what is runnable, which names are reserved, which rows and fields may be seen,
//! which calls go too far and which need approval, all from its settings.

mod approvals;
mod fields;
mod hours;
mod limits;
mod patterns;
mod restricted;
mod rows;
mod runnable;
mod values;

use std::cell::OnceCell;

use countersign_sdk::{
    BadSetting, Policy, Process, Reserved, ReservedNames, Rule, Subject, settings,
};

use self::restricted::Closed;
use self::rows::RowRule;
use self::runnable::Barred;

/// Each field keeps a setting that every item of a list would otherwise look up again.
#[derive(Default)]
struct Standard {
    barred: OnceCell<Barred>,
    tools: Closed,
    resources: Closed,
    skills: Closed,
    reserved: OnceCell<Reserved>,
    held_roles: OnceCell<Vec<String>>,
    row_rules: OnceCell<Vec<RowRule>>,
}

impl Policy for Standard {
    const NAME: &str = "standard";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const SETTINGS_SCHEMA: &str = include_str!("settings.schema.json");
    const RULES: &[Rule] = &[
        runnable::BARRED,
        runnable::INTERNAL,
        runnable::HIDDEN,
        runnable::UNREACHABLE,
        runnable::NOT_WRITABLE,
        runnable::NO_PERMISSION,
        runnable::NOT_REVIEWED,
        runnable::BEYOND_A_CARD,
        restricted::RESTRICTED,
        limits::TOO_MANY_RECORDS,
        limits::ABOVE_LIMIT,
        limits::ABOVE_FIELD,
        limits::REFUSED_VALUE,
        limits::ABOVE_SUM,
        hours::OUTSIDE_HOURS,
        rows::HIDDEN_ROW,
        approvals::NEEDS_APPROVAL,
        approvals::NEEDS_PASSKEY,
    ];

    fn check_settings(&self) -> Result<(), BadSetting> {
        fields::check_settings()?;
        rows::check_settings()?;
        approvals::check_settings()?;
        limits::check_settings()
    }
}

impl ReservedNames for Standard {
    fn reserved(&self, _: &Subject, _: &Process) -> Reserved {
        let list = |key| settings().get("reserved").get(key).texts();
        self.reserved
            .get_or_init(|| Reserved { names: list("names"), patterns: list("patterns") })
            .clone()
    }
}

countersign_sdk::export!(Standard: Runnability, ReservedNames, Whitelist, CallCheck, RowFilter, Approval);
