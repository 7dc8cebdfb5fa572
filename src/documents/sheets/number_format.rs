//! The parts of a cell's format that change what its value means.

use std::str::Chars;

use super::grid::{Cell, number_text};
use super::unit::Unit;

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum NumberFormat {
    #[default]
    Plain,
    /// A postcode or an invoice's number often has a format such as 00000 or "INV-"0000, whose zeros
    /// and letters are part of it.
    Padded {
        prefix: Option<Unit>,
        width: usize,
    },
    Unit(Unit),
    /// Shows 1,200,000 as 1.2M, so only a currency sign is true of the number itself.
    Scaled(Option<Unit>),
}

/// One of the parts of a format code, which semicolons divide.
#[derive(Default)]
struct Section {
    /// The text around the digits.
    literal: String,
    /// How much of that stands before them.
    prefix_length: usize,
    zeros: usize,
    has_more_than_zeros: bool,
    is_percent: bool,
    /// A comma follows the last digit.
    is_scaled: bool,
}

impl NumberFormat {
    /// Reads one of Excel's format codes, by its section for positive numbers.
    pub fn parse(code: &str) -> Self {
        let mut chars = code.chars();
        let (positive, negative) = (Section::read(&mut chars), Section::read(&mut chars));
        let literal = positive.unit();
        if positive.is_percent {
            return Self::Unit(Unit::PERCENT);
        }
        if positive.is_scaled {
            return Self::scaled(literal);
        }
        // "Dr" and "Cr" show the sign, which the number has already.
        if !negative.unit().is_empty() && negative.unit() != literal {
            return currency_in(literal).map_or(Self::Plain, Self::Unit);
        }
        let is_padded = !positive.has_more_than_zeros && (2..=30).contains(&positive.zeros);
        let width = positive.zeros;
        if is_padded && positive.prefix_length == positive.literal.len() {
            let prefix = Some(&positive.literal).filter(|text| text.contains(char::is_alphabetic));
            if let prefix @ Some(_) = prefix.and_then(|text| Unit::new(text)) {
                return Self::Padded { prefix, width };
            }
        }
        match Unit::new(literal) {
            // A quoted percent sign does not scale the number, unlike a bare one.
            Some(Unit::PERCENT) => Unit::new("percent").map_or(Self::Plain, Self::Unit),
            Some(unit)
                if literal.contains(|c: char| c == '$' || c.is_alphabetic() || !c.is_ascii()) =>
            {
                Self::Unit(unit)
            }
            _ if is_padded => Self::Padded {
                prefix: None,
                width,
            },
            _ => Self::Plain,
        }
    }

    /// `shown` is the text around a number that is shown in thousands or millions.
    pub fn scaled(shown: &str) -> Self {
        Self::Scaled(currency_in(shown))
    }

    pub fn apply(self, number: f64) -> Cell<'static> {
        match self {
            Self::Padded { prefix, width } if number >= 0.0 && number.fract() == 0.0 => {
                let prefix = prefix.as_ref().map_or("", Unit::name);
                Cell::Text(format!("{prefix}{:0>width$}", number_text(number)).into())
            }
            Self::Unit(unit) => Cell::Number(number, Some(unit)),
            Self::Scaled(unit) => Cell::Number(number, unit),
            _ => Cell::number(number),
        }
    }
}

impl Section {
    fn read(chars: &mut Chars) -> Self {
        let mut section = Self::default();
        let mut has_digits = false;
        while let Some(c) = chars.next() {
            let literal = &mut section.literal;
            match c {
                ';' => break,
                '0' | '#' | '?' => {
                    section.zeros += usize::from(c == '0');
                    section.has_more_than_zeros |= c != '0';
                    (has_digits, section.is_scaled) = (true, false);
                }
                ',' => (section.is_scaled, section.has_more_than_zeros) = (has_digits, true),
                '%' => section.is_percent = true,
                '"' => literal.extend(chars.by_ref().take_while(|c| *c != '"')),
                '\\' => literal.extend(chars.next()),
                // Padding as wide as the next character, or filled with it.
                '_' | '*' => _ = chars.next(),
                '[' => {
                    let inside: String = chars.by_ref().take_while(|c| *c != ']').collect();
                    let currency = inside.strip_prefix('$');
                    literal.extend(currency.and_then(|rest| rest.split('-').next()));
                }
                c if c == '$' || !c.is_ascii() => literal.push(c),
                '-' | ' ' => {}
                _ => section.has_more_than_zeros = true,
            }
            if !has_digits {
                section.prefix_length = section.literal.len();
            }
        }
        section
    }

    fn unit(&self) -> &str {
        let is_sign = |c: char| c.is_whitespace() || "+-−()".contains(c);
        self.literal.trim_matches(is_sign)
    }
}

fn currency_in(text: &str) -> Option<Unit> {
    let is_sign = |c: char| matches!(c, '$' | '¢'..='¥' | '₠'..='₿');
    Unit::new(text.matches(is_sign).next()?)
}

/// What a cell's style says of its meaning.
#[derive(Clone, Copy, Default)]
pub struct CellStyle {
    pub format: NumberFormat,
    pub is_struck: bool,
}
