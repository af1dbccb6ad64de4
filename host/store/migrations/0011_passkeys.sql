-- `id` is a digest of the credential's id. `passkey` holds the public key and its name.
CREATE TABLE passkeys (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    passkey BYTEA NOT NULL,
    counter BIGINT NOT NULL,
    added_at BIGINT NOT NULL,
    used_at BIGINT
);
CREATE INDEX passkeys_by_person ON passkeys (person);

-- The people who confirm only with a passkey. A row outlives their keys and their removal, so that
-- losing a key does not let a token confirm again.
CREATE TABLE passkey_people (
    person TEXT PRIMARY KEY
);

-- The operator's one-time codes, as keyed hashes.
CREATE TABLE passkey_codes (
    person TEXT PRIMARY KEY,
    hash TEXT NOT NULL,
    forget_at BIGINT NOT NULL
);

-- A challenge is stored only once it has been answered, so asking for one takes no room.
CREATE TABLE used_challenges (
    nonce TEXT PRIMARY KEY,
    forget_at BIGINT NOT NULL
);
