//! Spells out the `\u00fc` escapes of JSON, so that a search finds "ü".

use std::io::{self, Write};

pub fn write_unescaped(mut json: &str, output: &mut dyn Write) -> io::Result<()> {
    while let Some(backslash) = json.find('\\') {
        let (before, escape) = json.split_at(backslash);
        output.write_all(before.as_bytes())?;
        // One escape, or the pair that a character beyond 16 bits needs.
        let spelled = [6, 12].into_iter().find_map(|length| {
            let quoted = format!(
                "\"{}\"",
                escape.get(..length).filter(|e| e.starts_with("\\u"))?
            );
            let character: char = serde_json::from_str(&quoted).ok()?;
            (!character.is_ascii()).then_some((character, length))
        });
        json = match spelled {
            Some((character, length)) => {
                write!(output, "{character}").map(|()| &escape[length..])?
            }
            None => {
                let (kept, rest) = escape.split_at(escape.ceil_char_boundary(2));
                output.write_all(kept.as_bytes()).map(|()| rest)?
            }
        };
    }
    output.write_all(json.as_bytes())
}
