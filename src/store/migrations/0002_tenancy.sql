-- Runs on SQLite and on Postgres, with the placeholders of the first migration.

-- The configured agent that serves the conversation. NULL in rows of format 1 until they are opened.
ALTER TABLE conversations ADD COLUMN agent TEXT;

-- The id that clients know, where it differs from `id`. To hold it is a visitor's proof of
-- ownership, so links, turn ids and logs, which all reveal `id`, must not reveal it.
ALTER TABLE conversations ADD COLUMN public_id {id};
CREATE UNIQUE INDEX conversations_by_public_id ON conversations (public_id)
    WHERE public_id IS NOT NULL;

-- The position of the latest question that was sent to a client.
ALTER TABLE conversations ADD COLUMN question_sent BIGINT;
UPDATE conversations SET question_sent = length - 1 WHERE due_at > 0;

-- A conversation is listed once it has a preview, which an upload gives it too.
UPDATE conversations SET preview = (SELECT MIN(name) FROM files WHERE conversation = id)
    WHERE preview IS NULL;

-- A long tool result cut to what clients are shown, so that history need not read all of it.
ALTER TABLE entries ADD COLUMN abridged TEXT;

-- Only the beginning of a first message is searched.
UPDATE first_messages SET folded = substr(folded, 1, 2000) WHERE length(folded) > 2000;

-- A name that the owner's client made up for the conversation.
ALTER TABLE conversations ADD COLUMN client_key TEXT;
CREATE UNIQUE INDEX conversations_by_client_key ON conversations (owner, client_key)
    WHERE client_key IS NOT NULL;

-- 1 when the conversation is left out of its owner's list.
ALTER TABLE conversations ADD COLUMN hidden BIGINT NOT NULL DEFAULT 0;

CREATE TABLE feedback (
    conversation {id} NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn         BIGINT NOT NULL,
    is_up        BIGINT NOT NULL,
    comment      TEXT,
    at           BIGINT NOT NULL,
    PRIMARY KEY (conversation, turn)
);

-- Knowledge that was added through the admin API. `org` is empty where everybody may find it.
CREATE TABLE knowledge_documents (
    org        TEXT NOT NULL,
    name       TEXT NOT NULL,
    -- SHA-256 of `text`, in base64.
    hash       TEXT NOT NULL,
    size       BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    text       TEXT NOT NULL,
    PRIMARY KEY (org, name)
);
-- Changes with any document of the org, so one small read tells a replica that its index is current.
CREATE TABLE knowledge_versions (org TEXT PRIMARY KEY, version {id} NOT NULL);
