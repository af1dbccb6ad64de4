//! The person's pages, rendered here. Only a passkey needs JavaScript.

mod account;
mod action;
mod approval;
mod card;
mod change;
mod connection;
mod difference;
mod flow;
mod history;
mod leave_out;
mod outcome;
mod passkey;
mod problem;
mod question;
mod screen;
mod section;
mod sentence;
mod session;
mod sign_in;
mod summary;
mod then;
mod under_way;
mod warnings;
mod words;

use std::collections::HashMap;

use askama::Template;
use axum::extract::DefaultBodyLimit;
use axum::extract::rejection::FormRejection;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router, middleware};
use countersign_core::card::{CardStatus, Confirmation, LeaveOut};
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::{Card, Engine, Error, Person};
use jiff::Timestamp;
use serde::Deserialize;

use self::card::{CardPage, CardsPage};
use self::problem::ProblemPage;
use self::session::Visit;
use self::words::Text;
use super::error::status_of;
use super::rest::Segment;

/// Fits the largest form, an answer, where one percent-encoded character can take twelve bytes.
const FORM_BYTES: usize = 64 << 10;

pub(super) fn routes(gateway: &Engine) -> Router<Engine> {
    let asset = |media_type, text| get(([(header::CONTENT_TYPE, media_type)], text));
    Router::new()
        .route("/", get(async |visit: Visit| visit.redirect("/cards")))
        .route("/cards", get(cards))
        .route("/cards/{id}", get(card))
        .route("/cards/{id}/confirm", post(confirm))
        .route("/cards/{id}/confirm/challenge", post(confirmation_challenge))
        .route("/cards/{id}/approve", post(approve))
        .route("/cards/{id}/approve/challenge", post(approval_challenge))
        .route("/cards/{id}/reject", post(reject))
        .route("/cards/{id}/next", post(under_way::next_card))
        .route("/questions/{id}", get(question::show).post(question::answer))
        .route("/actions", get(history::show))
        .route("/actions/{id}", get(action::show))
        .route("/actions/{id}/verify", post(action::verify))
        .route("/actions/{id}/undo", post(action::undo))
        .route("/sign-in", get(sign_in::form).post(sign_in::submit))
        .route("/sign-in/passkey", post(sign_in::with_passkey))
        .route("/sign-in/passkey/challenge", post(sign_in::challenge))
        .route("/sign-in/start", get(sign_in::start))
        .route("/sign-in/callback", get(sign_in::callback))
        .merge(connection::routes(gateway))
        .route(passkey::PATH, get(passkey::show).post(passkey::enrol))
        .route("/passkeys/challenge", post(passkey::enrolment_challenge))
        .route("/passkeys/{id}/remove", post(passkey::remove))
        .route("/passkeys/{id}/remove/challenge", post(passkey::removal_challenge))
        .route(passkey::SCRIPT, asset("text/javascript; charset=utf-8", include_str!("passkey.js")))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("style.css")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("icon.svg")))
        .route_layer(middleware::map_response_with_state(gateway.clone(), passkey::allow_script))
        .fallback(async |visit: Visit| {
            // The page names whoever is signed in, and needs nobody to be.
            let _ = visit.person(None).await;
            visit.no_such_page()
        })
        .layer(DefaultBodyLimit::max(FORM_BYTES))
}

/// A page, or a redirect or error page.
type Page = Result<Response, Detour>;

/// The response to a page request that fails: a redirect to sign in, or an error page.
enum Detour {
    SignIn(Redirect),
    Problem(StatusCode, Box<ProblemPage>),
}

impl IntoResponse for Detour {
    fn into_response(self) -> Response {
        match self {
            Self::SignIn(redirect) => redirect.into_response(),
            Self::Problem(status, page) => (status, render(&*page)).into_response(),
        }
    }
}

async fn cards(visit: Visit) -> Page {
    let person = visit.person(None).await?;
    let cards = person.card_summaries().await.map_err(|error| visit.failed(error))?;
    let questions = person.questions().await.map_err(|error| visit.failed(error))?;
    let under_way = person.under_way().await.map_err(|error| visit.failed(error))?;
    let approvals = person.approvals().await.map_err(|error| visit.failed(error))?;
    let page = CardsPage::new(visit.frame(Some(&person)), &cards, &questions, Timestamp::now());
    Ok(render(&page.with(&under_way).with_approvals(&approvals, Timestamp::now())))
}

async fn card(visit: Visit, Segment(id): Segment) -> Page {
    let person = visit.person_at("card", &id).await?;
    let card = person.card(&id).await.map_err(|error| visit.failed(error))?;
    Ok(render(&card_page(&visit, &person, &card).await?))
}

/// The page of `card`, with what has happened around it.
async fn card_page(visit: &Visit, person: &Person, card: &Card) -> Result<CardPage, Detour> {
    let mut page = CardPage::new(visit.frame(Some(person)), card, Timestamp::now());
    let is_theirs_to_answer = match card.status {
        CardStatus::AwaitingApproval => approval::awaits_reader(card),
        status => status == CardStatus::AwaitingConfirmation,
    };
    if is_theirs_to_answer {
        let by_rule = card.approval.as_ref().is_some_and(|it| it.passkey);
        page.passkey = visit.prompt(person, by_rule).await?;
    }
    if !page.needs_precheck(card) {
        return Ok(page);
    }
    let precheck = person.precheck(&card.id).await.map_err(|error| visit.failed(error))?;
    Ok(page.with(&precheck, Timestamp::now()))
}

/// The card's page again, if a like change was made after the form with these `fields` was shown.
async fn unless_informed(
    visit: &Visit,
    person: &Person,
    id: &str,
    fields: &Fields,
) -> Result<Option<Response>, Detour> {
    let Some(mark) = fields.similar else { return Ok(None) };
    let card = person.card_if_repeated(id, mark).await.map_err(|error| visit.failed(error))?;
    let Some(card) = card else { return Ok(None) };
    let verb = if approval::is_approvers(&card) { "Approve" } else { "Confirm" };
    let message = format!(
        "A like change was made after you opened this page. Nothing was sent. {verb} again if you \
         still want this one."
    );
    let page = card_page(visit, person, &card).await?;
    let page = page.leaving_out(&card, &leave_out::chosen(&card, &fields.others));
    let page = page.unconfirmed(&Refusal::new(Code::Changed, message));
    Ok(Some((StatusCode::CONFLICT, render(&page)).into_response()))
}

async fn confirm(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person_at("card", &id).await?;
    let fields = visit.verify_csrf(form)?;
    if let Some(page) = unless_informed(&visit, &person, &id, &fields).await? {
        return Ok(page);
    }
    let shown = person.card(&id).await.map_err(|error| visit.failed(error))?;
    let card = async { person.confirm_with(&id, &fields.confirmation(&shown)?).await }.await;
    answered(&visit, &person, &id, card, &leave_out::chosen(&shown, &fields.others)).await
}

async fn approve(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person_at("card", &id).await?;
    let fields = visit.verify_csrf(form)?;
    if let Some(page) = unless_informed(&visit, &person, &id, &fields).await? {
        return Ok(page);
    }
    let signed = passkey::credential(&fields.passkey);
    let card = async { person.approve_with(&id, &fields.digest, signed?.as_ref()).await }.await;
    answered(&visit, &person, &id, card, &[]).await
}

async fn approval_challenge(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person_at("card", &id).await?;
    let Fields { digest, .. } = visit.verify_csrf(form)?;
    passkey::ask_to_sign(person.approval_challenge(&id, &digest).await)
}

/// Leads to the `card` that was answered. If it is still pending, it is shown again with the reason.
async fn answered(
    visit: &Visit,
    person: &Person,
    id: &str,
    card: Result<Card, Error>,
    chosen: &[LeaveOut],
) -> Page {
    if let Err(Error::Refused(refusal)) = &card
        && let Ok(card) = person.card(id).await
        && !card.status.is_final()
    {
        let page = card_page(visit, person, &card).await?.leaving_out(&card, chosen);
        return Ok((status_of(refusal.code), render(&page.unconfirmed(refusal))).into_response());
    }
    let card = card.map_err(|error| visit.failed(error))?;
    Ok(visit.redirect(&format!("/cards/{}", card.id)).into_response())
}

async fn confirmation_challenge(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person_at("card", &id).await?;
    let fields = visit.verify_csrf(form)?;
    let confirmation = person.card(&id).await.and_then(|card| fields.confirmation(&card));
    passkey::ask_to_sign(async { person.confirmation_challenge(&id, &confirmation?).await }.await)
}

async fn reject(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person_at("card", &id).await?;
    visit.verify_csrf(form)?;
    let card = person.reject(&id).await.map_err(|error| visit.failed(error))?;
    if card.status.has_run() {
        let message = "This card had already been confirmed, so rejecting it stopped nothing.";
        return Err(visit.problem(StatusCode::CONFLICT, "Too late to reject", message));
    }
    Ok(visit.redirect(&format!("/cards/{}", card.id)).into_response())
}

/// A posted form. Read it only through [`Visit::verify_csrf`], which checks the CSRF token.
type Posted = Result<Form<Fields>, FormRejection>;

/// The fields of all our forms.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    csrf: String,
    digest: String,
    start: bool,
    /// The time up to which the card's page told of like changes.
    similar: Option<i64>,
    token: String,
    /// The index of one of a question's choices.
    choice: Option<usize>,
    answer: String,
    decline: bool,
    /// The digest of a typed answer that the person has been told would be dropped.
    warned: String,
    /// Whether signing in again should lead back to the page that was signed out of.
    come_back: bool,
    /// A passkey's signature and a new passkey, as JSON.
    passkey: String,
    registration: String,
    /// The operator's one-time code.
    code: String,
    name: String,
    /// A card's checkboxes.
    #[serde(flatten)]
    others: HashMap<String, String>,
}

impl Fields {
    fn confirmation(&self, card: &Card) -> Result<Confirmation, Error> {
        let mut confirmation = Confirmation::new(&self.digest);
        confirmation.starts_job = self.start;
        confirmation.leave_out = leave_out::chosen(card, &self.others);
        confirmation.passkey = passkey::credential(&self.passkey)?;
        Ok(confirmation)
    }
}

/// The data for the layout that all pages share.
struct Frame {
    /// The path of `public_url`, for a gateway behind a proxy. It has no final slash.
    base: String,
    csrf: String,
    person: Option<Text>,
    /// The names of the gateway's applications, if it has several.
    applications: Vec<String>,
    /// The path of the page, without `base`.
    path: String,
    /// Whether the reader has asked that the page not reload by itself.
    is_still: bool,
    /// Whether they are here to sign in because a form was sent after their session had ended.
    is_unsent: bool,
}

fn render(page: &impl Template) -> Response {
    page.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}
