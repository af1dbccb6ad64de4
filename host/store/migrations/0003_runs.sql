-- A run has the id of its first card, and a row from when that card's step was answered.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    version BIGINT NOT NULL,
    -- The card that has claimed the run and not yet said where it left it.
    stepping TEXT,
    course BYTEA NOT NULL
);

ALTER TABLE cards ADD COLUMN run TEXT;
CREATE INDEX cards_by_run ON cards (run);
