//! The account with which an application is called for the reader, and how pages speak of it.

use countersign_core::card::Shown;
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::Person;

use super::connection;

#[derive(Clone)]
pub(super) struct Account {
    /// The application's name, if it is one of several.
    pub(super) application: Option<String>,
    pub(super) is_shared: bool,
}

impl Account {
    /// In the application that the handle `person` is for.
    pub(super) fn of(person: &Person) -> Self {
        let application = person.application().map(Into::into);
        Self { application, is_shared: person.has_shared_account() }
    }

    /// The one that acts for a card of `application`.
    pub(super) fn of_card(application: Option<&str>, shown: &Shown) -> Self {
        Self { application: application.map(Into::into), is_shared: shown.shared_account }
    }

    /// What a sentence calls the application.
    pub(super) fn name(&self) -> String {
        self.application.as_ref().map_or("the application".into(), |name| format!("“{name}”"))
    }

    /// Like [`Account::name`], to begin a sentence.
    pub(super) fn subject(&self) -> String {
        self.application.as_ref().map_or("The application".into(), |_| self.name())
    }

    /// The path of its connection page.
    pub(super) fn page(&self) -> String {
        connection::path(self.application.as_deref())
    }

    /// Whether the reader can mend a refusal with this `code` on that page.
    pub(super) fn needs_connecting(&self, code: Code) -> bool {
        matches!(code, Code::CredentialRejected | Code::NotConnected) && !self.is_shared
    }

    /// A `refusal`'s message, which is about the person, as it is said to them.
    pub(super) fn explain(&self, refusal: &Refusal) -> String {
        const SWAPS: [(&str, &str); 5] = [
            ("The person's", "Your"),
            ("the person's", "your"),
            ("The person has", "You have"),
            ("the person can", "you can"),
            ("They must", "You must"),
        ];
        let subject = self.subject();
        match refusal.code {
            Code::CredentialRejected if self.is_shared => format!(
                "{subject} no longer accepts the shared account. Ask the gateway’s operator to \
                 renew it."
            ),
            Code::CredentialRejected => format!("{subject} no longer accepts your credential."),
            Code::NotConnected => format!("You are not connected to {}.", self.name()),
            _ => (SWAPS.into_iter())
                .fold(refusal.message_without_link(), |text, (from, to)| text.replace(from, to)),
        }
    }
}
