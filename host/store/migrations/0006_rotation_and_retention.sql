-- The key for fingerprints, which outlasts the store's. Null while it derives from the store's.
ALTER TABLE store ADD COLUMN fingerprint_key BYTEA;

-- The last audit entry that was pruned. The log goes on from its hash.
ALTER TABLE store ADD COLUMN pruned_seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE store ADD COLUMN pruned_hash TEXT;

-- The load's audit entry, once the log no longer has it.
ALTER TABLE policy_loads ADD COLUMN pruned_entry TEXT;
