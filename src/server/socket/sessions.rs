//! The actions on sessions and conversations as a whole.

use std::future::poll_fn;
use std::pin::pin;

use tokio_websockets::Message;

use super::state::Socket;
use crate::conversations::{ListQuery, NewSession, OpenSession};
use crate::domain::Feedback;
use crate::fairness::blocking_if_large;
use crate::protocol::{
    ClientError, ConversationRef, CreateSession, Empty, Event, Frame, GetMessages,
    LARGE_PAGE_BYTES, LARGE_PAGES, ListConversations, OfConversation, OfSession, RateTurn,
    RenameConversation, ReplyData, SessionInfo, View, conversation_summary,
};
use crate::store::StoreError;

impl Socket {
    pub(super) async fn create_session(
        &mut self,
        id: Option<&str>,
        request: CreateSession,
    ) -> Result<(), ClientError> {
        let request = NewSession {
            agent_id: request.agent_id,
            conversation_id: request.conversation_id,
            supports: request.supports,
        };
        let open = self
            .service
            .conversations
            .create_session(self.caller(), request)
            .await?;
        self.reply(id, Event::ok(ReplyData::Session(self.describe(&open))));
        self.session = Some(open.session);
        Ok(())
    }

    pub(super) async fn get_session(
        &mut self,
        id: Option<&str>,
        request: OfSession,
    ) -> Result<(), ClientError> {
        let open = self.reopen_session(&request.session_id).await?;
        let info = SessionInfo {
            thread_id: Some(open.conversation.public_id()),
            status: Some("active"),
            ..self.describe(&open)
        };
        self.reply(id, Event::ok(ReplyData::Session(info)));
        Ok(())
    }

    fn describe<'a>(
        &self,
        OpenSession {
            session,
            conversation,
        }: &'a OpenSession,
    ) -> SessionInfo<'a> {
        let agent = conversation.agent();
        SessionInfo {
            session_id: session.id,
            conversation_id: conversation.public_id(),
            agent_id: &session.agent_id,
            fallback_agent_id: (conversation.agent_id())
                .filter(|id| *id != session.agent_id)
                .and_then(|id| self.dialect.v1_only(|| id)),
            agent_name: agent.map_or("", |agent| &agent.config.name),
            user_participant_id: session.user_participant,
            agent_participant_id: session.agent_participant,
            thread_id: None,
            status: None,
            models: agent.and_then(|agent| self.dialect.v1_only(|| agent.model_names())),
        }
    }

    pub(super) async fn get_messages(
        &mut self,
        id: Option<&str>,
        request: GetMessages,
    ) -> Result<(), ClientError> {
        let conversation = self.reopen_session(&request.session_id).await?.conversation;
        // This socket's earlier pages may hold the permits, so they go out meanwhile.
        let mut acquiring = pin!(LARGE_PAGES.acquire());
        let permit = poll_fn(|cx| {
            let _closed_shows_later = self.connection.poll(cx, false);
            acquiring.as_mut().poll(cx)
        });
        let permit = permit.await?;
        // The wait may have been long, and a page is much work for nobody.
        if self.connection.meter().is_none_or(|meter| meter.has_left()) {
            return Ok(());
        }
        let reader = conversation
            .history(request.cursor.as_deref(), request.limit)
            .await?;
        let view = View {
            dialect: self.dialect,
            workspace: &conversation.workspace(),
            public_id: conversation.public_id(),
            origin: self.origin.as_deref(),
        };
        let (page, bytes) = view.history_page(reader).await?;
        let id = id.map(str::to_owned);
        let encode = move || Frame::new(id.as_deref(), Event::ok(page)).encode();
        let frame = blocking_if_large(bytes as u64, encode).await;
        let frame = frame.map_err(StoreError::failed)?;
        match frame.len() > LARGE_PAGE_BYTES {
            true => (self.connection).queue(Message::text(permit.keep_with(frame.into()))),
            false => self.connection.send(frame),
        }
        Ok(())
    }

    pub(super) async fn rate_turn(
        &mut self,
        id: Option<&str>,
        request: RateTurn,
    ) -> Result<(), ClientError> {
        let conversation = self.reopen_session(&request.session_id).await?.conversation;
        let comment = request.comment.filter(|comment| !comment.trim().is_empty());
        let feedback = request.rating.map(|rating| Feedback { rating, comment });
        conversation.rate(&request.turn_id, feedback).await?;
        self.reply(id, Event::ok(ReplyData::Done(Empty {})));
        Ok(())
    }

    pub(super) async fn list_conversations(
        &mut self,
        id: Option<&str>,
        request: ListConversations,
    ) -> Result<(), ClientError> {
        let query = ListQuery {
            text: request.query.as_deref().unwrap_or_default(),
            cursor: request.cursor.as_deref(),
            limit: request.limit,
        };
        let page = self
            .service
            .conversations
            .list(self.caller(), query)
            .await?;
        let listed = page.conversations.into_iter();
        let data = ReplyData::Conversations {
            conversations: listed
                .map(|each| conversation_summary(self.dialect, each))
                .collect(),
            has_more: page.next_cursor.is_some(),
            next_cursor: page.next_cursor,
        };
        self.reply(id, Event::ok(data));
        Ok(())
    }

    pub(super) async fn rename_conversation(
        &mut self,
        id: Option<&str>,
        request: RenameConversation,
    ) -> Result<(), ClientError> {
        let conversations = &self.service.conversations;
        let conversation = conversations
            .open(self.caller(), &request.conversation_id)
            .await?;
        let title = &conversation.rename(&request.title).await?;
        let conversation_id = conversation.public_id();
        self.reply(
            id,
            Event::ok(ReplyData::Renamed {
                conversation_id,
                title,
            }),
        );
        Ok(())
    }

    pub(super) async fn delete_conversation(
        &mut self,
        id: Option<&str>,
        request: OfConversation,
    ) -> Result<(), ClientError> {
        let conversations = &self.service.conversations;
        let conversation = conversations
            .open(self.caller(), &request.conversation_id)
            .await?;
        conversation.delete().await?;
        let conversation_id = conversation.public_id();
        self.reply(
            id,
            Event::ok(ReplyData::Deleted(ConversationRef { conversation_id })),
        );
        Ok(())
    }
}
