//! `images[]` and `files[]`, read fail-soft: no value in them can spoil the message around them.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::domain::{Attachment, Attachments, Content, Detail};

/// Entries past this are counted but not kept, so that a frame of tiny ones costs no memory.
const MAX_KEPT: usize = 1000;

/// The documented shape of an image.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub(super) struct Image {
    /// A `data:` URL, an http(s) URL, or a link from an upload.
    url: String,
    detail: Option<Detail>,
    name: Option<String>,
}

/// The documented shape of a file.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
pub(super) struct File {
    name: String,
    mime_type: Option<String>,
    /// A `data:` URL, an http(s) URL, or a link from an upload.
    url: String,
}

/// An entry as it is read. A raw value is not parsed, so no value there can spoil the entry.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    /// The parser finds the end of bytes ten times faster than that of a string.
    #[serde(default, borrow)]
    url: Cow<'a, [u8]>,
    name: Option<&'a RawValue>,
    mime_type: Option<&'a RawValue>,
    detail: Option<&'a RawValue>,
}

fn read_entry(entry: &RawValue) -> Result<Attachment, String> {
    if !entry.get().starts_with('{') {
        return Err("the entry is not an object".to_owned());
    }
    let fields: Fields = serde_json::from_str(entry.get())
        .map_err(|_| "the entry needs one `url`, as a string".to_owned())?;
    read_fields(fields)
}

fn read_fields(fields: Fields) -> Result<Attachment, String> {
    if fields.url.is_empty() {
        return Err("`url` is missing".to_owned());
    }
    Ok(Attachment {
        name: or_none::<String>(fields.name).filter(|name| !name.trim().is_empty()),
        mime_type: or_none(fields.mime_type),
        detail: or_none(fields.detail),
        content: Content::from_url(&fields.url)?,
    })
}

fn or_none<T: DeserializeOwned>(value: Option<&RawValue>) -> Option<T> {
    serde_json::from_str(value?.get()).ok()
}

impl<'de> Deserialize<'de> for Attachments {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ListVisitor::<&RawValue>(read_entry))
    }
}

/// For requests that can be refused without harm, where a value that is no list is a mistake.
pub(super) fn list_or_null<'de, D: Deserializer<'de>>(input: D) -> Result<Attachments, D::Error> {
    #[derive(Deserialize)]
    struct List(#[serde(deserialize_with = "list")] Attachments);
    fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Attachments, D::Error> {
        input.deserialize_seq(ListVisitor::<&RawValue>(read_entry))
    }
    Ok(Option::deserialize(input)?.map_or_else(Attachments::default, |List(list)| list))
}

/// The same list, read without a first pass that finds each entry's end. A malformed entry fails it.
#[derive(Debug, Default)]
pub(super) struct WellFormed(pub Attachments);

impl<'de> Deserialize<'de> for WellFormed {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input
            .deserialize_any(ListVisitor::<Fields>(read_fields))
            .map(Self)
    }
}

/// Takes any JSON value but an array for an empty list.
struct ListVisitor<T>(fn(T) -> Result<Attachment, String>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Attachments;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Attachments, A::Error> {
        let mut list = Attachments::default();
        while let Some(entry) = array.next_element()? {
            if list.count < MAX_KEPT {
                list.entries.push(self.0(entry));
            }
            list.count += 1;
        }
        Ok(list)
    }

    fn visit_map<M: MapAccess<'de>>(self, object: M) -> Result<Attachments, M::Error> {
        IgnoredAny.visit_map(object).map(|_| Attachments::default())
    }

    fn visit_unit<E>(self) -> Result<Attachments, E> {
        Ok(Attachments::default())
    }

    fn visit_str<E>(self, _: &str) -> Result<Attachments, E> {
        Ok(Attachments::default())
    }

    fn visit_bool<E>(self, _: bool) -> Result<Attachments, E> {
        Ok(Attachments::default())
    }

    fn visit_i64<E>(self, _: i64) -> Result<Attachments, E> {
        Ok(Attachments::default())
    }

    fn visit_u64<E>(self, _: u64) -> Result<Attachments, E> {
        Ok(Attachments::default())
    }

    fn visit_f64<E>(self, _: f64) -> Result<Attachments, E> {
        Ok(Attachments::default())
    }
}
