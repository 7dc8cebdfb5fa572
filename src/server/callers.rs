//! Extractors for the routes that need more of a caller than [`Admitted`] does.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::guard::Admitted;
use super::headers::{bears, called_origin};
use super::service::Service;
use crate::auth::Identity;
use crate::domain::Caller;
use crate::fairness::CallerKey;
use crate::protocol::{ClientError, Code};

/// The operator: whoever sends `TURNWIRE_ADMIN_TOKEN`, or the local user of a server without auth.
/// Its caller is the local user, who has no limits and is told the causes of errors.
pub(super) struct Admin(pub Admitted);

/// A caller who is the same in the next request. A visitor without a token is not, and would find
/// none of its turns again.
pub(super) struct Identified(pub Admitted);

impl Admin {
    pub fn of(request: &Parts, service: &Service) -> Option<Self> {
        let token = service.admin_token.as_ref();
        let has_token = token.is_some_and(|token| bears(&request.headers, token));
        (has_token || service.admission.is_local()).then(|| {
            CallerKey::Local.make_current();
            Self(Admitted {
                identity: Identity {
                    caller: Caller::Local,
                    expires_at: None,
                },
                origin: called_origin(&request.headers),
            })
        })
    }
}

impl FromRequestParts<Arc<Service>> for Admin {
    type Rejection = ClientError;

    async fn from_request_parts(
        request: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ClientError> {
        let advice = "Send the server's TURNWIRE_ADMIN_TOKEN as `Authorization: Bearer`.";
        Self::of(request, service).ok_or_else(|| ClientError::new(Code::Unauthenticated, advice))
    }
}

impl FromRequestParts<Arc<Service>> for Identified {
    type Rejection = ClientError;

    async fn from_request_parts(
        request: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ClientError> {
        let admitted = Admitted::from_request_parts(request, service).await?;
        if admitted.identity.caller.is_visitor() && admitted.identity.expires_at.is_none() {
            let advice = "A visitor needs a token here. Get one from POST /v1/visitors, and send it as `Authorization: Bearer`.";
            return Err(ClientError::new(Code::Unauthenticated, advice));
        }
        Ok(Self(admitted))
    }
}
