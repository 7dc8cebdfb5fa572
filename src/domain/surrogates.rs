//! JavaScript and Python write a string that was cut inside an emoji as an unpaired `\ud83d`
//! escape. That is valid JSON, but Rust's strings cannot hold it and the parser refuses it.

use std::borrow::Cow;

const ESCAPE_LEN: usize = r"\ud83d".len();

/// JSON text in which each unpaired surrogate escape has become U+FFFD.
pub fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    let code_unit = |at: usize| {
        let digits = json.get(at..at + ESCAPE_LEN)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut repaired = Cow::Borrowed(json);
    let mut from = 0;
    while let Some(rest) = json.as_bytes().get(from..)
        && let Some(found) = memchr::memchr(b'\\', rest)
    {
        let at = from + found;
        from = match (code_unit(at), code_unit(at + ESCAPE_LEN)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at + 2 * ESCAPE_LEN,
            (Some(0xd800..0xe000), _) => {
                let escape = at..at + ESCAPE_LEN;
                repaired.to_mut().replace_range(escape, r"\ufffd");
                at + ESCAPE_LEN
            }
            // The escaped character may itself be a backslash.
            _ => at + 2,
        };
    }
    repaired
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn escaped_utf16_reads_as_its_lossy_decoding(
            units in prop::collection::vec(prop_oneof![0xd7fe..0xe002u16, 0x20..0x7fu16], 0..12),
        ) {
            let escaped: String = units.iter().map(|unit| format!(r"\u{unit:04x}")).collect();
            let json = format!("\"{escaped}\"");
            let read: String = serde_json::from_str(&replace_lone_surrogates(&json)).unwrap();
            prop_assert_eq!(read, String::from_utf16_lossy(&units));
        }

        #[test]
        fn text_that_only_looks_like_an_escape_is_kept(text in r"(\\|ud83d|ude00|é|😀|\n){0,8}") {
            let json = serde_json::to_string(&text).unwrap();
            prop_assert_eq!(replace_lone_surrogates(&json), json.as_str());
        }
    }
}
