-- Runs on SQLite and on Postgres, with the placeholders of the first migration. {json} is the type
-- that `->` reads. Postgres refuses an escaped NUL in it, so that is replaced first.

-- On the entry that a model call led to: the model's id, and how the prompt was made, as JSON.
ALTER TABLE entries ADD COLUMN model TEXT;
ALTER TABLE entries ADD COLUMN prompt TEXT;

-- Instructions and lists of tools that models were sent. `entries.prompt` names them by hash.
CREATE TABLE prompt_texts (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
-- Those that a user or their client brought.
CREATE TABLE personal_prompt_texts (
    conversation {id} NOT NULL REFERENCES conversations ON DELETE CASCADE,
    hash         TEXT NOT NULL,
    text         TEXT NOT NULL,
    PRIMARY KEY (conversation, hash)
);

-- What the operator finds conversations by. It stands apart from `conversations`, which every
-- commit changes, so that a turn that goes well touches none of these indexes.
CREATE TABLE catalog (
    conversation {id} PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    started_at   BIGINT NOT NULL,
    -- Empty for a user without an org. Both are empty for a visitor.
    org          TEXT NOT NULL,
    sub          TEXT NOT NULL,
    agent        TEXT NOT NULL,
    -- 1 once a turn has ended that way.
    failed       BIGINT NOT NULL DEFAULT 0,
    cancelled    BIGINT NOT NULL DEFAULT 0,
    -- How many turns have that rating.
    ups          BIGINT NOT NULL DEFAULT 0,
    downs        BIGINT NOT NULL DEFAULT 0
) {by_key};

INSERT INTO catalog
SELECT id, at,
    CASE WHEN owner LIKE 'user:%'
        THEN COALESCE(CAST(replace(substr(owner, 6), '\u0000', '\ufffd') AS {json}) ->> 0, '') ELSE '' END,
    CASE WHEN owner LIKE 'user:%' THEN CAST(replace(substr(owner, 6), '\u0000', '\ufffd') AS {json}) ->> 1
        WHEN owner = 'local' THEN 'local' ELSE '' END,
    COALESCE(agent, substr(CAST(replace(body, '\u0000', '\ufffd') AS {json}) -> 'user' ->> 'agent_id', 1, 256), ''),
    (SELECT COUNT(*) FROM (SELECT 1 FROM entries WHERE conversation = id
        AND substr(body, 1, 16) = '{"end":{"failed"' LIMIT 1) AS found),
    (SELECT COUNT(*) FROM (SELECT 1 FROM entries WHERE conversation = id
        AND body = '{"end":"cancelled"}' LIMIT 1) AS found),
    (SELECT COUNT(*) FROM feedback WHERE conversation = id AND is_up = 1),
    (SELECT COUNT(*) FROM feedback WHERE conversation = id AND is_up = 0)
FROM conversations JOIN entries ON conversation = id AND position = 0;

-- The last three hold every column, so that a rare combination of filters reads the index alone.
CREATE INDEX catalog_by_time ON catalog (started_at, conversation);
CREATE INDEX catalog_by_agent ON catalog (agent, started_at, conversation);
CREATE INDEX catalog_by_org ON catalog (org, started_at, conversation, sub, agent, failed, cancelled, ups, downs)
    WHERE org <> '';
CREATE INDEX catalog_by_user ON catalog (sub, started_at, conversation, org, agent, failed, cancelled, ups, downs);
CREATE INDEX catalog_marked ON catalog (started_at, conversation, org, sub, agent, failed, cancelled, ups, downs)
    WHERE failed + cancelled + ups + downs > 0;

-- A step adds a row here in its own commit, and so waits for no row that other turns share. The
-- rows are soon moved into `usage_totals`.
CREATE TABLE usage_log (
    at                BIGINT NOT NULL,
    -- Tells apart the rows of one millisecond.
    source            {id} NOT NULL,
    org               TEXT NOT NULL,
    sub               TEXT NOT NULL,
    agent             TEXT NOT NULL,
    model             TEXT NOT NULL,
    turns             BIGINT NOT NULL,
    prompt_tokens     BIGINT NOT NULL,
    completion_tokens BIGINT NOT NULL,
    -- In billionths of a dollar. NULL where no price is known.
    cost              BIGINT,
    -- 1 only within the transaction that moves the row.
    is_moving         BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (at, source)
) {by_key};
CREATE INDEX usage_log_moving ON usage_log (is_moving) WHERE is_moving = 1;

-- Each day's usage, summed once for each way in which it is asked for.
CREATE TABLE usage_totals (
    -- 'org', 'user', 'agent' or 'model', within `org`. 'all agents' and 'all models' span all orgs.
    dimension         TEXT NOT NULL,
    org               TEXT NOT NULL,
    name              TEXT NOT NULL,
    day               BIGINT NOT NULL,
    turns             BIGINT NOT NULL,
    prompt_tokens     BIGINT NOT NULL,
    completion_tokens BIGINT NOT NULL,
    cost              BIGINT,
    PRIMARY KEY (dimension, org, name, day)
) {by_key};

-- The usage that the stored conversations tell of. They do not name their models.
INSERT INTO usage_log (at, source, org, sub, agent, model, turns, prompt_tokens, completion_tokens, cost)
SELECT MIN(at), conversation, org, sub, agent, '', SUM(turns),
    COALESCE(SUM(CASE WHEN prompt_tokens < 1e12 THEN CAST(prompt_tokens AS BIGINT) END), 0),
    COALESCE(SUM(CASE WHEN completion_tokens < 1e12 THEN CAST(completion_tokens AS BIGINT) END), 0),
    SUM(CASE WHEN cost < 1e3 THEN CAST(round(cost * 1e9) AS BIGINT) END)
FROM (
    SELECT conversation, at, turns,
        CAST(used ->> 'prompt_tokens' AS DOUBLE PRECISION) AS prompt_tokens,
        CAST(used ->> 'completion_tokens' AS DOUBLE PRECISION) AS completion_tokens,
        CAST(used ->> 'cost_usd' AS DOUBLE PRECISION) AS cost
    FROM (
        SELECT conversation, at, CASE WHEN body LIKE '{"end"%' THEN 1 ELSE 0 END AS turns,
            CAST(replace(body, '\u0000', '\ufffd') AS {json})
                -> (CASE WHEN body LIKE '{"reply"%' THEN 'reply' ELSE 'summary' END) -> 'usage' AS used
        FROM entries WHERE body LIKE '{"end"%' OR body LIKE '{"reply"%' OR body LIKE '{"summary"%'
        -- This keeps both planners from parsing a body once for each field.
        LIMIT 9000000000000000000 OFFSET 0
    ) AS parsed
) AS steps JOIN catalog USING (conversation)
GROUP BY conversation, org, sub, agent, at / 86400000;

-- Events that have yet to be delivered. They hold no text: that is read from the journal when they
-- are sent, so a deleted conversation leaves none here.
CREATE TABLE webhooks (
    at         BIGINT NOT NULL,
    id         {id} NOT NULL,
    owner      TEXT NOT NULL,
    -- For a rating, the id of its turn.
    rated_turn {id},
    event      TEXT NOT NULL,
    attempts   BIGINT NOT NULL DEFAULT 0,
    due_at     BIGINT NOT NULL,
    PRIMARY KEY (at, id)
) {by_key};
CREATE INDEX webhooks_due ON webhooks (due_at);
CREATE INDEX webhooks_by_owner ON webhooks (owner, rated_turn);
