-- The tables and indexes that the migrations leave, which say what each is for. A scenario's store
-- is made from this file, and a test keeps it equal to them.

CREATE TABLE store (
    id BIGINT PRIMARY KEY,
    key_check TEXT NOT NULL,
    credentials_version BIGINT NOT NULL,
    audit_seq BIGINT NOT NULL,
    audit_hash TEXT NOT NULL,
    switches_version BIGINT NOT NULL DEFAULT 0,
    fingerprint_key BYTEA,
    pruned_seq BIGINT NOT NULL DEFAULT 0,
    pruned_hash TEXT,
    rollbacks BIGINT NOT NULL DEFAULT 0,
    table_id BIGINT,
    synced_seq BIGINT NOT NULL DEFAULT 0,
    issuer TEXT,
    person_claim TEXT,
    needs_vacuum BIGINT NOT NULL DEFAULT 0,
    prune_due_at BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    added_at BIGINT NOT NULL,
    claims BYTEA,
    signed_in_at BIGINT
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
    due_at BIGINT,
    run TEXT,
    decided_by TEXT,
    claim TEXT,
    waits_for TEXT,
    is_stopped BIGINT NOT NULL DEFAULT 0,
    approval BYTEA,
    left_out BYTEA
);
CREATE INDEX cards_due ON cards (due_at)
    WHERE due_at IS NOT NULL;
CREATE INDEX cards_by_run ON cards (run);
CREATE INDEX cards_by_person ON cards (person, created_at, id, status, expires_at);
CREATE UNIQUE INDEX cards_pending ON cards (person, fingerprint)
    WHERE status IN ('awaiting_confirmation', 'awaiting_approval');
CREATE INDEX cards_pending_by_person ON cards (person, created_at, id, status, expires_at)
    WHERE status IN ('awaiting_confirmation', 'awaiting_approval');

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
    source TEXT,
    PRIMARY KEY (card, place, audit_seq)
);

CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    entry TEXT NOT NULL,
    hash TEXT NOT NULL
);

CREATE TABLE audit_evidence (
    seq BIGINT PRIMARY KEY,
    evidence BYTEA NOT NULL
);

CREATE TABLE artifacts (
    digest TEXT PRIMARY KEY,
    content BYTEA NOT NULL
);

CREATE TABLE policy_loads (
    audit_seq BIGINT PRIMARY KEY,
    problem TEXT,
    pruned_entry TEXT
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    version BIGINT NOT NULL,
    stepping TEXT,
    course BYTEA NOT NULL
);

CREATE TABLE holds (
    record TEXT PRIMARY KEY,
    card TEXT NOT NULL
);

CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    fingerprint TEXT NOT NULL UNIQUE,
    request TEXT NOT NULL,
    asked BYTEA NOT NULL,
    reply BYTEA,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    dismissals BIGINT NOT NULL,
    forget_at BIGINT NOT NULL
);
CREATE INDEX questions_by_person ON questions (person, created_at);
CREATE INDEX questions_to_forget ON questions (forget_at);

CREATE TABLE plans (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    revision BIGINT NOT NULL,
    plan BYTEA NOT NULL,
    changed_at BIGINT NOT NULL
);
CREATE INDEX plans_by_person ON plans (person, changed_at);

CREATE TABLE repeats (
    fingerprint TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    request TEXT NOT NULL,
    outcome BYTEA,
    forget_at BIGINT NOT NULL
);
CREATE INDEX repeats_to_forget ON repeats (forget_at);

CREATE TABLE batches (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    credential TEXT NOT NULL,
    calls BYTEA NOT NULL,
    forget_at BIGINT NOT NULL
);
CREATE INDEX batches_to_forget ON batches (forget_at);

CREATE TABLE spending (
    budget TEXT NOT NULL,
    person TEXT NOT NULL,
    profile TEXT NOT NULL,
    since BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    PRIMARY KEY (person, budget, profile)
);

CREATE TABLE reservations (
    id TEXT NOT NULL,
    budget TEXT NOT NULL,
    person TEXT NOT NULL,
    profile TEXT NOT NULL,
    since BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    settled BIGINT,
    forget_at BIGINT NOT NULL,
    PRIMARY KEY (id, budget)
);
CREATE INDEX reservations_to_forget ON reservations (forget_at);

CREATE TABLE cutoffs (
    person TEXT PRIMARY KEY,
    cut_at BIGINT NOT NULL,
    is_removed BIGINT NOT NULL
);

CREATE TABLE names (
    person TEXT NOT NULL,
    since_seq BIGINT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (person, since_seq)
);

CREATE TABLE card_summaries (
    card TEXT PRIMARY KEY,
    summary BYTEA NOT NULL
);

CREATE TABLE credential_changes (
    person TEXT PRIMARY KEY,
    version BIGINT NOT NULL
);
CREATE INDEX credential_changes_by_version ON credential_changes (version);

CREATE TABLE passkeys (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    passkey BYTEA NOT NULL,
    counter BIGINT NOT NULL,
    added_at BIGINT NOT NULL,
    used_at BIGINT
);
CREATE INDEX passkeys_by_person ON passkeys (person);

CREATE TABLE passkey_people (
    person TEXT PRIMARY KEY
);

CREATE TABLE passkey_codes (
    person TEXT PRIMARY KEY,
    hash TEXT NOT NULL,
    forget_at BIGINT NOT NULL
);

CREATE TABLE used_challenges (
    nonce TEXT PRIMARY KEY,
    forget_at BIGINT NOT NULL
);

CREATE TABLE approval_queues (
    queue TEXT NOT NULL,
    card TEXT NOT NULL,
    application TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (queue, card)
);
CREATE INDEX approval_queues_by_card ON approval_queues (card);

CREATE TABLE outbox (
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    person TEXT NOT NULL,
    state TEXT NOT NULL,
    processes TEXT NOT NULL,
    records BIGINT NOT NULL,
    ending TEXT,
    changed_at BIGINT NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (subject, kind, person)
);
CREATE INDEX outbox_by_person ON outbox (person, kind, changed_at);
CREATE INDEX outbox_by_state ON outbox (state, expires_at);

CREATE TABLE notices (
    person TEXT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT,
    content TEXT,
    attempts BIGINT NOT NULL,
    due_at BIGINT,
    error TEXT,
    paid_until BIGINT NOT NULL,
    dropped BIGINT NOT NULL,
    PRIMARY KEY (person, kind)
);
CREATE INDEX notices_due ON notices (due_at)
    WHERE id IS NOT NULL;

CREATE TABLE sent_changes (
    card TEXT NOT NULL,
    place BIGINT NOT NULL,
    target TEXT NOT NULL,
    person TEXT NOT NULL,
    sent_at BIGINT NOT NULL,
    is_accepted BIGINT NOT NULL,
    PRIMARY KEY (card, place)
);
CREATE INDEX sent_changes_by_target ON sent_changes (target, sent_at);

CREATE TABLE signatures (
    place TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    serial BIGINT NOT NULL,
    content TEXT NOT NULL
);

CREATE TABLE applications (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    address TEXT NOT NULL
);

CREATE TABLE connections (
    person TEXT NOT NULL REFERENCES people (id),
    application TEXT NOT NULL,
    account TEXT,
    credential BYTEA NOT NULL,
    credential_until BIGINT,
    renew_at BIGINT,
    refresh_token BYTEA,
    renewal TEXT,
    renewal_until BIGINT,
    PRIMARY KEY (person, application),
    UNIQUE (application, account)
);

CREATE TABLE switches (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    tenant TEXT NOT NULL,
    is_on BIGINT NOT NULL,
    application TEXT NOT NULL,
    PRIMARY KEY (kind, name, tenant, application)
);

CREATE TABLE switch_copies (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    tenant TEXT NOT NULL,
    is_on BIGINT NOT NULL,
    application TEXT NOT NULL,
    PRIMARY KEY (kind, name, tenant, application)
);
