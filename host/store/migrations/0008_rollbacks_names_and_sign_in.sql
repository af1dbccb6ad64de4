-- How often the store was found to be rolled back, or copied.
ALTER TABLE store ADD COLUMN rollbacks BIGINT NOT NULL DEFAULT 0;
-- The id that the database gave this table. PostgreSQL gives it another when it restores a dump.
-- Null until a mark has been written outside the database.
ALTER TABLE store ADD COLUMN table_id BIGINT;
-- The last entry that was synced for the mark's sake. SQLite syncs only a commit that changes a row.
ALTER TABLE store ADD COLUMN synced_seq BIGINT NOT NULL DEFAULT 0;

-- The sign-in provider, and the claim that holds a person's id. Null until one is configured.
ALTER TABLE store ADD COLUMN issuer TEXT;
ALTER TABLE store ADD COLUMN person_claim TEXT;

-- Whether a SQLite file may hold copies of deleted rows in unused parts of its pages.
ALTER TABLE store ADD COLUMN needs_vacuum BIGINT NOT NULL DEFAULT 0;
UPDATE store SET needs_vacuum = 1;

-- What a person was called from an audit entry on. Names stay out of the chain, so that they can
-- be erased.
CREATE TABLE names (
    person TEXT NOT NULL,
    since_seq BIGINT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (person, since_seq)
);
INSERT INTO names SELECT id, 0, name FROM people;
