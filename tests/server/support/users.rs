//! Tokens, made without the server's JWT library, and callers who carry them.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::{Client, Received, Setup, TestServer, V1, Value, http, json};

pub const JWT_SECRET: &str = "the secret that signs the tests' tokens";

pub fn in_seconds(seconds: f64) -> f64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs_f64()
        + seconds
}

pub fn base64url(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// Lasts an hour, unless `claims` has an `exp`. A claim that is `null` is left out.
pub fn jwt(header: Value, mut claims: Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let fields = claims.as_object_mut().unwrap();
    fields
        .entry("exp")
        .or_insert((in_seconds(3600.0) as u64).into());
    fields.retain(|_, value| !value.is_null());
    let message = [header, claims]
        .map(|part| base64url(part.to_string()))
        .join(".");
    format!("{message}.{}", base64url(sign(message.as_bytes())))
}

pub fn hmac_sha256(secret: impl AsRef<[u8]>, message: &[u8]) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_ref());
    hmac::sign(&key, message).as_ref().to_vec()
}

/// Checks `turnwire-signature` as the app's backend would.
pub fn assert_signed(request: &Received, secret: &str) {
    let header = request.headers["turnwire-signature"].to_str().unwrap();
    let (time, signature) = header[2..].split_once(",v1=").unwrap();
    assert_eq!(&header[..2], "t=");
    assert!((time.parse::<f64>().unwrap() - in_seconds(0.0)).abs() < 300.0);
    let expected = hmac_sha256(secret, &[time.as_bytes(), b".", &request.bytes].concat());
    let expected: String = expected.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(signature, expected);
}

pub fn hs256(claims: Value) -> String {
    jwt(json!({"alg": "HS256"}), claims, |message| {
        hmac_sha256(JWT_SECRET, message)
    })
}

pub fn token_of(sub: &str) -> String {
    hs256(json!({"sub": sub}))
}

impl Setup {
    pub fn with_jwt_secret(self) -> Self {
        self.env("TURNWIRE_JWT_SECRET", JWT_SECRET)
    }
}

impl TestServer {
    /// A `turnwire.v1` socket with no session. An empty token is a visitor's.
    pub async fn connect_as(&self, token: &str) -> Result<Client, u16> {
        let bearer = format!("Bearer {token}");
        let headers = [V1, ("authorization", &bearer)];
        Client::connect(
            &self.ws_url(),
            &headers[..if token.is_empty() { 1 } else { 2 }],
        )
        .await
    }

    /// A `turnwire.v1` socket with a new session.
    pub async fn client_as(&self, token: &str) -> Client {
        self.connect_as(token).await.unwrap().with_session().await
    }

    pub async fn upload_as(
        &self,
        token: &str,
        session: &Value,
        bytes: impl Into<reqwest::Body>,
    ) -> reqwest::Response {
        let id = session["sessionId"].as_str().unwrap();
        let url = format!(
            "{}/v1/sessions/{id}/files?name=a.txt&token={token}",
            self.url
        );
        http().post(url).body(bytes).send().await.unwrap()
    }
}
