//! A question from the person's assistant.

use askama::Template;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use countersign_core::conversation::MAX_ANSWER;
use countersign_core::digest::Digest;
use countersign_engine::{Question, QuestionStatus};
use jiff::Timestamp;

use super::session::Visit;
use super::summary::Tone;
use super::then::Then;
use super::words::{Moment, Text};
use super::{Detour, Fields, Frame, Page, Posted, Segment, render};
use crate::error::HttpError;

#[derive(Template)]
#[template(path = "question.html")]
struct QuestionPage {
    frame: Frame,
    asked: Asked,
    choices: Vec<Text>,
    is_open: bool,
    /// The question's outcome. `None` while it is pending.
    ended: Option<(Tone, &'static str)>,
    answer: Option<Text>,
    through_client: bool,
    /// Why the person's answer was not taken, and the text that they entered.
    retry: Option<(Text, String)>,
    /// The digest of that text, once they have been told that a choice would drop it.
    warned: Option<Digest>,
}

/// Keeps what was typed into a form that was sent after its session had ended.
#[derive(Template)]
#[template(path = "unsent_answer.html")]
struct UnsentPage {
    frame: Frame,
    id: String,
    written: String,
}

/// The summary that identifies a question.
pub(super) struct Asked {
    pub(super) id: String,
    pub(super) question: Text,
    pub(super) assistant: Text,
    pub(super) created: Moment,
    pub(super) expires: Moment,
}

impl Asked {
    pub(super) fn new(question: &Question, now: Timestamp) -> Self {
        Self {
            id: question.id.clone(),
            question: (&question.question).into(),
            assistant: question.assistant.as_str().into(),
            created: Moment::new(question.created_at.min(now), now),
            expires: Moment::new(question.expires_at, now),
        }
    }
}

impl QuestionPage {
    fn new(frame: Frame, question: &Question) -> Self {
        Self {
            frame,
            asked: Asked::new(question, Timestamp::now()),
            choices: question.choices.iter().map(|choice| choice.as_str().into()).collect(),
            is_open: question.is_open,
            ended: match question.status {
                QuestionStatus::AwaitingInput => None,
                QuestionStatus::Answered => Some((Tone::Good, "Answered")),
                QuestionStatus::Declined => Some((Tone::Quiet, "Declined")),
                _ => Some((Tone::Quiet, "Expired")),
            },
            answer: question.answer.as_ref().map(Text::from),
            through_client: question.answered_by == Some("client"),
            retry: None,
            warned: None,
        }
    }
}

pub(super) async fn show(visit: Visit, Segment(id): Segment) -> Page {
    let person = visit.person(Then::new("question", &id)).await?;
    let question = person.question(&id).await.map_err(|error| visit.failed(error))?;
    Ok(render(&QuestionPage::new(visit.frame(Some(&person)), &question)))
}

/// Whatever keeps a typed answer from being taken, the reply holds it.
pub(super) async fn answer(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    // Another site's text must not pass for the person's draft.
    let own = form.as_ref().ok().filter(|_| !visit.from_elsewhere);
    let written = own.map(|form| form.answer.replace("\r\n", "\n")).unwrap_or_default();
    let has_text = !written.trim().is_empty();
    let then = Then::new("question", &id);
    let unsent = |status: StatusCode| {
        let page =
            UnsentPage { frame: visit.frame(None), id: id.clone(), written: written.clone() };
        Ok((status, render(&page)).into_response())
    };
    let keeps_text = has_text && then.is_some();
    let person = match visit.person(then).await {
        Err(Detour::SignIn(_)) if keeps_text => return unsent(StatusCode::FORBIDDEN),
        Err(Detour::Problem(status, _)) if keeps_text => return unsent(status),
        person => person?,
    };
    let fields = match visit.verify_csrf(form) {
        Err(_) if has_text => None,
        fields => Some(fields?),
    };
    let question = person.question(&id).await.map_err(|error| visit.failed(error))?;
    let again = |question: &Question, status: StatusCode, problem: &str, warned| {
        let retry = Some((problem.into(), written.clone()));
        let page = QuestionPage::new(visit.frame(Some(&person)), question);
        Ok((status, render(&QuestionPage { retry, warned, ..page })).into_response())
    };
    let Some(Fields { choice, decline, warned, .. }) = fields else {
        let problem = "Not sent yet, since you signed in again meanwhile. Send it once more.";
        return again(&question, StatusCode::FORBIDDEN, problem, None);
    };
    let chosen = choice.and_then(|index| question.choices.get(index));
    let (digest, is_typed) = (Digest::of(&written), chosen.is_none() && !decline);
    let drops_text = has_text && !is_typed && warned != digest.to_string();
    if drops_text && question.status == QuestionStatus::AwaitingInput {
        let problem = "Not sent yet, since you also typed an answer. Send that, or press the other \
                       button again to drop it.";
        return again(&question, StatusCode::CONFLICT, problem, Some(digest));
    }
    let was_pending = question.status == QuestionStatus::AwaitingInput;
    match person.answer(&id, (!decline).then(|| chosen.unwrap_or(&written).as_str())).await {
        Ok(ended) => {
            let is_taken = was_pending && ended.status != QuestionStatus::Expired;
            // A double click finds its own answer there.
            let is_there = ended.answer == Some(written.as_str().into());
            if has_text && !is_taken && !is_there {
                let problem = "The question had ended, so this answer was not sent.";
                return again(&ended, StatusCode::CONFLICT, problem, None);
            }
            Ok(visit.redirect(&format!("/questions/{}", ended.id)).into_response())
        }
        Err(error) => {
            let HttpError { status, message, .. } = error.into();
            again(&question, status, &message, None)
        }
    }
}
