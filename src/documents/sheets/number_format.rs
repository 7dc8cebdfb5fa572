//! The part of a cell's number format that changes what the number means.

use super::grid::{Cell, Unit, number_text};

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum NumberFormat {
    #[default]
    Plain,
    /// A postcode is often a number with a format such as 00000, and its zeros are part of it.
    Padded(usize),
    Unit(Unit),
}

impl NumberFormat {
    /// Reads one of Excel's format codes, by its section for positive numbers.
    pub fn parse(code: &str) -> Self {
        let (mut literal, mut zeros, mut only_zeros) = (String::new(), 0, true);
        let mut chars = code.chars();
        while let Some(c) = chars.next() {
            match c {
                ';' => break,
                '0' => zeros += 1,
                '%' => return Self::Unit(Unit::PERCENT),
                '"' => literal.extend(chars.by_ref().take_while(|c| *c != '"')),
                '\\' => literal.extend(chars.next()),
                // Padding as wide as the next character, or filled with it.
                '_' | '*' => _ = chars.next(),
                '[' => {
                    let inside: String = chars.by_ref().take_while(|c| *c != ']').collect();
                    literal.extend(
                        inside
                            .strip_prefix('$')
                            .and_then(|rest| rest.split('-').next()),
                    );
                }
                '$' => literal.push(c),
                c if !c.is_ascii() => literal.push(c),
                '-' | ' ' => {}
                _ => only_zeros = false,
            }
        }
        let literal = literal.trim_matches(|c: char| c.is_whitespace() || "+-()".contains(c));
        match Unit::new(literal) {
            // A quoted percent sign does not scale the number, unlike a bare one.
            Some(Unit::PERCENT) => Unit::new("percent").map_or(Self::Plain, Self::Unit),
            Some(unit)
                if literal
                    .chars()
                    .any(|c| c == '$' || c.is_alphabetic() || !c.is_ascii()) =>
            {
                Self::Unit(unit)
            }
            _ if only_zeros && (2..=30).contains(&zeros) => Self::Padded(zeros),
            _ => Self::Plain,
        }
    }

    pub fn apply(self, number: f64) -> Cell<'static> {
        match self {
            Self::Padded(width) if number >= 0.0 && number.fract() == 0.0 => {
                Cell::Text(format!("{:0>width$}", number_text(number)).into())
            }
            Self::Unit(unit) => Cell::Number(number, Some(unit)),
            _ => Cell::Number(number, None),
        }
    }
}
