//! Follows one turn to its end, across as many sockets as that takes.

use uuid::Uuid;

use super::error::{ChatError, Result};
use super::frames::{Accepted, Action, Draft, Event, Finished, Frame, ServerError};
use super::keyboard::Keyboard;
use super::questions::Question;
use super::session::Session;

const SUBSCRIBE: &str = "subscribe";
const CONTROL: &str = "control";

pub enum Start<'a> {
    Send(&'a Draft),
    /// A turn that is already running, by its id.
    Join(String),
}

struct Turn<'a, 'flags> {
    session: &'a mut Session<'flags>,
    keyboard: &'a mut Keyboard,
    draft: Option<&'a Draft>,
    /// The request's id and its idempotency key, so sending it again starts no second turn.
    key: String,
    id: Option<String>,
    seq: Option<u64>,
    question: Option<Question>,
    /// The id of the ping whose pong says that we have caught up, and so may deal with `question`.
    awaited_pong: Option<String>,
    cancelling: bool,
}

pub async fn run(
    session: &mut Session<'_>,
    keyboard: &mut Keyboard,
    start: Start<'_>,
) -> Result<Finished> {
    let (draft, id) = match start {
        Start::Send(draft) => (Some(draft), None),
        Start::Join(id) => (None, Some(id)),
    };
    session.failing_since = None;
    session.screen.begin_answer();
    let mut turn = Turn {
        session,
        keyboard,
        draft,
        key: Uuid::new_v4().to_string(),
        id,
        seq: None,
        question: None,
        awaited_pong: None,
        cancelling: false,
    };
    loop {
        turn.attach();
        match turn.follow().await {
            Ok(finished) => return Ok(finished),
            Err(error) => {
                let reconnecting = turn.session.reconnect(error);
                turn.keyboard.unless_interrupted(reconnecting).await?;
            }
        }
    }
}

impl Turn<'_, '_> {
    /// Sends the message on a new socket, or subscribes to its turn after the last event seen.
    fn attach(&mut self) {
        let (socket, session_id) = (&self.session.socket, &*self.session.info.session_id);
        if let (None, Some(draft)) = (&self.id, self.draft) {
            let send = Action::SendMessage {
                session_id,
                idempotency_key: &self.key,
                context: self.session.flags.context.as_deref(),
                draft,
            };
            return socket.send(&self.key, &send);
        }
        let subscribe = Action::Subscribe {
            session_id,
            turn_id: self.id.as_deref(),
            after_seq: self.seq,
        };
        socket.send(SUBSCRIBE, &subscribe);
        self.send_cancel_if_asked();
    }

    async fn follow(&mut self) -> Result<Finished> {
        loop {
            let next = self.session.socket.next();
            let frame = match self.keyboard.unless_interrupted(next).await {
                Err(ChatError::Interrupted) if !self.cancelling => {
                    self.cancel();
                    continue;
                }
                frame => frame?,
            };
            if self.id.is_none() && frame.request_id.as_ref() == Some(&self.key) {
                self.id.clone_from(&frame.turn_id);
                self.send_cancel_if_asked();
            }
            if frame.turn_id.is_none() {
                self.on_reply(frame)?;
            } else if frame.turn_id == self.id
                && let Some(finished) = self.on_event(frame)?
            {
                return Ok(finished);
            }
        }
    }

    fn on_event(&mut self, frame: Frame) -> Result<Option<Finished>> {
        self.session.works_again();
        let is_replay = std::mem::replace(&mut self.seq, frame.seq).is_some();
        let screen = &mut self.session.screen;
        screen.event(&frame.raw)?;
        match frame.event {
            Event::ImmediateResponse { .. } if is_replay => screen.restart_answer(),
            Event::ImmediateResponse { data } => {
                for skipped in serde_json::from_value::<Accepted>(data)?.skipped {
                    screen.note(format!("skipped an attachment: {}", skipped.reason));
                }
            }
            Event::StreamToken { token } => screen.token(&token)?,
            Event::StreamReasoning => screen.thinking(),
            Event::StreamReset => screen.restart_step(),
            Event::StreamChunk { data } => screen.tool(&data.state.raw_response),
            Event::ToolProgress { data } => screen.note(data.message),
            Event::WriteConfirmationRequired { data } if data.data.approver.is_some() => {
                screen.note(format!(
                    "waiting for the app to approve: {}",
                    data.data.action_description
                ));
            }
            Event::WriteConfirmationRequired { data } => self.pose(Question::approval(data.data)),
            Event::InteractionRequired { data } => self.pose(Question::form(data.data)),
            Event::PauseResolved { data } => {
                screen.note(data.decision);
                self.question = None;
            }
            Event::EventualResponse { data } => {
                screen.finish_answer(&data.data)?;
                return Ok(Some(data.data));
            }
            Event::Cancelled => return Err(ChatError::Cancelled),
            Event::Error { error } => return Err(ChatError::Refused(error)),
            _ => {}
        }
        Ok(None)
    }

    /// A frame that is not part of any turn's log.
    fn on_reply(&mut self, frame: Frame) -> Result<()> {
        let request_id = frame.request_id.as_deref();
        match frame.event {
            Event::ImmediateResponse { .. } => {
                self.session.works_again();
                // Not sooner: a ping that arrives with the subscription is answered before the replay.
                if request_id == Some(SUBSCRIBE) {
                    self.catch_up();
                }
            }
            Event::Pong if frame.request_id == self.awaited_pong => self.settle_question()?,
            Event::InteractionInvalid { data } => {
                for error in data.data.errors {
                    let problem = format!("{} {}", error.field, error.message);
                    self.session.screen.say(&problem);
                }
                self.question.iter_mut().for_each(Question::forget_answer);
                self.settle_question()?;
            }
            // The socket may still follow a conversation that was left with `/new`.
            Event::ConversationDeleted { data }
                if data.conversation_id == self.session.info.conversation_id =>
            {
                return Err(ChatError::Usage("the conversation was deleted".to_owned()));
            }
            // Somebody answered first, perhaps we ourselves before the last socket was lost. The
            // turn's own events say how.
            Event::Error { error } if is_already_answered(&error) => {
                self.session.screen.note(error.message);
            }
            Event::Error { error } => {
                self.session.screen.event(&frame.raw)?;
                if !self.goes_on_after(&error, request_id) {
                    return Err(ChatError::Refused(error));
                }
                self.session.screen.note(error.message);
            }
            _ => {}
        }
        Ok(())
    }

    fn goes_on_after(&self, error: &ServerError, request_id: Option<&str>) -> bool {
        // Under the turn's own request id this means that the turn waits for the storage.
        error.code == "STORAGE_ERROR"
            && self.id.is_some()
            && !matches!(request_id, Some(SUBSCRIBE | CONTROL))
    }

    /// A replay also brings questions that were settled long ago, so none is asked on sight.
    fn pose(&mut self, question: Question) {
        self.question = Some(question);
        self.catch_up();
    }

    fn catch_up(&mut self) {
        let id = self.awaited_pong.insert(Uuid::new_v4().to_string());
        self.session.socket.send(id, &Action::Ping);
    }

    /// People take their time, so we catch up once more between asking and answering.
    fn settle_question(&mut self) -> Result<()> {
        let Some(question) = self.question.as_mut().filter(|_| !self.cancelling) else {
            return Ok(());
        };
        let session = &mut *self.session;
        if let Some(answer) = question.answer(&session.info.session_id) {
            session.socket.send(CONTROL, &answer);
            return Ok(());
        }
        match question.ask(&session.flags.approve, &mut session.screen, self.keyboard) {
            Ok(()) => self.catch_up(),
            Err(ChatError::Interrupted) => self.cancel(),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn cancel(&mut self) {
        self.cancelling = true;
        self.session.screen.interrupted();
        self.send_cancel_if_asked();
    }

    /// Until our turn has begun, a cancel could only hit someone else's.
    fn send_cancel_if_asked(&self) {
        if self.cancelling && self.id.is_some() {
            let session_id = &self.session.info.session_id;
            self.session
                .socket
                .send(CONTROL, &Action::Cancel { session_id });
        }
    }
}

fn is_already_answered(error: &ServerError) -> bool {
    matches!(
        &*error.code,
        "NO_PENDING_CONFIRMATION" | "NO_PENDING_INTERACTION" | "INTERACTION_MISMATCH"
    )
}
