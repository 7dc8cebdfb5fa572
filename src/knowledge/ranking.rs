//! Ranks passages by BM25.
//!
//! FTS5 finds the passages. Its own `bm25()` would weigh words by all organizations' documents, and
//! gives no weight to a word in half of a small collection, so the score is computed here.

use std::collections::{HashMap, HashSet};

use rusqlite::{Connection, Result};

use super::hit::Hit;
use super::keys::{Collection, PassageId, term_prefix};
use super::terms::{terms, title_terms};

/// From each end of a query, since a question stands before or after the text that was pasted.
const MAX_QUERY_TERMS: usize = 32;
/// The usual parameters of BM25.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// Scoring a passage from its text costs about as much as reading this many postings.
const POSTINGS_PER_TEXT: usize = 300;

/// The collections that one search covers.
struct Corpus<'a> {
    snapshot: &'a Connection,
    prefixes: Vec<String>,
    passages: f32,
    total_length: f32,
}

struct Term {
    text: String,
    /// How many passages have it.
    frequency: usize,
    rarity: f32,
}

type Scores = HashMap<PassageId, f32>;

/// Takes the terms from the rarest on. Common ones have most of the postings and add little, so
/// once few passages can still win, only those are scored further (the MaxScore method).
pub fn search(snapshot: &Connection, org: &str, query: &str, limit: usize) -> Result<Vec<Hit>> {
    let corpus = Corpus::of(snapshot, org)?;
    let (terms, mut scores) = (corpus.rarest_first(query)?, Scores::new());
    for (index, term) in terms.iter().enumerate() {
        if let Some(contenders) = few_contenders(&scores, &terms[index..], limit) {
            scores = corpus.score_texts(contenders, &terms[index..])?;
            break;
        }
        corpus.score_postings(term, &mut scores)?;
    }
    let hits = best_of_each_document(&scores, limit)
        .into_iter()
        .map(|(id, score)| {
            let (source, passage) = corpus.name_and_text(id)?;
            let org = corpus.org_of(id)?;
            Ok(Hit {
                org,
                source,
                passage,
                score,
            })
        });
    hits.collect()
}

fn outer_terms(query: &str) -> Vec<String> {
    let (all, mut seen) = (terms(query), HashSet::new());
    let first = all.iter().filter(|term| seen.insert(*term));
    let mut outer: Vec<_> = first.take(MAX_QUERY_TERMS).cloned().collect();
    let last = all.iter().rev().filter(|term| seen.insert(*term));
    outer.extend(last.take(MAX_QUERY_TERMS).cloned());
    outer
}

/// The passages that the `rest` of the terms could bring to the top, if reading them is cheaper.
fn few_contenders(scores: &Scores, rest: &[Term], limit: usize) -> Option<Scores> {
    // Ranking the scores so far costs about as much as reading as many postings.
    if rest.first()?.frequency < scores.len() {
        return None;
    }
    let postings: usize = rest.iter().map(|term| term.frequency).sum();
    let most_to_gain: f32 = rest.iter().map(|term| term.rarity * (K1 + 1.0)).sum();
    let (_, to_beat) = *best_of_each_document(scores, limit).get(limit.checked_sub(1)?)?;
    let contenders = || {
        scores
            .iter()
            .filter(|(_, score)| **score + most_to_gain >= to_beat)
    };
    let are_few = most_to_gain < to_beat && contenders().count() * POSTINGS_PER_TEXT < postings;
    are_few.then(|| contenders().map(|(id, score)| (*id, *score)).collect())
}

fn best_of_each_document(scores: &Scores, limit: usize) -> Vec<(PassageId, f32)> {
    let mut ranked: Vec<_> = scores.iter().map(|(id, score)| (*id, *score)).collect();
    ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let mut seen = HashSet::new();
    let best = ranked
        .into_iter()
        .filter(|(id, _)| seen.insert(id.document()));
    best.take(limit).collect()
}

impl<'a> Corpus<'a> {
    fn of(snapshot: &'a Connection, org: &str) -> Result<Self> {
        let mut corpus = Self {
            snapshot,
            prefixes: Vec::new(),
            passages: 0.0,
            total_length: 0.0,
        };
        let mut list = snapshot.prepare_cached(
            "SELECT id, passages, terms FROM collections WHERE org IN (?1, ?2, ?3)",
        )?;
        let mut collections = list.query(
            [
                Collection::Folder,
                Collection::Stored(""),
                Collection::Stored(org),
            ]
            .map(Collection::key),
        )?;
        while let Some(row) = collections.next()? {
            corpus.prefixes.push(term_prefix(row.get(0)?));
            corpus.passages += row.get::<_, f32>(1)?;
            corpus.total_length += row.get::<_, f32>(2)?;
        }
        Ok(corpus)
    }

    fn rarest_first(&self, query: &str) -> Result<Vec<Term>> {
        let mut count = self
            .snapshot
            .prepare_cached("SELECT doc FROM frequencies WHERE term = ?1")?;
        let mut found = Vec::new();
        for text in outer_terms(query) {
            let mut frequency = 0;
            for prefix in &self.prefixes {
                let counts =
                    count.query_map([format!("{prefix}{text}")], |row| row.get::<_, u32>(0))?;
                frequency += counts.sum::<Result<u32>>()? as usize;
            }
            let rarity =
                ((self.passages - frequency as f32 + 0.5) / (frequency as f32 + 0.5)).ln_1p();
            found.extend((frequency > 0).then_some(Term {
                text,
                frequency,
                rarity,
            }));
        }
        found.sort_by_key(|term| term.frequency);
        Ok(found)
    }

    fn score_postings(&self, term: &Term, scores: &mut Scores) -> Result<()> {
        let mut find = self
            .snapshot
            .prepare_cached("SELECT doc FROM occurrences WHERE term = ?1")?;
        for prefix in &self.prefixes {
            let ids = find.query_map([format!("{prefix}{}", term.text)], |row| {
                row.get(0).map(PassageId)
            })?;
            // A passage comes once for each time that it has the term, and those rows are neighbours.
            for repeats in ids.collect::<Result<Vec<_>>>()?.chunk_by(PartialEq::eq) {
                *scores.entry(repeats[0]).or_default() +=
                    self.weight(term, repeats[0], repeats.len());
            }
        }
        Ok(())
    }

    fn score_texts(&self, mut scores: Scores, wanted: &[Term]) -> Result<Scores> {
        for (id, score) in &mut scores {
            let (name, text) = self.name_and_text(*id)?;
            let present = [title_terms(&name), terms(&text)];
            for term in wanted {
                let count = present
                    .iter()
                    .flatten()
                    .filter(|word| **word == term.text)
                    .count();
                *score += self.weight(term, *id, count);
            }
        }
        Ok(scores)
    }

    fn weight(&self, term: &Term, passage: PassageId, count: usize) -> f32 {
        let saturation = K1 * (1.0 - B + B * passage.length() * self.passages / self.total_length);
        term.rarity * count as f32 * (K1 + 1.0) / (count as f32 + saturation)
    }

    /// Empty for a document that everybody finds.
    fn org_of(&self, id: PassageId) -> Result<String> {
        let mut find = self.snapshot.prepare_cached(
            "SELECT org FROM collections WHERE id = (SELECT collection FROM documents WHERE id = ?1)",
        )?;
        let key: String = find.query_row([id.document()], |row| row.get(0))?;
        Ok(Collection::org_in(&key).to_owned())
    }

    fn name_and_text(&self, id: PassageId) -> Result<(String, String)> {
        let mut find = self.snapshot.prepare_cached(
            "SELECT name, text FROM documents, passages WHERE documents.id = ?1 AND passages.id = ?2",
        )?;
        find.query_row([id.document(), id.0], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
