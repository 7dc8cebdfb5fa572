//! A request body of known length that encodes its images piece by piece as it is sent.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use base64::Engine;
use bytes::Bytes;
use http_body::{Frame, SizeHint};

use crate::domain::BASE64;

/// 192 KiB once encoded. A multiple of three, so that only an image's last piece is padded.
const PIECE_BYTES: usize = 144 << 10;

enum Segment {
    Json(Bytes),
    Image(Bytes),
}

pub struct StreamedBody(VecDeque<Segment>);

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
        Self(segments)
    }
}

impl http_body::Body for StreamedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let piece = self.0.pop_front().map(|segment| match segment {
            Segment::Json(json) => json,
            Segment::Image(mut image) => {
                if image.len() > PIECE_BYTES {
                    self.0
                        .push_front(Segment::Image(image.split_off(PIECE_BYTES)));
                }
                // `encode` would check its own output for UTF-8.
                let mut encoded = vec![0; encoded_len(&image)];
                let _always_fits = BASE64.encode_slice(image, &mut encoded);
                encoded.into()
            }
        });
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        let sizes = self.0.iter().map(|segment| match segment {
            Segment::Json(json) => json.len(),
            Segment::Image(image) => encoded_len(image),
        });
        SizeHint::with_exact(sizes.sum::<usize>() as u64)
    }
}

fn encoded_len(image: &[u8]) -> usize {
    image.len().div_ceil(3) * 4
}
