//! The bytes of a file on their way in or out.

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::error::FileError;

pub type ByteStream = BoxStream<'static, Result<Bytes, FileError>>;

pub fn whole(bytes: Bytes) -> ByteStream {
    futures_util::stream::iter([Ok(bytes)]).boxed()
}
