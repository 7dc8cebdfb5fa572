//! An issuer's public keys: cached, fetched anew when they rotate, and kept through an outage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use parking_lot::RwLock;
use serde::Deserialize;
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::Url;

use super::identity::{AuthError, invalid};
use crate::config::ConfigError;
use crate::http_client::{self, HttpClient};

/// After this, a key that the issuer has withdrawn stops working.
const FRESH: Duration = Duration::from_secs(300);
/// How long known keys serve while the issuer is away.
const USABLE: Duration = Duration::from_secs(6 * 3600);
/// Tokens with made-up key ids cannot make us fetch more often than this.
const BETWEEN_FETCHES: Duration = Duration::from_secs(1);
const FETCH_TIME: Duration = Duration::from_secs(3);

pub(super) struct KeySet {
    url: Url,
    http: Arc<HttpClient>,
    known: RwLock<Option<Keys>>,
    last_attempt: Arc<Mutex<Option<Instant>>>,
}

struct Keys {
    fetched: Instant,
    by_id: Vec<(Option<String>, Arc<DecodingKey>)>,
}

#[derive(Debug, thiserror::Error)]
enum FetchError {
    /// The URL answers, but not with keys.
    #[error("{0}")]
    WrongUrl(String),
    #[error("{0}")]
    IssuerAway(String),
}

impl KeySet {
    pub fn new(url: Url, http: Arc<HttpClient>) -> Arc<Self> {
        Arc::new(Self {
            url,
            http,
            known: RwLock::default(),
            last_attempt: Arc::default(),
        })
    }

    pub async fn first_fetch(&self) -> Result<(), ConfigError> {
        match self.fetch().await {
            Ok(keys) if keys.by_id.is_empty() => {
                let problem = "it has no signing key; if tokens are signed with a secret, set TURNWIRE_JWT_SECRET instead";
                return Err(ConfigError::new("--jwks-url", problem));
            }
            Ok(keys) => *self.known.write() = Some(keys),
            Err(FetchError::WrongUrl(problem)) => {
                return Err(ConfigError::new("--jwks-url", problem));
            }
            Err(cause) => {
                tracing::warn!(%cause, "could not fetch --jwks-url; /ready fails until it answers")
            }
        }
        Ok(())
    }

    /// Tries a fetch if none has ever worked.
    pub async fn has_loaded(self: &Arc<Self>) -> bool {
        if self.known.read().is_none() {
            let _ = self.find(None).await;
        }
        self.known.read().is_some()
    }

    pub async fn find(self: &Arc<Self>, id: Option<&str>) -> Result<Arc<DecodingKey>, AuthError> {
        let asked = Instant::now();
        if let Some(key) = self.known(id, FRESH) {
            return Ok(key);
        }
        let stale = self.known(id, USABLE);
        let last_attempt = match (self.last_attempt.clone().try_lock_owned(), stale) {
            (Ok(attempt), Some(key))
                if attempt.is_some_and(|at| at.elapsed() < BETWEEN_FETCHES) =>
            {
                return Ok(key);
            }
            (Ok(attempt), _) => attempt,
            (Err(_), Some(key)) => return Ok(key),
            (Err(_), None) => self.last_attempt.clone().lock_owned().await,
        };
        if last_attempt.is_none_or(|at| at < asked) {
            // A task, so that a caller who hangs up can neither abort a fetch nor hasten the next.
            let _ = tokio::spawn(self.clone().refresh(last_attempt)).await;
        }
        self.known(id, USABLE).ok_or_else(|| {
            let known = self.known.read();
            match known.as_ref().filter(|keys| keys.fetched.elapsed() < FRESH) {
                Some(_) => invalid("--jwks-url gave no key with its `kid`"),
                None => AuthError::KeysUnavailable,
            }
        })
    }

    async fn refresh(self: Arc<Self>, mut last_attempt: OwnedMutexGuard<Option<Instant>>) {
        if let Some(at) = *last_attempt {
            tokio::time::sleep_until((at + BETWEEN_FETCHES).into()).await;
        }
        match self.fetch().await {
            Ok(keys) => *self.known.write() = Some(keys),
            Err(cause) => tracing::warn!(%cause, "could not fetch --jwks-url"),
        }
        *last_attempt = Some(Instant::now());
    }

    fn known(&self, id: Option<&str>, max_age: Duration) -> Option<Arc<DecodingKey>> {
        let known = self.known.read();
        let keys = known.as_ref().filter(|k| k.fetched.elapsed() < max_age)?;
        let only_key = id.is_none() && keys.by_id.len() == 1;
        let mut by_id = keys.by_id.iter();
        let (_, key) = by_id.find(|(key_id, _)| only_key || key_id.as_deref() == id)?;
        Some(key.clone())
    }

    async fn fetch(&self) -> Result<Keys, FetchError> {
        #[derive(Deserialize)]
        struct Published {
            // One key of a kind that we do not know must not spoil the rest.
            keys: Vec<serde_json::Value>,
        }
        let away = |error| FetchError::IssuerAway(http_client::cause(error));
        let client = self.http.get().await;
        let client = client.map_err(|error| FetchError::IssuerAway(error.to_string()))?;
        let request = client.get(self.url.clone()).timeout(FETCH_TIME);
        let response = request.send().await.map_err(away)?;
        let answer = format!("it answers {}", response.status());
        match response.status().as_u16() {
            200..300 => {}
            408 | 429 | 500.. => return Err(FetchError::IssuerAway(answer)),
            _ => return Err(FetchError::WrongUrl(answer)),
        }
        let body = response.bytes().await.map_err(away)?;
        let published: Published = serde_json::from_slice(&body).map_err(|_| {
            let problem = "it is not a key set; give the `jwks_uri` that the issuer's /.well-known/openid-configuration names";
            FetchError::WrongUrl(problem.to_owned())
        })?;
        let by_id = published
            .keys
            .into_iter()
            .filter_map(|key| serde_json::from_value::<Jwk>(key).ok())
            .filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption))
            .filter_map(|key| {
                let decoding = DecodingKey::from_jwk(&key).ok()?;
                Some((key.common.key_id, Arc::new(decoding)))
            });
        Ok(Keys {
            fetched: Instant::now(),
            by_id: by_id.collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn known_keys_outlast_a_brief_outage_but_not_a_long_one() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, axum::Router::new()).await });
        for (age, serves) in [(FRESH * 2, true), (USABLE, false)] {
            let Some(fetched) = Instant::now().checked_sub(age) else {
                continue;
            };
            let keys = KeySet::new(url.parse().unwrap(), Arc::default());
            let by_id = vec![(None, Arc::new(DecodingKey::from_ed_der(&[0; 32])))];
            *keys.known.write() = Some(Keys { fetched, by_id });
            assert_eq!(keys.find(None).await.is_ok(), serves);
            assert!(keys.last_attempt.lock().await.is_some());
        }
    }
}
