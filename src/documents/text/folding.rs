//! The form in which texts are compared by a search of files, and by one of the knowledge base.

use unicode_normalization::UnicodeNormalization;

/// In lower case and in plain letters, so that "zurich" finds "Zürich", and "2024" finds "２０２４".
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let is_accent_or_soft_hyphen = |c: &char| matches!(c, '\u{ad}' | '\u{300}'..='\u{36f}');
    let (mut folded, mut rest) = (String::with_capacity(text.len()), text);
    // Normalizing is slow, so the ASCII between other letters is only copied.
    while let Some(start) = rest.bytes().position(|byte| !byte.is_ascii()) {
        folded.push_str(&rest[..start]);
        let length = rest[start..].bytes().take_while(|b| !b.is_ascii()).count();
        let letters = rest[start..][..length].chars().map(without_sign);
        let lower = letters.nfkd().flat_map(char::to_lowercase);
        for letter in lower.filter(|c| !is_accent_or_soft_hyphen(c)).nfc() {
            match plain_spelling(letter) {
                Some(plain) => folded.push_str(plain),
                None => folded.push(letter),
            }
        }
        rest = &rest[start + length..];
    }
    folded.push_str(rest);
    folded.make_ascii_lowercase();
    folded
}

/// Signs such as № and ™ would be spelt out, and so join the word beside them.
fn without_sign(c: char) -> char {
    match c {
        '\u{2100}'..='\u{214f}' | '\u{3300}'..='\u{33ff}' if !c.is_alphanumeric() => ' ',
        _ => c,
    }
}

/// For the lower-case letters that Unicode does not split into a letter and an accent.
fn plain_spelling(letter: char) -> Option<&'static str> {
    Some(match letter {
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'þ' => "th",
        'ø' => "o",
        'ł' => "l",
        'ı' => "i",
        'đ' | 'ð' => "d",
        'ς' => "σ",
        _ => return None,
    })
}

/// Of scripts that put no space between words: Thai, Japanese and Chinese.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}')
}
