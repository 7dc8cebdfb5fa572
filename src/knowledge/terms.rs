//! Turns a text into the terms that are indexed and searched for.

use frostem::{Algorithm, Stemmer};

use crate::documents::{fold, is_unspaced};

/// Anything longer is an id or encoded data.
const MAX_WORD_BYTES: usize = 60;

/// Words that make up a question and say nothing of its subject. Sorted.
#[rustfmt::skip]
const STOP_WORDS: &[&str] = &[
    "a", "about", "am", "an", "and", "any", "are", "as", "at", "be", "but", "by", "can", "could",
    "do", "does", "for", "from", "had", "has", "have", "hello", "hi", "how", "i", "if", "in",
    "into", "is", "it", "its", "me", "my", "no", "not", "of", "on", "or", "our", "please", "s",
    "should", "so", "t", "tell", "thank", "thanks", "that", "the", "their", "then", "there",
    "these", "they", "this", "to", "was", "we", "what", "when", "where", "which", "who", "why",
    "will", "with", "would", "you", "your",
];

/// The English stems of the words, in lower case and without accents.
pub fn terms(text: &str) -> Vec<String> {
    let (folded, stemmer) = (spaced(fold(text)), Stemmer::new(Algorithm::English));
    folded
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| (1..MAX_WORD_BYTES).contains(&word.len()))
        .filter(|word| STOP_WORDS.binary_search(word).is_err())
        .map(|word| stemmer.stem(word).into_owned())
        .collect()
}

/// A document's name counts as part of each of its passages.
pub fn title_terms(name: &str) -> Vec<String> {
    terms(name.rsplit_once('.').map_or(name, |(stem, _)| stem))
}

/// In a script without spaces, each character counts as a word.
fn spaced(text: String) -> String {
    if text.is_ascii() {
        return text;
    }
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        match is_unspaced(c) {
            true => spaced.extend([' ', c, ' ']),
            false => spaced.push(c),
        }
    }
    spaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_one_word_give_one_term() {
        assert!(STOP_WORDS.is_sorted());
        assert_eq!(
            terms("What are the COMPANIES' policies?"),
            terms("company policy")
        );
        assert_eq!(
            terms("Café Straße Łódź ﬁle Ver\u{ad}trag"),
            terms("cafe strasse lodz file vertrag")
        );
        assert_eq!(terms("返品です"), ["返", "品", "で", "す"]);
    }
}
