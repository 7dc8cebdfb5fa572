//! The pieces of a request that both dialects read alike.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::conversations::CallAnswer;
use crate::documents::extension_for;
use crate::domain::{Attachment, Content, byte_size};
use crate::intake::MessageInput;
use crate::protocol::error::{ClientError, Code};

const MAX_PARTS: usize = 10_000;
/// As for a result on the socket.
const MAX_RESULT_BYTES: usize = 256 << 10;
/// Any other picture, such as an SVG, is a file for tools.
const IMAGE_TYPES: [&str; 8] = ["png", "jpeg", "jpg", "gif", "webp", "bmp", "tiff", "*"];

/// A list that cannot take many times the memory of its text.
pub(super) fn parts<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    struct Bounded<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list of parts")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut parts = Vec::new();
            while let Some(part) = list.next_element()? {
                if parts.len() == MAX_PARTS {
                    return Err(A::Error::custom(format!(
                        "over the limit of {MAX_PARTS} parts"
                    )));
                }
                parts.push(part);
            }
            Ok(parts)
        }
    }

    input.deserialize_seq(Bounded(PhantomData))
}

pub(super) fn check_message_id(id: &str) -> Result<(), &'static str> {
    match id.len() {
        1..=256 => Ok(()),
        _ => Err("`id` must have 1 to 256 bytes."),
    }
}

pub(super) fn add_text(input: &mut MessageInput, text: &str) {
    if !input.text.is_empty() {
        input.text.push_str("\n\n");
    }
    input.text.push_str(text);
}

/// An attachment whose `content` is an error is skipped later, and the model is told why.
pub(super) fn add_attachment(
    input: &mut MessageInput,
    name: Option<String>,
    declared_type: &str,
    content: Result<Content, String>,
) {
    let mime_type = match &content {
        Ok(Content::Inline { mime_type, .. }) if declared_type.is_empty() => mime_type,
        _ => declared_type,
    };
    let mime_type = mime_type[..mime_type.floor_char_boundary(255)].to_ascii_lowercase();
    let subtype = mime_type.strip_prefix("image/");
    let is_image = subtype.is_some_and(|subtype| IMAGE_TYPES.contains(&subtype));
    let unnamed = || (!is_image).then(|| format!("attachment.{}", extension_for(&mime_type)));
    let name = name.filter(|name| !name.trim().is_empty()).or_else(unnamed);
    let list = match is_image {
        true => &mut input.images,
        false => &mut input.files,
    };
    list.count += 1;
    list.entries.push(content.map(|content| Attachment {
        name,
        mime_type: (!mime_type.is_empty()).then_some(mime_type),
        detail: None,
        content,
    }));
}

/// `field` holds the result in the request.
pub(super) fn tool_result(
    field: &str,
    result: String,
    is_error: bool,
) -> Result<CallAnswer, ClientError> {
    if result.len() > MAX_RESULT_BYTES {
        let limit = byte_size(MAX_RESULT_BYTES as u64);
        let message = format!("A tool's `{field}` is over the limit of {limit}.");
        return Err(ClientError::new(Code::TooLarge, message));
    }
    Ok(CallAnswer::Result { result, is_error })
}
