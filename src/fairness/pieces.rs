//! Large data comes piece by piece, and its caller waits and pays for each.

use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, Stream};

use super::blocking::blocking;
use super::caller::{charge, pace};

const PIECE: u64 = 256 << 10;
/// About what a socket's read into fresh memory takes.
const NANOS_PER_BYTE: u64 = 1;

/// Up to `length` bytes, from where the file stands.
pub fn read_in_pieces(file: File, length: u64) -> impl Stream<Item = io::Result<Bytes>> {
    stream::try_unfold(file.take(length), |mut rest| async {
        if rest.limit() == 0 {
            return Ok(None);
        }
        let read = blocking(move || {
            let mut piece = Vec::with_capacity(PIECE.min(rest.limit()) as usize);
            rest.by_ref().take(PIECE).read_to_end(&mut piece)?;
            Ok((!piece.is_empty()).then(|| (piece.into(), rest)))
        });
        read.await.map_err(io::Error::other)?
    })
}

/// For bytes that a library reads or writes in a task of its own. That task knows no caller, so
/// they are priced by their number.
pub async fn pay_for_bytes(count: usize) {
    charge(Duration::from_nanos(count as u64 * NANOS_PER_BYTE));
    pace().await;
}

/// For a piece of a stream, such as an HTTP response.
pub async fn pay_for_received<E>(piece: Bytes) -> Result<Bytes, E> {
    pay_for_bytes(piece.len()).await;
    Ok(piece)
}
