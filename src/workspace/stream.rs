//! The bytes of a file on their way in or out.

use bytes::Bytes;
use futures_util::Stream;
use futures_util::stream::BoxStream;

use super::error::FileError;

pub type ByteStream = BoxStream<'static, Result<Bytes, FileError>>;

pub fn whole(bytes: Bytes) -> impl Stream<Item = Result<Bytes, FileError>> + Send + Unpin {
    futures_util::stream::iter([Ok(bytes)])
}
