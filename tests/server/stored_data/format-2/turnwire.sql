PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE conversations (
    id            BLOB PRIMARY KEY,
    owner         TEXT NOT NULL,
    supports      TEXT NOT NULL,
    title         TEXT,
    title_folded  TEXT,
    preview       TEXT,
    -- The next four repeat what the entries say, so that nobody has to read them all.
    length        BIGINT NOT NULL DEFAULT 0,
    message_count BIGINT NOT NULL DEFAULT 0,
    window_start  BIGINT NOT NULL DEFAULT 0,
    active_turn   BIGINT,
    -- The process that runs the active turn.
    runner        BLOB,
    -- 0 while a turn runs, its expiry while it is paused, NULL when there is none.
    due_at        BIGINT,
    updated_at    BIGINT NOT NULL
, agent TEXT, public_id BLOB, question_sent BIGINT, client_key TEXT, hidden BIGINT NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO conversations VALUES(X'9abe8edfecc0452e98cf5e45423abc0e','user:[null,"bob \"b\""]','[]',NULL,NULL,'fail',2,2,0,NULL,NULL,NULL,1798914079447,'sales',NULL,NULL,'["turn","k"]',1);
INSERT INTO conversations VALUES(X'f4a950a09749440088d74136c66d210f','user:["acme","ann"]','[]',NULL,NULL,'nul Größe?',20,7,0,17,NULL,2098914079410,1798914079410,'support',NULL,19,NULL,0);
INSERT INTO conversations VALUES(X'f7baac47a59e4113b50d66cd70edb62a','visitor:3d49d9cf-342e-4261-9e46-010ea11fde61','[]',NULL,NULL,'refund 3',5,1,0,NULL,NULL,NULL,1798914079501,'support',X'327f74d631c94ebeb621d34ac70d644b',2,NULL,0);
CREATE TABLE first_messages (
    conversation BLOB PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    folded       TEXT NOT NULL
);
INSERT INTO first_messages VALUES(X'f4a950a09749440088d74136c66d210f','nul größe?');
INSERT INTO first_messages VALUES(X'9abe8edfecc0452e98cf5e45423abc0e','fail');
INSERT INTO first_messages VALUES(X'f7baac47a59e4113b50d66cd70edb62a','refund 3');
CREATE TABLE sessions (
    id                BLOB PRIMARY KEY,
    conversation      BLOB NOT NULL REFERENCES conversations ON DELETE CASCADE,
    agent_id          TEXT NOT NULL,
    user_participant  BLOB NOT NULL,
    agent_participant BLOB NOT NULL,
    supports          TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO sessions VALUES(X'af9e22bea4f443aea7c4179a165db9cd',X'f4a950a09749440088d74136c66d210f','support',X'a77fefa88d58466689f19550a820593a',X'0971d544357a41ca938733205c98116f','[]');
CREATE TABLE entries (
    conversation    BLOB NOT NULL REFERENCES conversations ON DELETE CASCADE,
    position        BIGINT NOT NULL,
    turn            BIGINT NOT NULL,
    at              BIGINT NOT NULL,
    -- 1 when history shows a message for this entry.
    listed          BIGINT NOT NULL,
    idempotency_key TEXT,
    body            TEXT NOT NULL, abridged TEXT,
    PRIMARY KEY (conversation, position)
);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',0,0,1798914079231,1,NULL,'{"user":{"request_id":"http","agent_id":"support","caller":{"kind":"user","id":"ann","org":"acme"},"text":"nul Größe?","files":[{"name":"sizes.csv","mime_type":"text/csv","size":17,"blob":"fdd39efd-cfae-40ea-adda-971dd2eaacef"}],"note":"[Attached, and in the workspace for tools to use by name]\n- \"sizes.csv\" (text/csv, 17 bytes)","info":"<message_info>\nSent: Saturday, 2027-01-02 18:21 +00:00 (UTC)\nUser, verified by the server: {\"id\":\"ann\",\"org\":\"acme\"}\nContext from the user''s client, which proves nothing: {\"page\": \"/sizes\"}\n</message_info>","context":"{\"page\": \"/sizes\"}"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',1,0,1798914079286,0,NULL,'{"reply":{"parts":[["text","Noted\u0000."]],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost_usd":0.02},"stop":"finished"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',2,0,1798914079287,1,NULL,'{"end":"completed"}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',3,3,1798914079303,0,NULL,'{"user":{"request_id":"http","agent_id":"support","caller":{"kind":"user","id":"ann","org":"acme"},"text":"a typo","info":"<message_info>\nSent: Saturday, 2027-01-02 18:21 +00:00 (UTC)\nUser, verified by the server: {\"id\":\"ann\",\"org\":\"acme\"}\n</message_info>"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',4,3,1798914079310,0,NULL,'{"reply":{"parts":[["text","Done."]],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost_usd":0.02},"stop":"finished"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',5,3,1798914079311,0,NULL,'{"end":"completed"}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',6,6,1798914079321,1,NULL,'{"user":{"request_id":"http","agent_id":"support","caller":{"kind":"user","id":"ann","org":"acme"},"text":"no typo","info":"<message_info>\nSent: Saturday, 2027-01-02 18:21 +00:00 (UTC)\nUser, verified by the server: {\"id\":\"ann\",\"org\":\"acme\"}\n</message_info>","replaces":{"turn":3}}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',7,6,1798914079331,0,NULL,'{"reply":{"parts":[["text","Done."]],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost_usd":0.02},"stop":"finished"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',8,6,1798914079332,1,NULL,'{"end":"completed"}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',9,9,1798914079340,1,NULL,'{"user":{"request_id":"http","agent_id":"support","caller":{"kind":"user","id":"ann","org":"acme"},"text":"refund 1","info":"<message_info>\nSent: Saturday, 2027-01-02 18:21 +00:00 (UTC)\nUser, verified by the server: {\"id\":\"ann\",\"org\":\"acme\"}\n</message_info>"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',10,9,1798914079347,0,NULL,'{"reply":{"parts":[],"calls":[{"id":"call_1","name":"refund","arguments":"{\"id\":1}"}],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost_usd":0.02},"stop":"finished"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',11,9,1798914079348,0,NULL,'{"paused":{"call":0,"question":"approval","expires_at":2098914079347}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',12,9,1798914079363,0,NULL,'{"answered":{"call":0,"decision":"approved","by":{"kind":"user","id":"ann","org":"acme"}}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',13,9,1798914079371,0,NULL,'{"started":{"calls":[0]}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',14,9,1798914079380,0,NULL,'{"result":{"call":0,"content":"refunded","is_error":false}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',15,9,1798914079391,0,NULL,'{"reply":{"parts":[["text","Done."]],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost_usd":0.02},"stop":"finished"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',16,9,1798914079392,1,NULL,'{"end":"completed"}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',17,17,1798914079404,1,NULL,'{"user":{"request_id":"http","agent_id":"support","caller":{"kind":"user","id":"ann","org":"acme"},"text":"refund 2","info":"<message_info>\nSent: Saturday, 2027-01-02 18:21 +00:00 (UTC)\nUser, verified by the server: {\"id\":\"ann\",\"org\":\"acme\"}\n</message_info>"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',18,17,1798914079409,0,NULL,'{"reply":{"parts":[],"calls":[{"id":"call_2","name":"refund","arguments":"{\"id\":2}"}],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost_usd":0.02},"stop":"finished"}}',NULL);
INSERT INTO entries VALUES(X'f4a950a09749440088d74136c66d210f',19,17,1798914079410,0,NULL,'{"paused":{"call":0,"question":"approval","expires_at":2098914079410}}',NULL);
INSERT INTO entries VALUES(X'9abe8edfecc0452e98cf5e45423abc0e',0,0,1798914079433,1,'k','{"user":{"request_id":"http","agent_id":"sales","caller":{"kind":"user","id":"bob \"b\""},"text":"fail","idempotency_key":"k","info":"<message_info>\nSent: Saturday, 2027-01-02 18:21 +00:00 (UTC)\nUser, verified by the server: {\"id\":\"bob \\\"b\\\"\"}\n</message_info>"}}',NULL);
INSERT INTO entries VALUES(X'9abe8edfecc0452e98cf5e45423abc0e',1,0,1798914079447,1,NULL,'{"end":{"failed":{"message":"The assistant is not available right now. Try again later.","cause":"The model server does not know this model or address (HTTP 404): \"no such model\". Check --model, --provider and --model-url, which usually ends in /v1."}}}',NULL);
INSERT INTO entries VALUES(X'f7baac47a59e4113b50d66cd70edb62a',0,0,1798914079465,1,NULL,'{"user":{"request_id":"http","agent_id":"support","caller":{"kind":"visitor","id":"3d49d9cf-342e-4261-9e46-010ea11fde61","address":"127.0.0.1"},"text":"refund 3","info":"<message_info>\nSent: Saturday, 2027-01-02 18:21 +00:00 (UTC)\nUser: a visitor who has not signed in\n</message_info>"}}',NULL);
INSERT INTO entries VALUES(X'f7baac47a59e4113b50d66cd70edb62a',1,0,1798914079489,0,NULL,'{"reply":{"parts":[],"calls":[{"id":"call_3","name":"refund","arguments":"{\"id\":3}"}],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost_usd":0.02},"stop":"finished"}}',NULL);
INSERT INTO entries VALUES(X'f7baac47a59e4113b50d66cd70edb62a',2,0,1798914079490,0,NULL,'{"paused":{"call":0,"question":"approval","expires_at":2098914079489}}',NULL);
INSERT INTO entries VALUES(X'f7baac47a59e4113b50d66cd70edb62a',3,0,1798914079500,0,NULL,'{"answered":{"call":0,"decision":"declined","by":null}}',NULL);
INSERT INTO entries VALUES(X'f7baac47a59e4113b50d66cd70edb62a',4,0,1798914079501,0,NULL,'{"end":"cancelled"}',NULL);
CREATE TABLE files (
    conversation BLOB NOT NULL REFERENCES conversations ON DELETE CASCADE,
    blob         BLOB NOT NULL,
    name         TEXT NOT NULL,
    -- The name in lower case. NULL once the file is replaced: old links still work.
    listed_as    TEXT,
    mime_type    TEXT NOT NULL,
    size         BIGINT NOT NULL,
    by_tool      BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    PRIMARY KEY (conversation, blob),
    UNIQUE (conversation, listed_as)
);
INSERT INTO files VALUES(X'f4a950a09749440088d74136c66d210f',X'fdd39efdcfae40eaadda971dd2eaacef','sizes.csv','sizes.csv','text/csv',17,0,1798914079228);
CREATE TABLE deletions (conversation BLOB PRIMARY KEY);
CREATE TABLE leases (runner BLOB PRIMARY KEY, expires_at BIGINT NOT NULL);
CREATE TABLE secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO secrets VALUES('visitors','c177baf134294f0ea472ca5b80b8e543594fc3602fb54ead86b2deef90d2be97');
INSERT INTO secrets VALUES('links','6e5b3e200a0f4f8a966da60ed185f0dc0ab272f499d0412097c30450885b7411');
CREATE TABLE spending (
    day     BIGINT NOT NULL,
    account TEXT NOT NULL,
    amount  BIGINT NOT NULL,
    PRIMARY KEY (day, account)
);
INSERT INTO spending VALUES(20820,'user-upload-per-day:user:["acme","ann"]',2015);
INSERT INTO spending VALUES(20820,'user-tokens-per-day:127.0.0.1',15);
INSERT INTO spending VALUES(20820,'all-visitors-tokens-per-day',15);
INSERT INTO spending VALUES(20820,'user-upload-per-day:user:[null,"bob \"b\""]',701);
INSERT INTO spending VALUES(20820,'user-upload-per-day:127.0.0.1',744);
CREATE TABLE feedback (
    conversation BLOB NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn         BIGINT NOT NULL,
    is_up        BIGINT NOT NULL,
    comment      TEXT,
    at           BIGINT NOT NULL,
    PRIMARY KEY (conversation, turn)
);
INSERT INTO feedback VALUES(X'f4a950a09749440088d74136c66d210f',0,0,'Too short',1798914079293);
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
INSERT INTO knowledge_documents VALUES('acme','returns.md','whaVz3BUDkoV3U5UOtyV2FrKKsAc1JJRfmQ4TaWSw2c=',29,1798914079506,'Returns are free for 30 days.');
CREATE TABLE knowledge_versions (org TEXT PRIMARY KEY, version BLOB NOT NULL);
INSERT INTO knowledge_versions VALUES('acme',X'd1395fe879774b2fbfae5835da4aad1c');
CREATE INDEX conversations_by_owner ON conversations (owner, updated_at, id);
CREATE INDEX conversations_due ON conversations (runner, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX sessions_by_conversation ON sessions (conversation);
CREATE UNIQUE INDEX entries_by_key ON entries (conversation, idempotency_key)
    WHERE idempotency_key IS NOT NULL;
CREATE UNIQUE INDEX conversations_by_public_id ON conversations (public_id)
    WHERE public_id IS NOT NULL;
CREATE UNIQUE INDEX conversations_by_client_key ON conversations (owner, client_key)
    WHERE client_key IS NOT NULL;
COMMIT;
PRAGMA user_version = 2;
