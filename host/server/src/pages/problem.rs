//! The page for a request that failed. It says what happened, and leads on.

use askama::Template;
use axum::http::StatusCode;
use countersign_core::refusal::Code;
use countersign_engine::Error;

use super::session::Visit;
use super::words::{Text, for_reader, needs_connecting};
use super::{Detour, Frame, connection};
use crate::error::HttpError;

#[derive(Template)]
#[template(path = "problem.html")]
pub(super) struct ProblemPage {
    frame: Frame,
    title: &'static str,
    message: Text,
    /// The label and path of the main button.
    next: Option<(&'static str, String)>,
    /// Whether what is missing may be there for someone else.
    may_be_anothers: bool,
}

impl Visit {
    pub(super) fn problem(&self, status: StatusCode, title: &'static str, message: &str) -> Detour {
        Detour::Problem(status, self.problem_page(title, message).into())
    }

    pub(super) fn failed(&self, error: Error) -> Detour {
        let missing = if matches!(error, Error::NotFound) { "No such card" } else { "Not found" };
        let code = if let Error::Refused(refusal) = &error { Some(refusal.code) } else { None };
        let HttpError { status, message, .. } = error.into();
        let page = if status == StatusCode::NOT_FOUND {
            let message = "Check the link, and that you are signed in as the person whose \
                           assistant gave it.";
            ProblemPage { next: None, may_be_anothers: true, ..self.problem_page(missing, message) }
        } else {
            let (code, is_shared) =
                (code.unwrap_or(Code::InvalidValue), self.gateway.has_shared_account());
            let page = self
                .problem_page("That did not go through", &for_reader(code, &message, is_shared));
            let connect = ("Connect the application", connection::PATH.into());
            let next = needs_connecting(code, is_shared).then_some(connect).or(page.next);
            ProblemPage { next, ..page }
        };
        Detour::Problem(status, page.into())
    }

    fn problem_page(&self, title: &'static str, message: &str) -> ProblemPage {
        ProblemPage {
            frame: self.frame(None),
            title,
            message: message.into(),
            next: self.page_of_form().map(|then| (then.way_back(), then.destination())),
            may_be_anothers: false,
        }
    }
}
