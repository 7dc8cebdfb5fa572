//! Who a caller is. Every doubt ends in a refusal, never in a lesser identity.

mod delegation;
mod forwarded;
mod identity;
mod jwks;
mod signer;
mod token;
mod visitor;

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

pub use delegation::{Delegation, DelegationError};
use forwarded::ForwardedTokens;
pub use identity::{AuthError, Identity};
use jsonwebtoken::EncodingKey;
pub use signer::Signer;
pub use token::{TokenRequest, mint};
use uuid::Uuid;
pub use visitor::VisitorToken;

use crate::config::{Config, ConfigError, UserAuth};
use crate::domain::Caller;
use crate::http_client::HttpClient;

pub struct Auth {
    verifier: Option<token::Verifier>,
    allow_anonymous: bool,
    /// Set on a server that lets visitors in, once its store has given the key.
    visitor_signer: Option<Signer>,
    /// Set only if a tool forwards tokens. Otherwise none is kept.
    forwarded_tokens: OnceLock<Arc<ForwardedTokens>>,
}

impl Auth {
    /// Fails for a `--jwks-url` that is wrong, but not for an issuer that is away.
    pub async fn start(config: &Config, http: Arc<HttpClient>) -> Result<Self, ConfigError> {
        let verifier = config
            .checks_tokens()
            .then(|| token::Verifier::new(config, http));
        let verifier = verifier.transpose()?;
        if let Some(keys) = verifier.as_ref().and_then(token::Verifier::key_set) {
            keys.first_fetch().await?;
        }
        Ok(Self {
            verifier,
            allow_anonymous: config.settings.allow_anonymous,
            visitor_signer: None,
            forwarded_tokens: OnceLock::new(),
        })
    }

    /// `key` signs visitors' tokens, and is the same on every replica.
    pub fn set_visitor_key(&mut self, key: &str) {
        self.visitor_signer = self.allow_anonymous.then(|| Signer::new(key));
    }

    /// `None` for a caller who is no visitor.
    pub fn visitor_token(&self, caller: &Caller) -> Option<VisitorToken> {
        match caller {
            Caller::Visitor { id, .. } => Some(visitor::mint(self.visitor_signer.as_ref()?, *id)),
            _ => None,
        }
    }

    /// False until `--jwks-url` has given keys once.
    pub async fn is_ready(&self) -> bool {
        match self.verifier.as_ref().and_then(token::Verifier::key_set) {
            Some(keys) => keys.has_loaded().await,
            None => true,
        }
    }

    /// What the `auth` key of the table `setting` asks for.
    pub fn delegation(
        &self,
        setting: &str,
        auth: Option<&UserAuth>,
    ) -> Result<Option<Arc<Delegation>>, ConfigError> {
        let fault = |problem: String| ConfigError::new(format!("{setting}.auth"), problem);
        let delegation = match auth {
            None => return Ok(None),
            Some(UserAuth::Minted(secret)) => {
                let key = EncodingKey::from_secret(secret.0.as_bytes());
                Delegation::Minted(key.map_err(|error| fault(error.to_string()))?)
            }
            Some(UserAuth::Forwarded) if self.verifier.is_none() => {
                let problem = "has no token to forward without TURNWIRE_JWT_SECRET or --jwks-url";
                return Err(fault(problem.to_owned()));
            }
            Some(UserAuth::Forwarded) => {
                Delegation::Forwarded(self.forwarded_tokens.get_or_init(Arc::default).clone())
            }
        };
        Ok(Some(Arc::new(delegation)))
    }

    pub async fn identify(
        &self,
        token: Option<&str>,
        address: IpAddr,
    ) -> Result<Identity, AuthError> {
        let visitors = token.filter(|token| token.starts_with(visitor::PREFIX));
        if let Some((signer, token)) = self.visitor_signer.as_ref().zip(visitors) {
            let (id, expires_at) = visitor::verify(signer, token)?;
            return Ok(Identity {
                caller: Caller::Visitor { id, address },
                expires_at: Some(expires_at),
            });
        }
        let caller = match (&self.verifier, token) {
            (Some(verifier), Some(token)) => {
                // A browser hides the 401 from its page, so this is where the cause can be read.
                let log = |cause: &AuthError| tracing::info!(%cause, "refused a caller");
                let identity = verifier.verify(token).await.inspect_err(log)?;
                if let Some((tokens, expires_at)) =
                    self.forwarded_tokens.get().zip(identity.expires_at)
                {
                    tokens.remember(&identity.caller, token, expires_at);
                }
                return Ok(identity);
            }
            // The caller believes that it is signed in, and would not get the privacy it expects.
            (None, Some(_)) if self.allow_anonymous => {
                return Err(AuthError::Invalid("this server checks no tokens".into()));
            }
            (_, None) if self.allow_anonymous => Caller::Visitor {
                id: Uuid::new_v4(),
                address,
            },
            (Some(_), None) => return Err(AuthError::Missing),
            (None, _) => Caller::Local,
        };
        Ok(Identity {
            caller,
            expires_at: None,
        })
    }
}
