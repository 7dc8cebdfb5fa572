//! Routes each action, and serves those that concern the socket itself.

use super::backlog::Received;
use super::state::Socket;
use crate::domain::{Caller, now_ms};
use crate::protocol::{
    Action, ClientError, Code, Empty, Event, FrameEncoder, OfSession, Pong, RenewToken, ReplyData,
    Request, Subscribe,
};

impl Socket {
    pub(super) async fn serve(&mut self, Received { request, share }: Received) {
        let Request { id, action } = request;
        let id = id.as_deref();
        let served = async {
            let action = action?;
            self.dialect.check(&action)?;
            match action {
                Action::Ping => {
                    let data = Pong {
                        timestamp: now_ms(),
                    };
                    self.reply(id, Event::Pong { data });
                    Ok(())
                }
                Action::CreateConversationSession(request) => {
                    self.create_session(id, request).await
                }
                Action::GetSession(request) => self.get_session(id, request).await,
                Action::GetConversationMessages(request) => self.get_messages(id, request).await,
                Action::ListConversations(request) => self.list_conversations(id, request).await,
                Action::RenameConversation(request) => self.rename_conversation(id, request).await,
                Action::DeleteConversation(request) => self.delete_conversation(id, request).await,
                Action::SendMessage(request) => self.begin_send(*request, share).await,
                Action::Cancel(request) => self.cancel(request).await,
                Action::Confirm(request) => self.confirm(id, request).await,
                Action::SubmitInteraction(request) => self.submit(id, request).await,
                Action::SubmitToolResult(request) => self.submit_tool_result(id, request).await,
                Action::RateTurn(request) => self.rate_turn(id, request).await,
                Action::VerifyOtp(request) => self.verify_otp(id, request).await,
                Action::Subscribe(request) => self.subscribe(id, request).await,
                Action::Unsubscribe(request) => self.unsubscribe(id, request).await,
                Action::RenewToken(request) => Box::pin(self.renew_token(id, request)).await,
            }
        };
        if let Err(error) = served.await {
            self.reply_error(id, error);
        }
    }

    async fn subscribe(&mut self, id: Option<&str>, request: Subscribe) -> Result<(), ClientError> {
        let conversation = self.reopen_session(&request.session_id).await?.conversation;
        let subscribing = conversation.subscribe(request.turn_id.as_deref(), request.after_seq);
        let (cursor, recovered) = subscribing.await?;
        let own_turn = self
            .subscriptions
            .own_turn()
            .filter(|own| own.id() == conversation.id());
        let own_turn = own_turn.and_then(|own| own.active_turn());
        self.subscriptions.remove(conversation.id());
        self.subscriptions.check_room()?;
        let active_turn = conversation
            .active_turn()
            .filter(|turn| cursor.will_read(*turn));
        let active_turn_id = active_turn.map(|turn| conversation.id().entry_id(turn));
        self.subscriptions
            .add(&conversation, cursor, FrameEncoder::default());
        if let Some(turn) = own_turn {
            self.subscriptions.set_own_turn(conversation, turn);
        }
        self.reply(
            id,
            Event::ok(ReplyData::Subscribed {
                active_turn_id,
                recovered,
            }),
        );
        Ok(())
    }

    async fn unsubscribe(
        &mut self,
        id: Option<&str>,
        request: OfSession,
    ) -> Result<(), ClientError> {
        let conversation = self.open_session(&request.session_id).await?.conversation;
        self.subscriptions.remove(conversation.id());
        self.reply(id, Event::ok(ReplyData::Done(Empty {})));
        Ok(())
    }

    async fn renew_token(
        &mut self,
        id: Option<&str>,
        request: RenewToken,
    ) -> Result<(), ClientError> {
        let auth = self.service.admission.auth();
        // A visitor's limits stay with its address.
        let address = match self.caller() {
            Caller::Visitor { address, .. } => *address,
            _ => [0; 4].into(),
        };
        let renewed = auth.identify(Some(&request.token), address).await?;
        let same_user = renewed.caller.owner() == self.caller().owner();
        let expires_at = renewed.expires_at.filter(|_| same_user).ok_or_else(|| {
            ClientError::new(
                Code::Unauthenticated,
                "A socket keeps its user. To change the user, connect again.",
            )
        })?;
        self.identity = renewed;
        self.reply(id, Event::ok(ReplyData::Renewed { expires_at }));
        Ok(())
    }
}
