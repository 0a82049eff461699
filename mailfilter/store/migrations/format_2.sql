-- From release 0.1.0 to 0.2.0. Frozen.
ALTER TABLE lessons ADD COLUMN teacher TEXT NOT NULL DEFAULT '';
ALTER TABLE history ADD COLUMN queue_id TEXT NOT NULL DEFAULT '';
ALTER TABLE history ADD COLUMN message_id TEXT NOT NULL DEFAULT '';
ALTER TABLE history ADD COLUMN recipients TEXT NOT NULL DEFAULT '';
ALTER TABLE history ADD COLUMN client TEXT NOT NULL DEFAULT '';
ALTER TABLE history ADD COLUMN clues TEXT NOT NULL DEFAULT '';
CREATE INDEX history_unsure_by_time ON history (at, id, account, words) WHERE verdict = 'unsure';
ALTER TABLE imap_accounts ADD COLUMN authserv_ids TEXT NOT NULL DEFAULT '';
ALTER TABLE imap_accounts ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE imap_accounts ADD COLUMN model TEXT NOT NULL DEFAULT '';
ALTER TABLE imap_accounts ADD COLUMN recognised_at DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE imap_folders ADD COLUMN missed_to BIGINT NOT NULL DEFAULT 0;
ALTER TABLE imap_intents ADD COLUMN asked_at DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE imap_requests ADD COLUMN asked_at DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE imap_requests ADD COLUMN state TEXT NOT NULL DEFAULT 'waiting';
ALTER TABLE imap_requests ADD COLUMN cause TEXT NOT NULL DEFAULT '';
ALTER TABLE imap_requests ADD COLUMN home TEXT NOT NULL DEFAULT '';
CREATE INDEX imap_requests_by_state ON imap_requests (state, account);
CREATE TABLE imap_hold_offs (account TEXT PRIMARY KEY, test TEXT NOT NULL);
ALTER TABLE maildir_files ADD COLUMN key TEXT NOT NULL DEFAULT '';
DROP INDEX history_by_doubt;
CREATE INDEX history_junked ON history (score, id, account, key, at, words)
    WHERE in_mailbox = 1 AND action IN ('junked', 'tagged');
CREATE INDEX history_unsure ON history (id DESC, account, key, at, words)
    WHERE in_mailbox = 1 AND verdict = 'unsure' AND action IN ('kept', 'set-aside');
CREATE INDEX history_possibly_good ON history (score, id, account, key, at, words)
    WHERE in_mailbox = 1 AND action = 'possibly-good';
CREATE INDEX history_trial ON history (id DESC, account, key, at, words)
    WHERE in_mailbox = 1 AND action = 'trial' AND (verdict = 'spam' OR folder IS NOT NULL);
CREATE TABLE held_lessons (
    model TEXT NOT NULL, key TEXT NOT NULL, label TEXT NOT NULL, origin TEXT NOT NULL, folder TEXT,
    taught_at DOUBLE PRECISION NOT NULL, teacher TEXT NOT NULL, words TEXT NOT NULL, extract {blob} NOT NULL,
    PRIMARY KEY (model, key)
);
CREATE TABLE listed_senders (
    owner TEXT NOT NULL, pattern TEXT NOT NULL, list TEXT NOT NULL, stamp BIGINT NOT NULL,
    PRIMARY KEY (owner, pattern)
);
CREATE TABLE roster (model TEXT NOT NULL, address TEXT NOT NULL, turn BIGINT NOT NULL, PRIMARY KEY (model, address));
CREATE INDEX roster_by_turn ON roster (model, turn);
CREATE TABLE votes (
    model TEXT NOT NULL, layer TEXT NOT NULL, key TEXT NOT NULL, label TEXT NOT NULL, origin TEXT NOT NULL,
    cast_at DOUBLE PRECISION NOT NULL, source TEXT NOT NULL, stance TEXT NOT NULL, run TEXT NOT NULL,
    sketch {blob} NOT NULL, voice TEXT NOT NULL, outcome TEXT, keepers INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (layer, key)
);
CREATE INDEX votes_by_key ON votes (key);
CREATE INDEX votes_by_source ON votes (source, label);
CREATE INDEX votes_by_run ON votes (run) WHERE run != '';
CREATE INDEX votes_unexpected ON votes (model, cast_at) WHERE run != '' AND stance != 'expected';
CREATE TABLE clock (believed DOUBLE PRECISION NOT NULL, doubted DOUBLE PRECISION);
INSERT INTO clock SELECT coalesce(max(taught_at), {now}), NULL FROM lessons;
