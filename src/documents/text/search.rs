//! Ranks the passages of a few texts with BM25. One scan is cheaper than an index used once.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use frostem::{Algorithm, Stemmer};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::folding::{fold, is_unspaced};
use super::passages::passages;
use crate::documents::error::{DocumentError, Result};
use crate::documents::worker::Job;

const MAX_TERMS: usize = 32;
const SHOWN: usize = 6;

#[derive(Serialize, Deserialize)]
pub struct Search {
    pub query: String,
    pub texts: Vec<Searched>,
}

#[derive(Serialize, Deserialize)]
pub struct Searched {
    pub name: String,
    pub path: PathBuf,
}

struct Hit<'a> {
    text: &'a Searched,
    offset: usize,
    length: usize,
    /// How often each term occurs.
    counts: Vec<u8>,
    has_phrase: bool,
}

impl Job for Search {
    const NAME: &str = "search";
    type Output = String;

    fn run(self) -> Result<String> {
        let phrase = fold(self.query.trim().trim_matches('"'));
        let terms = terms(&phrase);
        if terms.is_empty() {
            return Err(DocumentError::Refused(
                "the query has no word to look for".into(),
            ));
        }
        let (mut hits, mut scanned) = (Vec::new(), 0);
        for text in &self.texts {
            for (offset, passage) in passages(&fs::read_to_string(&text.path)?) {
                scanned += 1;
                let folded = with_broken_words_joined(fold(passage));
                let counts: Vec<u8> = terms.iter().map(|term| term.count(&folded)).collect();
                if counts.iter().any(|count| *count > 0) {
                    hits.push(Hit {
                        text,
                        offset,
                        length: passage.len(),
                        counts,
                        has_phrase: folded.contains(&phrase),
                    });
                }
            }
        }
        rank(&mut hits, terms.len(), scanned);
        report(&hits)
    }
}

/// Appends each word that a hyphen breaks at the end of a line. The halves stay, since the hyphen
/// may belong to the word.
fn with_broken_words_joined(mut text: String) -> String {
    let mut joined = String::new();
    for at in memchr::memmem::find_iter(text.as_bytes(), "-\n") {
        let is_gap = |c: char| !c.is_alphabetic();
        joined.push(' ');
        joined.extend(text[..at].rsplit(is_gap).next());
        joined.extend(text[at + 1..].trim_start().split(is_gap).next());
    }
    text.push_str(&joined);
    text
}

/// Passages are of much the same length, so their length does not count.
fn rank(hits: &mut [Hit], terms: usize, scanned: usize) {
    let rarity = |term: usize| {
        let found = hits.iter().filter(|hit| hit.counts[term] > 0).count() as f64;
        (1.0 + (scanned as f64 - found + 0.5) / (found + 0.5)).ln()
    };
    let rarities: Vec<f64> = (0..terms).map(rarity).collect();
    hits.sort_by_cached_key(|hit| {
        let weights = hit
            .counts
            .iter()
            .map(|n| f64::from(*n) / (f64::from(*n) + 1.2));
        let score: f64 = weights
            .zip(&rarities)
            .map(|(weight, rarity)| weight * rarity)
            .sum();
        // The bits of positive floats sort as the floats do.
        std::cmp::Reverse((hit.has_phrase, score.to_bits()))
    });
}

fn report(hits: &[Hit]) -> Result<String> {
    let mut parts = Vec::new();
    for hit in hits.iter().take(SHOWN) {
        let mut passage = format!("[{}, offset {}]\n", hit.text.name, hit.offset);
        let mut file = File::open(&hit.text.path)?;
        file.seek(SeekFrom::Start(hit.offset as u64))?;
        file.take(hit.length as u64).read_to_string(&mut passage)?;
        parts.push(passage);
    }
    match hits.len() {
        0 => parts.push("No passage matches.".to_owned()),
        1..=SHOWN => {}
        all => parts.push(format!("[These are the best {SHOWN} of {all} passages.]")),
    }
    Ok(parts.join("\n\n"))
}

struct Term {
    finder: Finder<'static>,
    starts_word: bool,
    ends_word: bool,
}

impl Term {
    fn count(&self, passage: &str) -> u8 {
        let joins =
            |next: Option<char>| next.is_some_and(|c| c.is_alphanumeric() && !is_unspaced(c));
        let found = self.finder.find_iter(passage.as_bytes()).filter(|at| {
            let end = at + self.finder.needle().len();
            !(self.starts_word && joins(passage[..*at].chars().next_back())
                || self.ends_word && joins(passage[end..].chars().next()))
        });
        found.take(u8::MAX.into()).count() as u8
    }
}

/// Only the query is stemmed, and a stem finds the words that begin with it.
fn terms(query: &str) -> Vec<Term> {
    let stemmer = Stemmer::new(Algorithm::English);
    let term = |text: &str, starts_word, ends_word| Term {
        finder: Finder::new(text).into_owned(),
        starts_word,
        ends_word,
    };
    let characters: Vec<char> = query.chars().collect();
    let class = |c: &char| (c.is_alphanumeric(), is_unspaced(*c));
    let mut terms = Vec::new();
    for run in characters.chunk_by(|a, b| class(a) == class(b)) {
        let word = String::from_iter(run);
        if is_unspaced(run[0]) {
            let pairs = run.windows(run.len().min(2)).map(String::from_iter);
            terms.extend(pairs.map(|pair| term(&pair, false, false)));
        } else if run.len() > 2 && run.iter().all(|c| c.is_alphabetic()) {
            let stem = stemmer.stem(&word);
            // "Company" and "companies" both become "compani".
            let stem = Some(stem.strip_suffix('i').unwrap_or(&stem));
            let stem = stem.filter(|stem| stem.len() > 2 && word.starts_with(stem));
            terms.push(term(stem.unwrap_or(&word), true, false));
        } else if run[0].is_alphanumeric() {
            // Korean joins its particles to the word.
            let is_korean = ('가'..='힣').contains(&run[0]);
            terms.push(term(&word, true, !is_korean));
        }
    }
    terms.truncate(MAX_TERMS);
    terms
}
