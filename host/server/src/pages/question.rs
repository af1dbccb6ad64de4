//! A question from the person's assistant.

use askama::Template;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use countersign_core::conversation::MAX_ANSWER;
use countersign_core::refusal::Code;
use countersign_engine::{Error, Question, QuestionStatus};
use jiff::Timestamp;

use super::session::Visit;
use super::summary::Tone;
use super::then::Then;
use super::words::{Moment, Text};
use super::{Fields, Frame, Page, Posted, Segment, render};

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
    /// Why the person's answer was rejected, and the text that they entered.
    retry: Option<(Text, String)>,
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
        }
    }
}

pub(super) async fn show(visit: Visit, Segment(id): Segment) -> Page {
    let person = visit.person(Then::new("question", &id)).await?;
    let question = person.question(&id).await.map_err(|error| visit.failed(error))?;
    Ok(render(&QuestionPage::new(visit.frame(Some(&person)), &question)))
}

pub(super) async fn answer(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person(Then::new("question", &id)).await?;
    let Fields { choice, answer, decline, .. } = visit.verify_csrf(form)?;
    let question = person.question(&id).await.map_err(|error| visit.failed(error))?;
    let written = answer.replace("\r\n", "\n");
    let chosen = choice.and_then(|index| question.choices.get(index));
    match person.answer(&id, (!decline).then(|| chosen.unwrap_or(&written).as_str())).await {
        Ok(_) => Ok(visit.redirect(&format!("/questions/{}", question.id)).into_response()),
        Err(Error::Refused(refusal)) if refusal.code == Code::InvalidValue => {
            let retry = Some((refusal.message.as_ref().into(), written));
            let page =
                QuestionPage { retry, ..QuestionPage::new(visit.frame(Some(&person)), &question) };
            Ok((StatusCode::BAD_REQUEST, render(&page)).into_response())
        }
        Err(error) => Err(visit.failed(error)),
    }
}
