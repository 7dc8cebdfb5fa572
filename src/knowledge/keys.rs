//! How passages and terms are named in the index.

/// A passage's row id: its document, its number in there, and its count of terms. Ranking needs
/// nothing else, so it looks up no rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PassageId(pub i64);

impl PassageId {
    const LENGTH_BITS: u32 = 10;
    const DOCUMENT_SHIFT: u32 = 32;
    const MAX_LENGTH: usize = (1 << Self::LENGTH_BITS) - 1;

    pub fn new(document: i64, number: i64, length: usize) -> Self {
        let length = length.min(Self::MAX_LENGTH) as i64;
        Self(document << Self::DOCUMENT_SHIFT | number << Self::LENGTH_BITS | length)
    }

    pub fn document(self) -> i64 {
        self.0 >> Self::DOCUMENT_SHIFT
    }

    pub fn length(self) -> f32 {
        (self.0 & Self::MAX_LENGTH as i64) as f32
    }
}

/// Stands before each term of a collection, so a search reads only the entries of its own
/// organization and of the shared documents, however many others there are.
pub fn term_prefix(collection: i64) -> String {
    format!("{collection}x")
}

/// A set of documents that is found by the same users.
#[derive(Clone, Copy)]
pub enum Collection<'a> {
    /// `--knowledge-dir`, which everybody finds.
    Folder,
    /// What the store has for this org. Everybody finds those of the empty org, which no token has.
    Stored(&'a str),
}

impl Collection<'_> {
    pub fn org_in(key: &str) -> &str {
        key.strip_prefix("org:").unwrap_or_default()
    }

    pub fn key(self) -> String {
        match self {
            Self::Folder => String::new(),
            Self::Stored(org) => format!("org:{org}"),
        }
    }
}
