//! Answers to an assistant's questions, given by the person or through the MCP client.

use countersign_core::refusal::Refusal;
use countersign_store::{Holder, StoredQuestion};

use crate::Error;
use crate::api::assistant::Assistant;
use crate::api::person::Person;
use crate::pipeline::conversation::ask;
use crate::pipeline::conversation::ask::{Question, no_such_question};

impl Person {
    /// The person's pending questions, newest first.
    pub async fn questions(&self) -> Result<Vec<Question>, Error> {
        let pending = self
            .services
            .store
            .conversations()
            .pending_questions(&self.holder().await?.person)
            .await?;
        Ok(pending.into_iter().map(|it| ask::present_question(&self.services, it)).collect())
    }

    /// Their question `id`.
    pub async fn question(&self, id: &str) -> Result<Question, Error> {
        let stored = ask::find_question(&self.services, &self.holder().await?, id).await?;
        Ok(ask::present_question(&self.services, stored))
    }

    /// Answers the question `id`, or declines it with `None`. A question that is not pending is
    /// returned unchanged.
    pub async fn answer(&self, id: &str, answer: Option<&str>) -> Result<Question, Error> {
        let holder = self.holder().await?;
        let question = ask::find_question(&self.services, &holder, id).await?;
        ask::keep_reply(&self.services, &holder, &question, answer, false).await?;
        self.question(id).await
    }
}

impl Assistant {
    /// Stores the person's answer to question `id`, as reported by this assistant's MCP client.
    #[doc(hidden)]
    pub async fn pass_on_answer(&self, id: &str, answer: Option<&str>) -> Result<(), Refusal> {
        let (holder, question) = self.own_question(id).await?;
        ask::keep_reply(&self.services, &holder, &question, answer, true).await
    }

    /// Records that the client's form was closed. The question stays pending on its page.
    #[doc(hidden)]
    pub async fn dismiss(&self, id: &str) -> Result<(), Refusal> {
        Ok(self.services.store.conversations().dismiss(&self.own_question(id).await?.1).await?)
    }

    /// How many times a form for question `id` was closed. `None` if the question is not pending.
    #[doc(hidden)]
    pub async fn dismissals(&self, id: &str) -> Result<Option<i64>, Refusal> {
        let (_, question) = self.own_question(id).await?;
        Ok(question.is_pending.then_some(question.dismissals))
    }

    async fn own_question(&self, id: &str) -> Result<(Holder, StoredQuestion), Refusal> {
        let (holder, _) = self.identify().await?;
        let question = ask::find_question(&self.services, &holder, id).await?;
        if question.assistant.id == holder.token.id {
            Ok((holder, question))
        } else {
            Err(no_such_question())
        }
    }
}
