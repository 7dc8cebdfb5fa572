//! Decodes the strings that a PDF holds outside its pages, such as the values of a form.

use encoding_rs::Encoding;
use hayro::hayro_syntax::object::{self, Dict};

/// Where PDFDocEncoding differs from Latin-1, from code 0x80 on.
const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub fn text_string(dictionary: &Dict, key: &str) -> Option<String> {
    Some(decode(dictionary.get::<object::String>(key)?.as_bytes()))
}

pub fn decode(bytes: &[u8]) -> String {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return encoding.decode(bytes).0.into_owned();
    }
    let special = |byte: u8| FROM_0X80.chars().nth(byte.checked_sub(0x80)?.into());
    let character = |byte: &u8| special(*byte).unwrap_or(char::from(*byte));
    bytes.iter().map(character).collect()
}
