//! Servers written in JavaScript or Java cut text between the two UTF-16 halves of an emoji, and
//! send each half as an escape in an event of its own.

use std::borrow::Cow;

use crate::domain::replace_lone_surrogates;

const ESCAPE_BYTES: usize = r"\ud83d".len();

#[derive(Default)]
pub struct SurrogateJoiner {
    /// The escape of the first half that last ended a string.
    held: String,
}

impl SurrogateJoiner {
    /// Moves a half that ends a string to the other half, in the next event that starts with one.
    pub fn join<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        // An event may repeat its text in several fields, and each copy needs the same half.
        let mut next_held = None;
        let (mut joined, mut copied, mut at) = (String::new(), 0, 0);
        let mut has_halves = false;
        while let Some(found) = json
            .as_bytes()
            .get(at..)
            .and_then(|rest| memchr::memchr(b'\\', rest))
        {
            let start = at + found;
            let Some(unit @ 0xD800..=0xDFFF) = code_unit(&json[start..]) else {
                at = start + 2;
                continue;
            };
            (at, has_halves) = (start + ESCAPE_BYTES, true);
            if unit < 0xDC00 && json[at..].starts_with('"') {
                joined += &json[copied..start];
                (next_held, copied) = (Some(&json[start..at]), at);
            } else if unit >= 0xDC00 && json[..start].ends_with('"') {
                joined.extend([&json[copied..start], &self.held]);
                copied = start;
            }
        }
        if !has_halves {
            return json.into();
        }
        if let Some(half) = next_held {
            half.clone_into(&mut self.held);
        }
        joined += &json[copied..];
        replace_lone_surrogates(&joined).into_owned().into()
    }
}

fn code_unit(escape: &str) -> Option<u16> {
    u16::from_str_radix(escape.strip_prefix(r"\u")?.get(..4)?, 16).ok()
}
