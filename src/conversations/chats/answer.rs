//! Picks the one answer that counts from those that a chat request holds.

use crate::conversations::answer::AnswerError;
use crate::conversations::lookup::OpenTurn;
use crate::conversations::open::OpenConversation;
use crate::conversations::turns::CallAnswer;
use crate::domain::Position;
use crate::fairness::pace;

pub struct ChatAnswer {
    /// The [part id](crate::domain::ConversationId::part_id) of the model's id for the call.
    pub call_id: String,
    pub answer: CallAnswer,
}

/// Where a turn goes on after a question that the client has answered.
pub struct Continuation {
    pub turn: Position,
    pub question: Position,
    /// As in [`ChatAnswer`].
    pub call_id: String,
    /// The question had been decided or had expired, so this answer changed nothing.
    pub is_late: bool,
}

impl OpenConversation {
    /// Takes the answer to the question that is waiting. Without one, it gives the last of the
    /// answers that come late. `None` when no answer is to a question that was ever asked.
    pub async fn answer_in_chat(
        &self,
        answers: Vec<ChatAnswer>,
    ) -> Result<Option<Continuation>, AnswerError> {
        let mut late = None;
        for ChatAnswer { call_id, answer } in answers {
            let Some((turn, call)) = self.id().part_of(&call_id) else {
                continue;
            };
            pace().await;
            let conversation = self.clone();
            let open = OpenTurn { conversation, turn };
            let asked = match open.question_for(call, &answer).await {
                Err(AnswerError::NothingWaiting) => continue,
                asked => asked?,
            };
            let is_late = match asked.decision {
                Some(_) => true,
                None => open.answer(call, &answer).await.map(|_| false)?,
            };
            let continuation = Some(Continuation {
                turn,
                question: asked.position,
                call_id,
                is_late,
            });
            if !is_late {
                return Ok(continuation);
            }
            late = continuation;
        }
        Ok(late)
    }
}
