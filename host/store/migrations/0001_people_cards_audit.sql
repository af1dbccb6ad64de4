-- One text serves SQLite and PostgreSQL: times are BIGINT milliseconds, and the gateway assigns
-- every id. Columns of type BYTEA are encrypted, except for the content of artifacts.

-- Exactly one row. Every write transaction updates it first, which is what makes writers take turns.
CREATE TABLE store (
    id BIGINT PRIMARY KEY,
    application TEXT NOT NULL,
    key_check TEXT NOT NULL,
    credentials_version BIGINT NOT NULL,
    audit_seq BIGINT NOT NULL,
    audit_hash TEXT NOT NULL
);

CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    credential BYTEA NOT NULL,
    added_at BIGINT NOT NULL
);

CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    person TEXT NOT NULL REFERENCES people (id),
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    profile TEXT NOT NULL,
    issued_at BIGINT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX tokens_by_person ON tokens (person);

CREATE TABLE cards (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    status TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    proposal BYTEA NOT NULL,
    refusal BYTEA,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    decided_at BIGINT,
    -- When the card lapses by itself: its expiry while pending, the end of its lease while running.
    due_at BIGINT
);
CREATE UNIQUE INDEX cards_pending ON cards (person, fingerprint) WHERE status = 'awaiting_confirmation';
CREATE INDEX cards_due ON cards (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX cards_by_person ON cards (person, created_at);

-- A row with no receipt is an intent: its request may have left.
CREATE TABLE card_records (
    card TEXT NOT NULL REFERENCES cards (id),
    place BIGINT NOT NULL,
    receipt BYTEA,
    receipt_at BIGINT,
    PRIMARY KEY (card, place)
);

CREATE TABLE verifications (
    card TEXT NOT NULL REFERENCES cards (id),
    place BIGINT NOT NULL,
    audit_seq BIGINT NOT NULL,
    verification TEXT NOT NULL,
    observer TEXT NOT NULL,
    observed_at BIGINT NOT NULL,
    PRIMARY KEY (card, place, audit_seq)
);

CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    entry TEXT NOT NULL,
    hash TEXT NOT NULL
);

-- What an entry's verdicts were computed from. Deleting a row leaves the chain whole.
CREATE TABLE audit_evidence (
    seq BIGINT PRIMARY KEY,
    evidence BYTEA NOT NULL
);

-- Components, settings and catalogs that the audit log names, by digest.
CREATE TABLE artifacts (
    digest TEXT PRIMARY KEY,
    content BYTEA NOT NULL
);
