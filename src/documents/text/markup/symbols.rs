//! The characters of fonts that draw symbols in the place of letters.

/// The Symbol font from code 0x20, and from 0xA0.
const SYMBOL_LOW: &str = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾\
    αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
const SYMBOL_HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓\
    ◊〈®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\u{fffd}〉∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭";

#[derive(Clone, Copy, PartialEq)]
pub enum SymbolFont {
    Symbol,
    Wingdings,
    Wingdings2,
    /// A font of pictures that we have no table for.
    Other,
}

impl SymbolFont {
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "symbol" | "symbolmt" => Some(Self::Symbol),
            "wingdings" | "wingdings-regular" => Some(Self::Wingdings),
            "wingdings 2" | "wingdings2" => Some(Self::Wingdings2),
            "wingdings 3" | "webdings" => Some(Self::Other),
            _ => None,
        }
    }

    /// The text as it is drawn. Word stores a symbol by its code, or by its code plus 0xF000.
    pub fn decode(self, text: &str) -> String {
        let decode = |stored: char| match u32::from(stored) {
            code @ (0x21..=0xFF | 0xF020..=0xF0FF) => self
                .character(code as u8)
                .unwrap_or(char::REPLACEMENT_CHARACTER),
            _ => stored,
        };
        text.chars().map(decode).collect()
    }

    /// For a code whose font is not known: the usual bullets and boxes, and otherwise U+FFFD.
    pub fn guess(stored: char) -> char {
        match u32::from(stored) {
            0xF020 => ' ',
            0xF0B7 | 0xF0A7 | 0xF0D8 | 0xF076 => '•',
            0xF0A8 => '☐',
            0xF0FC => '✓',
            0xF0FE => '☑',
            _ => char::REPLACEMENT_CHARACTER,
        }
    }

    /// Of the picture fonts we know the boxes, ticks, bullets and arrows, which carry meaning.
    fn character(self, code: u8) -> Option<char> {
        Some(match (self, code) {
            (_, 0x20) => ' ',
            (Self::Symbol, 0x21..0xA0) => SYMBOL_LOW.chars().nth(usize::from(code - 0x20))?,
            (Self::Symbol, 0xA0..) => SYMBOL_HIGH.chars().nth(usize::from(code - 0xA0))?,
            (Self::Wingdings, 0x6F..=0x72 | 0xA8) | (Self::Wingdings2, 0x2A | 0xA3) => '☐',
            (Self::Wingdings, 0x78 | 0xFD) | (Self::Wingdings2, 0x51 | 0x53 | 0x54) => '☒',
            (Self::Wingdings, 0xFE) | (Self::Wingdings2, 0x52) => '☑',
            (Self::Wingdings, 0xFB) | (Self::Wingdings2, 0x4F) => '✗',
            (Self::Wingdings, 0xFC) | (Self::Wingdings2, 0x50) => '✓',
            (Self::Wingdings, 0x28) => '☎',
            (Self::Wingdings, 0x2A) => '✉',
            (Self::Wingdings, 0x4A) => '☺',
            (Self::Wingdings, 0x4C) => '☹',
            (Self::Wingdings, 0x6C | 0x9F) => '●',
            (Self::Wingdings, 0x6D | 0xA1) => '○',
            (Self::Wingdings, 0x6E | 0xA7) => '■',
            (Self::Wingdings, 0x75 | 0x76) => '◆',
            (Self::Wingdings, 0xAB) => '★',
            (Self::Wingdings, 0xDF | 0xE7 | 0xEF) => '←',
            (Self::Wingdings, 0xD8 | 0xE0 | 0xE8 | 0xF0) => '→',
            (Self::Wingdings, 0xE1 | 0xE9 | 0xF1) => '↑',
            (Self::Wingdings, 0xE2 | 0xEA | 0xF2) => '↓',
            _ => return None,
        })
    }
}

pub fn checkbox(ticked: bool) -> &'static str {
    if ticked { "☒" } else { "☐" }
}
