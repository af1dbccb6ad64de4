-- The id of the token with which the person answered.
ALTER TABLE cards ADD COLUMN decided_by TEXT;
-- The name of the independent observer that made the read.
ALTER TABLE verifications ADD COLUMN source TEXT;

CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    -- What makes a call a repeat of this one, and what that call asked.
    fingerprint TEXT NOT NULL UNIQUE,
    request TEXT NOT NULL,
    asked BYTEA NOT NULL,
    reply BYTEA,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- How often a client's form was closed without an answer.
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

-- A row with no outcome is a call that began: it may have taken effect.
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

-- What one person has spent of one budget since its window began. An empty profile stands for all.
CREATE TABLE spending (
    budget TEXT NOT NULL,
    person TEXT NOT NULL,
    profile TEXT NOT NULL,
    since BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    PRIMARY KEY (person, budget, profile)
);

-- Spending that may yet be corrected. Its id is a card's, or the one that a host settles by.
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
