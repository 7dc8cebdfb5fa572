//! The token with which a tool's server is called as the user.

use std::sync::Arc;

use jsonwebtoken::{EncodingKey, Header};
use serde_json::Map;

use super::forwarded::ForwardedTokens;
use crate::domain::{Caller, now_ms};

const MINTED_LIFE_SECS: i64 = 300;
/// The `sub` of the one user of a server without auth.
const LOCAL_USER: &str = "local";

/// Why a call cannot be made as its user. The model reads the text.
#[derive(Debug, thiserror::Error)]
pub enum DelegationError {
    #[error("This tool is only for users who have signed in, so the call did not run.")]
    NotSignedIn,
    #[error(
        "The call did not run, because this server holds no current token of the user's. Ask the user to sign in again or send another message, and then call again."
    )]
    NoCurrentToken,
    #[error("No token could be made for the user, so the call did not run.")]
    Signing(#[from] jsonwebtoken::errors::Error),
}

pub enum Delegation {
    Minted(EncodingKey),
    Forwarded(Arc<ForwardedTokens>),
}

impl Delegation {
    /// A minted token holds all of the caller's `claims`.
    pub fn token_for(&self, caller: &Caller) -> Result<String, DelegationError> {
        let key = match self {
            Self::Minted(key) => key,
            Self::Forwarded(tokens) => {
                return tokens
                    .current(caller)
                    .ok_or(DelegationError::NoCurrentToken);
            }
        };
        let mut claims = Map::new();
        let subject = match caller {
            Caller::Visitor { .. } => return Err(DelegationError::NotSignedIn),
            Caller::Local => LOCAL_USER,
            Caller::User(user) => {
                claims.extend(user.org.clone().map(|org| ("org".to_owned(), org.into())));
                claims.extend(user.claims.clone());
                &user.id
            }
        };
        let now = now_ms() / 1000;
        claims.insert("sub".to_owned(), subject.into());
        claims.insert("iat".to_owned(), now.into());
        claims.insert("exp".to_owned(), (now + MINTED_LIFE_SECS).into());
        Ok(jsonwebtoken::encode(&Header::default(), &claims, key)?)
    }
}
