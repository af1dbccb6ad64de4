-- A person who has signed in and not connected has a `credential` that opens to null.

-- The facts that the provider gave at their latest sign-in.
ALTER TABLE people ADD COLUMN claims BYTEA;
ALTER TABLE people ADD COLUMN signed_in_at BIGINT;

-- A credential that OAuth gave: when it ends, and when and with what it is renewed.
ALTER TABLE people ADD COLUMN credential_until BIGINT;
ALTER TABLE people ADD COLUMN renew_at BIGINT;
ALTER TABLE people ADD COLUMN refresh_token BYTEA;
-- The lease of whoever is renewing it.
ALTER TABLE people ADD COLUMN renewal TEXT;
ALTER TABLE people ADD COLUMN renewal_until BIGINT;

-- A JWT cannot be deleted. None that was issued up to `cut_at` is taken, and none at all while the
-- person is removed.
CREATE TABLE cutoffs (
    person TEXT PRIMARY KEY,
    cut_at BIGINT NOT NULL,
    is_removed BIGINT NOT NULL
);
