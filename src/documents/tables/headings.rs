//! What a column's heading says about numbers that are not quantities.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Topic {
    Date,
    /// Such as "due", which heads dates as well as amounts.
    PerhapsDate,
    Quantity,
    /// Sections and versions, where 1.10 is not 1.1.
    Outline,
    Unknown,
}

const DATES: &str =
    "date dates datum fecha dob birthday birthdate timestamp datetime дата 日付 日期";
const PERHAPS_DATES: &str = "time day month week period when created updated modified due start end deadline \
    posted paid booked shipped ordered delivered joined hired born expires expiry since until dt data tag jour";
const MONEY: &str =
    "amount price cost total sum sales revenue salary pay income value balance betrag preis umsatz";
const QUANTITIES: &str =
    "count qty quantity units id no number code zip postcode per ms seconds visits views";
const OUTLINES: &str = "section version chapter clause paragraph article release wbs outline ver rev abschnitt kapitel";

impl Topic {
    pub fn of(heading: &str) -> Self {
        let words = words(heading);
        let has = |list: &str| {
            list.split(' ')
                .any(|word| words.iter().any(|other| other == word))
        };
        let ends_with = |last: &[&str]| {
            last.iter()
                .any(|last| words.len() > 1 && words.last().is_some_and(|word| word == last))
        };
        let is_to_date = words.windows(2).any(|pair| pair == ["to", "date"]) && words.len() > 2;
        if has(OUTLINES) && !has(DATES) && !has(MONEY) {
            Self::Outline
        } else if is_to_date || ((has(MONEY) || has(QUANTITIES)) && !ends_with(&["date"])) {
            Self::Quantity
        } else if has(DATES)
            || heading.eq_ignore_ascii_case("day")
            || ends_with(&["at", "on"])
            || words.iter().any(|word| word.ends_with("datum"))
        {
            Self::Date
        } else if has(PERHAPS_DATES) || words.iter().any(|word| word.ends_with("date")) {
            Self::PerhapsDate
        } else {
            Self::Unknown
        }
    }
}

/// Also parts `orderDate`.
fn words(heading: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in heading.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
