//! What the turn routes read from a request: who sends it, the turn it names, and the form of reply.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{HeaderName, header};

use crate::conversations::OpenTurn;
use crate::domain::Caller;
use crate::fairness::{CallerKey, Permit};
use crate::protocol::{
    ActingUser, ClientError, Code, TurnRequest, decode_body, decode_form, form_boundary,
};
use crate::server::body;
use crate::server::callers::{Admin, Identified};
use crate::server::guard::Admitted;
use crate::server::headers;
use crate::server::service::Service;
use crate::turn::TurnError;

/// The admin, a user, or a visitor with a token.
pub(in crate::server) struct Sender {
    pub admitted: Admitted,
    is_admin: bool,
}

/// The turn in the path. The admin opens it in the name of its user.
pub(in crate::server) struct NamedTurn {
    pub open: OpenTurn,
    pub admitted: Admitted,
}

/// A turn's request, sent as JSON or as a form, with its share of the budget for frames.
pub(in crate::server) struct TurnBody(pub TurnRequest, pub Option<Permit>);

#[derive(Clone, Copy)]
pub(in crate::server) enum Format {
    Json,
    /// With the `Last-Event-ID`.
    Events(Option<u64>),
}

impl Sender {
    /// From here on, the request has this user's conversations and limits.
    pub fn act_as(&mut self, user: ActingUser) -> Result<(), ClientError> {
        if !self.is_admin {
            let advice = "`user` needs TURNWIRE_ADMIN_TOKEN as `Authorization: Bearer`.";
            return Err(ClientError::new(Code::Forbidden, advice));
        }
        self.become_caller(Caller::User(user.try_into()?));
        Ok(())
    }

    fn become_caller(&mut self, caller: Caller) {
        CallerKey::of(&caller).make_current();
        self.admitted.identity.caller = caller;
    }
}

impl FromRequestParts<Arc<Service>> for Sender {
    type Rejection = ClientError;

    async fn from_request_parts(
        request: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ClientError> {
        let (admitted, is_admin) = match Admin::of(request, service) {
            Some(Admin(admitted)) => (admitted, true),
            None => (
                Identified::from_request_parts(request, service).await?.0,
                false,
            ),
        };
        Ok(Self { admitted, is_admin })
    }
}

impl FromRequestParts<Arc<Service>> for NamedTurn {
    type Rejection = ClientError;

    async fn from_request_parts(
        request: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ClientError> {
        let mut sender = Sender::from_request_parts(request, service).await?;
        let id = Path::<String>::from_request_parts(request, service).await;
        let (Path(id), conversations) = (id.or(Err(TurnError::NoTurn))?, &service.conversations);
        let open = match sender.is_admin {
            true => conversations.open_turn_as_admin(&id).await?,
            false => {
                conversations
                    .open_turn(&sender.admitted.identity.caller, &id)
                    .await?
            }
        };
        sender.become_caller(open.conversation.caller().clone());
        let admitted = sender.admitted;
        Ok(Self { open, admitted })
    }
}

impl FromRequest<Arc<Service>> for TurnBody {
    type Rejection = ClientError;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, ClientError> {
        let content_type = headers::text(request.headers(), header::CONTENT_TYPE);
        let boundary = form_boundary(content_type.unwrap_or_default())?;
        let (bytes, share) = body::read(service, request.into_body(), u64::MAX).await?;
        let decode = |bytes| match boundary {
            Some(boundary) => decode_form(bytes, boundary),
            None => decode_body(&bytes),
        };
        Ok(Self(body::decode(service, bytes, decode).await?, share))
    }
}

impl<S: Sync> FromRequestParts<S> for Format {
    type Rejection = ClientError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, ClientError> {
        let accepted = headers::text(&request.headers, header::ACCEPT).unwrap_or_default();
        if !accepted.to_ascii_lowercase().contains("text/event-stream") {
            return Ok(Self::Json);
        }
        let last = request
            .headers
            .get(HeaderName::from_static("last-event-id"));
        let last = last.filter(|id| !id.is_empty()).map(|id| {
            let number = id.to_str().ok().and_then(|id| id.parse().ok());
            number.ok_or_else(|| {
                ClientError::invalid("`Last-Event-ID` must be the `id` of an event.")
            })
        });
        last.transpose().map(Self::Events)
    }
}
