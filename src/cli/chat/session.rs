//! A session, which outlives the sockets that carry it.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::Chat;
use super::error::{ChatError, Result};
use super::frames::{Action, Conversation, Conversations, Event, SessionInfo, Turns};
use super::screen::Screen;
use super::server::Server;
use super::socket::Socket;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(3);

pub struct Session<'a> {
    pub flags: &'a Chat,
    pub server: Server,
    pub socket: Socket,
    pub screen: Screen,
    pub info: SessionInfo,
    /// When the present run of failures began. Each request and turn starts with none.
    pub failing_since: Option<Instant>,
}

impl<'a> Session<'a> {
    pub async fn open(flags: &'a Chat, screen: Screen) -> Result<Self> {
        let server = Server::new(&flags.url)?;
        let mut session = Self {
            flags,
            socket: Socket::connect(&server).await?,
            server,
            screen,
            info: SessionInfo::default(),
            failing_since: None,
        };
        session.enter(flags.resume.as_deref()).await?;
        Ok(session)
    }

    /// Moves to the conversation of this id, to the `last` one, or to a new one.
    pub async fn enter(&mut self, conversation: Option<&str>) -> Result<()> {
        let missing = |what: &str| ChatError::Usage(format!("there is no conversation {what}"));
        let wanted = match conversation {
            Some("last") => {
                let last = self.conversations(1).await?.pop();
                Some(last.ok_or_else(|| missing("to resume"))?.conversation_id)
            }
            id => id.map(str::to_lowercase),
        };
        let create = Action::CreateConversationSession {
            agent_id: &self.flags.agent,
            conversation_id: wanted.as_deref(),
            supports: match self.screen.is_live() {
                true => &["identity_form", "choice_chips"],
                false => &[],
            },
        };
        let info: SessionInfo = self.request(&create).await?;
        // The server answers an unknown id with a new conversation.
        if let Some(id) = wanted.filter(|id| *id != info.conversation_id) {
            return Err(missing(&id));
        }
        self.info = info;
        Ok(())
    }

    pub async fn conversations(&mut self, limit: u32) -> Result<Vec<Conversation>> {
        let listed: Conversations = self.request(&Action::ListConversations { limit }).await?;
        Ok(listed.conversations)
    }

    pub async fn last_turn_id(&mut self) -> Result<String> {
        let session_id = &self.info.session_id.clone();
        let mut page: Turns = self
            .request(&Action::GetConversationMessages {
                session_id,
                limit: 1,
            })
            .await?;
        let none = || ChatError::Usage("there is no message to answer anew".to_owned());
        Ok(page.messages.pop().ok_or_else(none)?.turn_id)
    }

    /// For an action that does no harm when it is sent twice.
    pub async fn request<T: DeserializeOwned>(&mut self, action: &Action<'_>) -> Result<T> {
        self.failing_since = None;
        loop {
            match self.request_once(action).await {
                Ok(reply) => {
                    self.works_again();
                    return Ok(reply);
                }
                Err(error) => self.reconnect(error).await?,
            }
        }
    }

    async fn request_once<T: DeserializeOwned>(&mut self, action: &Action<'_>) -> Result<T> {
        let id = Uuid::new_v4().to_string();
        self.socket.send(&id, action);
        loop {
            let frame = self.socket.next().await?;
            match frame.event {
                _ if frame.request_id.as_ref() != Some(&id) => {}
                Event::ImmediateResponse { data } => return Ok(serde_json::from_value(data)?),
                Event::Error { error } => return Err(ChatError::Refused(error)),
                _ => {}
            }
        }
    }

    /// Replaces the socket, if `cause` is transient.
    pub async fn reconnect(&mut self, mut cause: ChatError) -> Result<()> {
        if cause.is_transient() && self.failing_since.is_none() {
            self.screen.note(format!("{cause}; reconnecting"));
        }
        while cause.is_transient() {
            let failing = self
                .failing_since
                .get_or_insert_with(Instant::now)
                .elapsed();
            if failing > self.flags.reconnect_time {
                return Err(match self.info.conversation_id.clone() {
                    conversation if conversation.is_empty() => cause,
                    conversation => ChatError::GaveUp {
                        cause: cause.into(),
                        conversation,
                    },
                });
            }
            // The jitter keeps the clients of a restarted server from all returning at once.
            let wait = failing.clamp(FIRST_WAIT, LONGEST_WAIT);
            sleep(wait.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            match Socket::connect(&self.server).await {
                Ok(socket) => {
                    self.socket = socket;
                    return Ok(());
                }
                Err(error) => cause = error,
            }
        }
        Err(cause)
    }

    /// A new socket alone proves nothing: a server whose storage is failing still accepts one.
    pub fn works_again(&mut self) {
        if self.failing_since.take().is_some() {
            self.screen.note("reconnected");
        }
    }
}
