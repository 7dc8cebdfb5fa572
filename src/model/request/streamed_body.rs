//! A request body of known length that encodes its images piece by piece as it is sent.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use base64::Engine;
use bytes::Bytes;
use http_body::{Frame, SizeHint};

use crate::domain::BASE64;
use crate::fairness::{CallerKey, Pause, pay_for_bytes};

/// 192 KiB once encoded. A multiple of three, so that only an image's last piece is padded.
const PIECE_BYTES: usize = 144 << 10;
const BYTES_BETWEEN_PAUSES: usize = 1 << 20;

enum Segment {
    Json(Bytes),
    Image(Bytes),
}

pub struct StreamedBody {
    segments: VecDeque<Segment>,
    /// The body is read in the HTTP client's task, which knows no caller.
    caller: CallerKey,
    unpaid_bytes: usize,
    paying: Pause,
}

impl StreamedBody {
    /// Each image goes in at its offset in `json`.
    pub fn new(json: Bytes, images: Vec<(usize, Bytes)>) -> Self {
        let mut segments = VecDeque::new();
        let mut start = 0;
        for (offset, image) in images {
            segments.extend([
                Segment::Json(json.slice(start..offset)),
                Segment::Image(image),
            ]);
            start = offset;
        }
        segments.push_back(Segment::Json(json.slice(start..)));
        Self {
            segments,
            caller: CallerKey::current(),
            unpaid_bytes: 0,
            paying: Pause::default(),
        }
    }
}

impl http_body::Body for StreamedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if self.unpaid_bytes >= BYTES_BETWEEN_PAUSES {
            let (caller, bytes) = (self.caller.clone(), self.unpaid_bytes);
            ready!(self.paying.poll(cx, || caller.scope(pay_for_bytes(bytes))));
            self.unpaid_bytes = 0;
        }
        let piece = self.segments.pop_front().map(|segment| match segment {
            Segment::Json(json) => json,
            Segment::Image(mut image) => {
                if image.len() > PIECE_BYTES {
                    self.segments
                        .push_front(Segment::Image(image.split_off(PIECE_BYTES)));
                }
                // `encode` would check its own output for UTF-8.
                let mut encoded = vec![0; encoded_len(&image)];
                let _always_fits = BASE64.encode_slice(image, &mut encoded);
                encoded.into()
            }
        });
        self.unpaid_bytes += piece.as_ref().map_or(0, Bytes::len);
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.segments.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        let sizes = self.segments.iter().map(|segment| match segment {
            Segment::Json(json) => json.len(),
            Segment::Image(image) => encoded_len(image),
        });
        SizeHint::with_exact(sizes.sum::<usize>() as u64)
    }
}

fn encoded_len(image: &[u8]) -> usize {
    image.len().div_ceil(3) * 4
}
