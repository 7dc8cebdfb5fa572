//! The numbers of clauses and list items. Documents store the rules for them, and not the numbers.

pub const LEVELS: usize = 9;

#[derive(Clone, Default)]
pub struct ListLevels(pub [Level; LEVELS]);

#[derive(Clone, Default)]
pub struct Level {
    pub start: u16,
    pub format: NumberFormat,
    /// Such as `%1.%2`, which stands for the numbers of the first two levels.
    pub pattern: String,
    /// Its label has digits for all levels, as "Section 1.01" has under "Article I".
    pub is_legal: bool,
    pub latest: Option<u16>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum NumberFormat {
    #[default]
    Decimal,
    TwoDigits,
    LowerLetter,
    UpperLetter,
    LowerRoman,
    UpperRoman,
    Bullet,
    None,
}

impl ListLevels {
    /// Counts an item at this depth, and gives what stands before its text.
    pub fn next_label(&mut self, depth: usize, restart: Option<u16>) -> Option<String> {
        let (above, rest) = self.0.split_at_mut_checked(depth)?;
        let (level, below) = rest.split_first_mut()?;
        let next = level
            .latest
            .map_or(level.start, |latest| latest.saturating_add(1));
        level.latest = restart.or(Some(next));
        above
            .iter_mut()
            .for_each(|level| _ = level.latest.get_or_insert(level.start));
        below.iter_mut().for_each(|level| level.latest = None);
        if level.format == NumberFormat::Bullet {
            return Some("  ".repeat(depth) + "- ");
        }
        let (mut label, is_legal) = (level.pattern.clone(), level.is_legal);
        for (level, place) in self.0[..=depth].iter().zip(1..) {
            let format = match level.format {
                format if !is_legal || format == NumberFormat::TwoDigits => format,
                _ => NumberFormat::Decimal,
            };
            let number = format.spell(level.latest.unwrap_or(level.start));
            label = label.replace(&format!("%{place}"), &number);
        }
        (!label.is_empty()).then(|| label + " ")
    }
}

impl NumberFormat {
    /// HTML and OpenDocument name a format by its first number.
    pub fn starting_with(first: &str) -> Self {
        match first {
            "" => Self::None,
            "a" => Self::LowerLetter,
            "A" => Self::UpperLetter,
            "i" => Self::LowerRoman,
            "I" => Self::UpperRoman,
            _ => Self::Decimal,
        }
    }

    pub fn spell(self, number: u16) -> String {
        match self {
            Self::Decimal => number.to_string(),
            Self::TwoDigits => format!("{number:02}"),
            Self::LowerLetter => letters(number),
            Self::UpperLetter => letters(number).to_uppercase(),
            Self::LowerRoman => roman(number),
            Self::UpperRoman => roman(number).to_uppercase(),
            Self::Bullet | Self::None => String::new(),
        }
    }
}

/// After z come aa and bb.
fn letters(number: u16) -> String {
    let index = usize::from(number.saturating_sub(1));
    char::from(b'a' + (index % 26) as u8)
        .to_string()
        .repeat(index / 26 + 1)
}

fn roman(mut number: u16) -> String {
    let signs = "m cm d cd c xc l xl x ix v iv i".split(' ');
    let mut text = String::new();
    for (sign, worth) in signs.zip([1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1]) {
        text += &sign.repeat(usize::from(number / worth));
        number %= worth;
    }
    text
}
