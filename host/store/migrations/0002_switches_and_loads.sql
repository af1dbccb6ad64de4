ALTER TABLE store ADD COLUMN switches_version BIGINT NOT NULL DEFAULT 0;

-- An empty tenant stands for everyone.
CREATE TABLE switches (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    tenant TEXT NOT NULL,
    is_on BIGINT NOT NULL,
    PRIMARY KEY (kind, name, tenant)
);

-- The audit entries at which a gateway loaded policies, or failed to and kept the ones it had.
CREATE TABLE policy_loads (
    audit_seq BIGINT PRIMARY KEY,
    problem TEXT
);
