//! `account` in `[application]`: which account the application is called with.

use countersign_engine::Account;
use countersign_files::ConfigError;
use serde::Deserialize;

use super::Config;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum AccountKind {
    #[default]
    Personal,
    Unverified,
    Shared,
}

impl Config {
    /// Whether everyone calls the application with one account.
    #[doc(hidden)]
    pub fn has_shared_account(&self) -> bool {
        self.account_kind() == AccountKind::Shared
    }

    /// Whether the application is asked who each person is.
    #[doc(hidden)]
    pub fn identifies_people(&self) -> bool {
        self.account_kind() == AccountKind::Personal
    }

    /// The account, with a shared one's credential read from the environment.
    #[doc(hidden)]
    pub fn account(&self) -> Result<Account, ConfigError> {
        let variable = self.application.as_ref().and_then(|it| it.get_ref().token_env.as_ref());
        Ok(match self.account_kind() {
            _ if self.is_of_gateway() => Account::None,
            AccountKind::Personal => Account::Personal,
            AccountKind::Unverified => Account::Unverified,
            AccountKind::Shared => {
                Account::Shared(variable.map_or(Ok("".into()), |it| self.file.secret(it))?)
            }
        })
    }

    /// Refuses an `account` that contradicts the connector file, or the rest of this one.
    pub(super) fn check_account(&self, has_whoami: bool) -> Result<(), ConfigError> {
        let has_token =
            self.application.as_ref().is_some_and(|it| it.get_ref().token_env.is_some());
        let (key, problem, help) = match (self.account_kind(), has_whoami) {
            (AccountKind::Personal, false) => (
                "connector",
                "this connector has no [whoami], so the application cannot say who a person is",
                "add [whoami]; or set `account = \"shared\"` here if everyone uses one account, or \
                 `account = \"unverified\"` if each person has their own",
            ),
            (AccountKind::Shared | AccountKind::Unverified, true) => (
                "account",
                "the connector can ask the application who a person is, and this would ignore that",
                "take out `account`, or the connector's [whoami]",
            ),
            (AccountKind::Personal | AccountKind::Unverified, _) if has_token => (
                "token_env",
                "each person brings their own credential, so this would not be used",
                "it goes with `account = \"shared\"`",
            ),
            (AccountKind::Shared, _) if self.connect.is_some() => (
                "account",
                "people have no account of their own to connect",
                "take out [connect], or `account`",
            ),
            _ => return Ok(()),
        };
        Err(self.file.error_at(&format!("/application/{key}"), problem).with_help(Some(help)))
    }

    fn account_kind(&self) -> AccountKind {
        self.application.as_ref().map(|it| it.get_ref().account).unwrap_or_default()
    }
}
