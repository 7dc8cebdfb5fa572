//! Signed, expiring links. Only handles are stored; a link is made each time one is delivered.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::auth::Signer;
use crate::blobs::BlobKey;
use crate::domain::{CallRef, ConversationId, FileHandle, now_ms};

const PREFIX: &str = "/v1/files/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("there is no such file")]
    Foreign,
    #[error("the link has expired; history gives a new one")]
    Expired(BlobKey),
}

pub struct Links {
    pub signer: Signer,
    pub life: Duration,
    pub public_url: Option<Url>,
    /// How a tool on this machine reaches us.
    pub listen_url: String,
}

impl Links {
    /// `client_origin` is how the client reached us. A tool has none.
    pub fn sign(
        &self,
        client_origin: Option<&str>,
        conversation: ConversationId,
        file: &FileHandle,
    ) -> String {
        let expires = (now_ms() as u64 + self.life.as_millis() as u64).div_ceil(1000);
        let ids = format!("{conversation}/{}", file.blob);
        format!(
            "{}{PREFIX}{ids}/{}?expires={expires}&signature={}",
            self.base_url(client_origin),
            Self::escape(&file.name),
            self.signer.sign(format!("{ids}/{expires}").as_bytes()),
        )
    }

    /// The host plays no part, so a link made behind one name works behind another.
    pub fn verify(&self, path: &str, query: &str) -> Result<BlobKey, LinkError> {
        let (key, expires) = self.signed(path, query).ok_or(LinkError::Foreign)?;
        match expires > now_ms() / 1000 {
            true => Ok(key),
            false => Err(LinkError::Expired(key)),
        }
    }

    /// Where a deferred tool posts its reply to this one call. It works while the call waits.
    pub fn callback_url(&self, conversation: ConversationId, call: CallRef) -> String {
        let path = callback_path(conversation, call);
        let signature = self.signer.sign(path.as_bytes());
        format!("{}{path}?signature={signature}", self.base_url(None))
    }

    pub fn verify_callback(
        &self,
        conversation: ConversationId,
        call: CallRef,
        signature: &str,
    ) -> bool {
        self.signer
            .verify(callback_path(conversation, call).as_bytes(), signature)
    }

    pub fn escape(name: &str) -> impl std::fmt::Display {
        utf8_percent_encode(name, ESCAPED)
    }

    fn base_url<'a>(&'a self, client_origin: Option<&'a str>) -> &'a str {
        let public = self.public_url.as_ref().map(Url::as_str);
        let base = public.or(client_origin).unwrap_or(&self.listen_url);
        base.trim_end_matches('/')
    }

    fn signed(&self, path: &str, query: &str) -> Option<(BlobKey, i64)> {
        let (ids, _name) = path.rsplit_once(PREFIX)?.1.rsplit_once('/')?;
        let parameter = |name| query.split('&').find_map(|pair| pair.strip_prefix(name));
        let (expires, signature) = (parameter("expires=")?, parameter("signature=")?);
        let message = format!("{ids}/{expires}");
        let (conversation, blob) = ids.split_once('/')?;
        let key = BlobKey(
            ConversationId(conversation.parse().ok()?),
            blob.parse().ok()?,
        );
        let genuine = self.signer.verify(message.as_bytes(), signature);
        genuine.then_some((key, expires.parse().ok()?))
    }
}

fn callback_path(conversation: ConversationId, CallRef { reply, index }: CallRef) -> String {
    format!("/v1/callbacks/{conversation}/{reply}/{index}")
}
