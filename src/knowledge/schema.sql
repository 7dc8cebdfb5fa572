-- The documents of one organization, with the totals that ranking needs.
CREATE TABLE collections (
    id       INTEGER PRIMARY KEY,
    org      TEXT NOT NULL UNIQUE,
    passages INTEGER NOT NULL DEFAULT 0,
    terms    INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE documents (
    id         INTEGER PRIMARY KEY,
    collection INTEGER NOT NULL,
    name       TEXT NOT NULL,
    hash       TEXT NOT NULL,
    passages   INTEGER NOT NULL,
    terms      INTEGER NOT NULL,
    UNIQUE (collection, name)
);

CREATE TRIGGER count_document AFTER INSERT ON documents BEGIN
    UPDATE collections SET passages = passages + new.passages, terms = terms + new.terms
    WHERE id = new.collection;
END;

CREATE TRIGGER uncount_document AFTER DELETE ON documents BEGIN
    UPDATE collections SET passages = passages - old.passages, terms = terms - old.terms
    WHERE id = old.collection;
END;

CREATE TABLE passages (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

-- The terms arrive stemmed and folded, so the tokenizer only splits them at spaces.
CREATE VIRTUAL TABLE postings USING fts5(terms, content = '', contentless_delete = 1, tokenize = 'ascii');
CREATE VIRTUAL TABLE occurrences USING fts5vocab(postings, instance);
CREATE VIRTUAL TABLE frequencies USING fts5vocab(postings, row);
