//! The words that mark a row as a total, a balance or a remark.

use crate::documents::sheets::{Cell, Row};

/// Ordered by how much each says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    /// Such as "North total", "All", "Total Wine" or "New Balance", which may as well be a name.
    MentionsTotal,
    /// Such as "Closing balance".
    Balance,
    /// Nothing but a word for a total.
    Total,
}

/// Each is the start of a label.
const BALANCES: [&str; 35] = [
    "opening balance",
    "closing balance",
    "beginning balance",
    "starting balance",
    "ending balance",
    "previous balance",
    "previous statement balance",
    "final balance",
    "current balance",
    "available balance",
    "beginsaldo",
    "eindsaldo",
    "ancien solde",
    "saldo iniziale",
    "balance brought",
    "balance carried",
    "balance forward",
    "balance b/f",
    "balance c/f",
    "balance as ",
    "balance at ",
    "brought forward",
    "carried forward",
    "anfangssaldo",
    "endsaldo",
    "schlusssaldo",
    "alter kontostand",
    "neuer kontostand",
    "kontostand",
    "solde initial",
    "solde final",
    "nouveau solde",
    "saldo inicial",
    "saldo final",
    "saldo anterior",
];

const REMARK_STARTS: [&str; 12] = [
    "# ",
    "*",
    "(",
    "```",
    "source:",
    "note:",
    "notes:",
    "quelle:",
    "generated ",
    "exported ",
    "printed ",
    "end of ",
];

impl Label {
    /// Looks at the first two cells that hold words.
    pub fn of(row: &Row) -> Option<Self> {
        let texts = row.filled().take(3).filter_map(|cell| match cell {
            Cell::Text(text) if text.starts_with(|c: char| !c.is_ascii_digit() && c != '-') => {
                Some(text)
            }
            _ => None,
        });
        texts.take(2).filter_map(|text| Self::of_text(text)).max()
    }

    fn of_text(text: &str) -> Option<Self> {
        let text = text.trim_end_matches([':', ' ']);
        let (first, last) = match text.split_once(' ') {
            Some((first, rest)) => (first, rest.rsplit_once(' ').map_or(rest, |(_, last)| last)),
            None => (text, ""),
        };
        if is_total(text) {
            Some(Self::Total)
        } else if text.len() >= 8 && BALANCES.iter().any(|start| starts_with(text, start)) {
            Some(Self::Balance)
        } else {
            let mentions_total = !last.is_empty() && (is_total(first) || is_total(last));
            let is_all = ["all", "(all)", "alle"].map(|all| all.eq_ignore_ascii_case(text));
            (mentions_total
                || is_all.contains(&true)
                || hints_at_summary(first)
                || hints_at_summary(last))
            .then_some(Self::MentionsTotal)
        }
    }
}

/// Also for a word that ends in one of these, such as "Beginsaldo".
fn hints_at_summary(word: &str) -> bool {
    ["balance", "saldo", "solde", "average"].iter().any(|hint| {
        let start = word.len().saturating_sub(hint.len());
        word.as_bytes()[start..].eq_ignore_ascii_case(hint.as_bytes())
    })
}

/// This runs for each row of a file, so it lowers the case without allocating.
fn is_total(text: &str) -> bool {
    let mut buffer = [0; 16];
    let Some(lower) = buffer.get_mut(..text.len()) else {
        return false;
    };
    lower.copy_from_slice(text.as_bytes());
    lower.make_ascii_lowercase();
    matches!(
        str::from_utf8(lower).unwrap_or_default(),
        "total"
            | "totals"
            | "grand total"
            | "subtotal"
            | "sub-total"
            | "sub total"
            | "sum"
            | "summe"
            | "zwischensumme"
            | "gesamt"
            | "gesamtsumme"
            | "gesamtbetrag"
            | "gesamtergebnis"
            | "insgesamt"
            | "totale"
            | "totaal"
            | "totalt"
            | "summa"
            | "razem"
            | "celkem"
            | "toplam"
            | "sous-total"
            | "total général"
            | "итого"
            | "Итого"
            | "Всего"
            | "合計"
            | "合计"
            | "总计"
            | "小計"
            | "합계"
    )
}

fn starts_with(text: &str, start: &str) -> bool {
    let (text, start) = (text.as_bytes(), start.as_bytes());
    text.first().map(u8::to_ascii_lowercase) == start.first().copied()
        && text
            .get(..start.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(start))
}

pub fn starts_remark(text: &str) -> bool {
    REMARK_STARTS.iter().any(|start| starts_with(text, start))
}

pub fn is_page_number(text: &str) -> bool {
    ["page ", "seite ", "página ", "pagina "]
        .iter()
        .any(|start| starts_with(text, start))
}
