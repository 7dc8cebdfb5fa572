//! Arabic and Hebrew are drawn from left to right like all else, and read the other way.

use unicode_bidi::{Level, ParagraphBidiInfo};
use unicode_normalization::UnicodeNormalization;

pub fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
        && !c.is_numeric()
}

pub fn is_mostly_right_to_left<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> bool {
    let letters = texts
        .clone()
        .flat_map(str::chars)
        .filter(|c| c.is_alphabetic());
    let lead = |c: char| if is_right_to_left(c) { 1 } else { -1 };
    !texts.clone().all(str::is_ascii) && letters.map(lead).sum::<i64>() > 0
}

/// Turns the order of reading into the order on the page, or back.
pub fn reorder(text: &str, right_to_left: bool) -> String {
    let level = if right_to_left {
        Level::rtl()
    } else {
        Level::ltr()
    };
    let paragraph = ParagraphBidiInfo::new(text, Some(level));
    paragraph.reorder_line(0..text.len()).into_owned()
}

/// The text of a cell as it is read, in ordinary letters.
pub fn reading_order(drawn: String, page_is_right_to_left: bool) -> String {
    if drawn.is_ascii() || !drawn.chars().any(is_right_to_left) {
        return drawn;
    }
    let right_to_left = page_is_right_to_left || is_mostly_right_to_left([&*drawn].into_iter());
    let text = reorder(&drawn, right_to_left);
    // Some fonts name a mirrored bracket by its shape, and others by its meaning.
    let is_mirrored = text.matches(['(', ')']).next() == Some(")") && text.contains('(');
    let mut letters = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '(' if is_mirrored => letters.push(')'),
            ')' if is_mirrored => letters.push('('),
            '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => letters.extend(character.nfkc()),
            _ => letters.push(character),
        }
    }
    letters
}
