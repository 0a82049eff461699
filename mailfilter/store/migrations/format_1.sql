-- The tables of release 0.1.0, into which its backups are read. Frozen.
CREATE TABLE health (
    account TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL, last_scan DOUBLE PRECISION, problem TEXT NOT NULL
);
CREATE TABLE history (
    id {serial_key}, in_mailbox INTEGER NOT NULL, words TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL, account TEXT NOT NULL, model TEXT NOT NULL, key TEXT NOT NULL,
    action TEXT NOT NULL, reason TEXT NOT NULL, sender TEXT NOT NULL, subject TEXT NOT NULL, verdict TEXT,
    score DOUBLE PRECISION, folder TEXT, extract {blob}
);
CREATE TABLE imap_accounts (
    account TEXT PRIMARY KEY, login TEXT NOT NULL, digest_at DOUBLE PRECISION NOT NULL,
    pruned_at DOUBLE PRECISION NOT NULL
);
CREATE TABLE imap_folders (
    account TEXT NOT NULL, name TEXT NOT NULL, validity BIGINT NOT NULL, last_uid BIGINT NOT NULL,
    unlisted BIGINT NOT NULL, renumbered_to BIGINT NOT NULL, studied INTEGER NOT NULL, is_target INTEGER NOT NULL,
    first_name TEXT NOT NULL,
    PRIMARY KEY (account, name)
);
CREATE TABLE imap_intents (
    account TEXT NOT NULL, source TEXT NOT NULL, uid BIGINT NOT NULL, key TEXT NOT NULL, target TEXT NOT NULL,
    above_uid BIGINT NOT NULL, tag TEXT NOT NULL, untag TEXT NOT NULL, entry {blob},
    PRIMARY KEY (account, source, uid)
);
CREATE TABLE imap_messages (
    account TEXT NOT NULL, key TEXT NOT NULL, stamp TEXT NOT NULL, folder TEXT NOT NULL, hand TEXT NOT NULL,
    met_at DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION, deliveries TEXT NOT NULL,
    PRIMARY KEY (account, key)
);
CREATE TABLE imap_places (
    account TEXT NOT NULL, folder TEXT NOT NULL, uid BIGINT NOT NULL, key TEXT NOT NULL, awaits TEXT,
    since DOUBLE PRECISION,
    PRIMARY KEY (account, folder, uid)
);
CREATE TABLE imap_requests (
    account TEXT NOT NULL, key TEXT NOT NULL, target TEXT NOT NULL, stamp TEXT NOT NULL, entry {blob},
    PRIMARY KEY (account, key)
);
CREATE TABLE lessons (
    model TEXT NOT NULL, number BIGINT NOT NULL, taken_back BIGINT, key TEXT NOT NULL, label TEXT NOT NULL,
    origin TEXT NOT NULL, folder TEXT, taught_at DOUBLE PRECISION NOT NULL, words TEXT NOT NULL, earlier TEXT,
    extract {blob} NOT NULL, PRIMARY KEY (model, number)
);
CREATE TABLE maildir_files (maildir TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (maildir, name));
CREATE TABLE models (name TEXT PRIMARY KEY, head BIGINT NOT NULL, horizon BIGINT NOT NULL);
CREATE TABLE snapshots (
    model TEXT PRIMARY KEY, revision INTEGER NOT NULL, position BIGINT NOT NULL, state {blob} NOT NULL
);
CREATE TABLE tallies (
    day TEXT NOT NULL, account TEXT NOT NULL, action TEXT NOT NULL, count BIGINT NOT NULL,
    PRIMARY KEY (day, account, action)
);
CREATE TABLE web_tokens (digest TEXT PRIMARY KEY, account TEXT NOT NULL);
CREATE UNIQUE INDEX lessons_by_key ON lessons (model, key) WHERE taken_back IS NULL;
CREATE INDEX lessons_by_label ON lessons (model, label, number, taught_at) WHERE taken_back IS NULL;
CREATE INDEX lessons_taken_back ON lessons (model, taken_back) WHERE taken_back IS NOT NULL;
CREATE INDEX history_by_time ON history (at, id, account, model, action, words);
CREATE INDEX history_by_message ON history (key, account, id) WHERE in_mailbox = 1;
CREATE INDEX history_by_doubt ON history (score, at, account) WHERE in_mailbox = 1 AND action IN ('junked', 'tagged');
CREATE INDEX imap_messages_by_stamp ON imap_messages (account, stamp);
CREATE INDEX imap_messages_due ON imap_messages (account, due) WHERE due IS NOT NULL;
CREATE INDEX imap_places_by_key ON imap_places (account, key, folder, uid);
CREATE INDEX imap_places_awaiting ON imap_places (account, awaits, uid, folder, key, since) WHERE awaits IS NOT NULL;
