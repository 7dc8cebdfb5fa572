//! Marks raised and lowered text where it would otherwise change a number, as 10² becomes 102.

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Script {
    #[default]
    Normal,
    Raised,
    Lowered,
}

impl Script {
    /// What must stand between `before`, which ends in this script, and `text`, set in `next`.
    pub fn separator(self, next: Self, before: &str, text: &str) -> &'static str {
        const ORDINAL_ENDINGS: [&str; 11] = [
            "st", "nd", "rd", "th", "e", "er", "re", "ème", "o", "a", "º",
        ];
        let after_digit = before.ends_with(char::is_numeric);
        let starts_number = text
            .trim_start_matches(['-', '−', '–', '+'])
            .starts_with(char::is_numeric);
        let is_power = || match after_digit {
            true => {
                text.starts_with(|c: char| c.is_alphanumeric() || "-−–+".contains(c))
                    && !ORDINAL_ENDINGS.contains(&text.trim_end())
            }
            false => starts_number && before.ends_with(|c: char| !c.is_whitespace()),
        };
        match next {
            _ if next == self => "",
            Self::Raised if is_power() => "^",
            Self::Lowered if after_digit && starts_number => "_",
            Self::Normal if after_digit && text.starts_with(char::is_numeric) => " ",
            _ => "",
        }
    }
}
