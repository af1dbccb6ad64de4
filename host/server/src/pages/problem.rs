//! The page for a request that failed. It says what happened, and leads on.

use askama::Template;
use axum::http::StatusCode;
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::Error;

use super::session::Visit;
use super::words::Text;
use super::{Detour, Frame};
use crate::error::HttpError;

#[derive(Template)]
#[template(path = "problem.html")]
pub(super) struct ProblemPage {
    frame: Frame,
    title: &'static str,
    message: Text,
    /// The label and path of the main button.
    next: Option<(String, String)>,
    /// Whether what is missing may be there for someone else.
    may_be_anothers: bool,
}

impl Visit {
    pub(super) fn problem(&self, status: StatusCode, title: &'static str, message: &str) -> Detour {
        Detour::Problem(status, self.problem_page(title, message).into())
    }

    pub(super) fn no_such_page(&self) -> Detour {
        self.problem(StatusCode::NOT_FOUND, "No such page", "Check the address.")
    }

    pub(super) fn failed(&self, error: Error) -> Detour {
        let missing = if matches!(error, Error::NotFound) { "No such card" } else { "Not found" };
        let refusal = if let Error::Refused(it) = &error { Some(it.clone()) } else { None };
        let HttpError { status, message, .. } = error.into();
        let page = if status == StatusCode::NOT_FOUND {
            let message = "Check the link, and that you are signed in as the person whose \
                           assistant gave it.";
            ProblemPage { next: None, may_be_anothers: true, ..self.problem_page(missing, message) }
        } else {
            let refusal = refusal.unwrap_or_else(|| Refusal::new(Code::InvalidValue, message));
            let account = self.account();
            let page = self.problem_page("That did not go through", &account.explain(&refusal));
            let connect = (format!("Connect {}", account.name()), account.page());
            let next = account.needs_connecting(refusal.code).then_some(connect).or(page.next);
            ProblemPage { next, ..page }
        };
        Detour::Problem(status, page.into())
    }

    fn problem_page(&self, title: &'static str, message: &str) -> ProblemPage {
        ProblemPage {
            frame: self.frame(None),
            title,
            message: message.into(),
            next: self.page_of_form().map(|then| (then.way_back().into(), then.destination())),
            may_be_anothers: false,
        }
    }
}
