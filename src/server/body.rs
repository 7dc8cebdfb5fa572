//! A request's body, read under the limits of a socket's frame and decoded.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request};
use futures_util::StreamExt;
use http_body::Body as _;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::service::Service;
use super::socket::{LARGE, is_crawling};
use crate::domain::byte_size;
use crate::fairness::{BlockingError, Permit, pace};
use crate::protocol::chat::ChatBody;
use crate::protocol::{ClientError, Code, decode_body};

/// The limit of a route whose requests carry no message.
pub(super) const SMALL: u64 = 256 << 10;

/// A JSON object of up to `MAX` bytes, and never above `--max-frame`. Its `Content-Type` is not
/// looked at, since `curl -d` sends a wrong one.
///
/// In a body that may be large, give `T` no `Value` and no `#[serde(flatten)]`: their trees take
/// up to 30 times the memory of the text.
pub(super) struct JsonBody<T, const MAX: u64 = { u64::MAX }> {
    pub value: T,
    /// Its share of the server's budget for frames. Keep it until the attachments are stored.
    pub share: Option<Permit>,
}

impl<T, const MAX: u64> FromRequest<Arc<Service>> for JsonBody<T, MAX>
where
    T: DeserializeOwned + Send + 'static,
{
    type Rejection = ClientError;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, ClientError> {
        let (bytes, share) = read(service, request.into_body(), MAX).await?;
        let value = decode(service, bytes, |bytes| decode_body(&bytes)).await?;
        Ok(Self { value, share })
    }
}

/// The whole body, with its share of the budget if it is large.
pub(super) async fn read(
    service: &Service,
    body: Body,
    max: u64,
) -> Result<(Bytes, Option<Permit>), ClientError> {
    let declared = body.size_hint().exact().unwrap_or(0);
    let mut share = Share::default();
    share.cover(service, declared, max).await?;
    let mut bytes = Vec::with_capacity(declared as usize);
    let keep = |chunk: &[u8]| {
        bytes.extend_from_slice(chunk);
        Ok(bytes.len() as u64)
    };
    let share = receive(service, body, share, max, keep).await?;
    Ok((bytes.into(), share))
}

/// The request of a client that sends its whole history. Only what is kept of it must fit a frame.
pub(super) async fn read_chat<T: Send + 'static>(
    service: &Service,
    body: Body,
    decoder: fn(ChatBody) -> Result<T, ClientError>,
) -> Result<(T, Option<Permit>), ClientError> {
    let (limits, declared) = (&service.limits, body.size_hint().exact().unwrap_or(0));
    let mut chat = ChatBody::new(limits.max_frame, limits.max_upload);
    chat.check_length(declared)?;
    let (mut share, held) = (Share::default(), declared.min(limits.max_frame));
    share.cover(service, held, u64::MAX).await?;
    let share = receive(service, body, share, u64::MAX, |chunk| chat.push(chunk)).await?;
    let request = decode_sized(service, chat.kept_bytes(), move || decoder(chat)).await?;
    Ok((request, share))
}

/// `keep` takes each chunk, and says how many bytes it now holds.
async fn receive(
    service: &Service,
    body: Body,
    mut share: Share,
    max: u64,
    mut keep: impl FnMut(&[u8]) -> Result<u64, ClientError>,
) -> Result<Option<Permit>, ClientError> {
    let (limits, began, mut received) = (&service.limits, Instant::now(), 0);
    let mut chunks = body.into_data_stream();
    let too_slow = |flag| ClientError::invalid(format!("The body arrived too slowly ({flag})."));
    loop {
        pace().await;
        let (deadline, flag) = std::cmp::min(
            (Instant::now() + limits.handshake_time, "--handshake-secs"),
            (began + limits.frame_time, "--frame-secs"),
        );
        let next = timeout_at(deadline, chunks.next()).await;
        let Some(chunk) = next.map_err(|_| too_slow(flag))? else {
            return Ok(share.0.map(|(permit, _)| permit));
        };
        let chunk = chunk.map_err(|_| ClientError::invalid("The body was cut off."))?;
        received += chunk.len() as u64;
        share.cover(service, keep(&chunk)?, max).await?;
        if let Some((_, since)) = share.0
            && is_crawling(
                &service.frame_budget,
                limits.max_frame,
                since.elapsed(),
                received,
            )
        {
            return Err(too_slow("--max-frames-in-flight"));
        }
    }
}

/// A large body is decoded off the runtime.
pub(super) async fn decode<T: Send + 'static>(
    service: &Service,
    bytes: Bytes,
    decode: impl FnOnce(Bytes) -> Result<T, ClientError> + Send + 'static,
) -> Result<T, ClientError> {
    decode_sized(service, bytes.len() as u64, || decode(bytes)).await
}

async fn decode_sized<T: Send + 'static>(
    service: &Service,
    size: u64,
    decode: impl FnOnce() -> Result<T, ClientError> + Send + 'static,
) -> Result<T, ClientError> {
    match service.decoders.blocking_if_large(size, decode).await {
        Ok(decoded) => decoded,
        Err(BlockingError::Busy(busy)) => Err(busy.into()),
        Err(_) => Err(ClientError::invalid("The body cannot be decoded.")),
    }
}

/// A part of the budget for frames, and since when it is held.
#[derive(Default)]
struct Share(Option<(Permit, Instant)>);

impl Share {
    async fn cover(&mut self, service: &Service, bytes: u64, max: u64) -> Result<(), ClientError> {
        let limits = &service.limits;
        if bytes > max.min(limits.max_frame) {
            let limit = match max < limits.max_frame {
                true => format!("{} for this route", byte_size(max)),
                false => format!("{} (--max-frame)", byte_size(limits.max_frame)),
            };
            let message = format!("The body is over the limit of {limit}.");
            return Err(ClientError::new(Code::TooLarge, message));
        }
        let has_room = match &mut self.0 {
            Some((permit, _)) => permit.try_grow_to(bytes >> 10),
            None if bytes <= LARGE => true,
            None => {
                let permit = service.frame_budget.acquire_many(bytes >> 10).await;
                self.0 = permit.ok().map(|permit| (permit, Instant::now()));
                self.0.is_some()
            }
        };
        match has_room {
            true => Ok(()),
            false => Err(service.no_room_for_frame()),
        }
    }
}
