-- Other rows name an application by `id`, which outlasts a change of `name`. A single
-- `[application]` has the empty name.
CREATE TABLE applications (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    address TEXT NOT NULL
);
INSERT INTO applications SELECT '', '', application FROM store;
ALTER TABLE store DROP COLUMN application;

-- A person's account in one application. The row outlasts a disconnection, after which its
-- `credential` opens to null.
CREATE TABLE connections (
    person TEXT NOT NULL REFERENCES people (id),
    application TEXT NOT NULL,
    -- Their id there. Null if the application cannot say who a person is.
    account TEXT,
    credential BYTEA NOT NULL,
    -- A credential that OAuth gave: when it ends, and when and with what it is renewed.
    credential_until BIGINT,
    renew_at BIGINT,
    refresh_token BYTEA,
    -- The lease of whoever is renewing it.
    renewal TEXT,
    renewal_until BIGINT,
    PRIMARY KEY (person, application),
    UNIQUE (application, account)
);
INSERT INTO connections
    SELECT id, '', id, credential, credential_until, renew_at, refresh_token, renewal, renewal_until
    FROM people;
ALTER TABLE people DROP COLUMN credential;
ALTER TABLE people DROP COLUMN credential_until;
ALTER TABLE people DROP COLUMN renew_at;
ALTER TABLE people DROP COLUMN refresh_token;
ALTER TABLE people DROP COLUMN renewal;
ALTER TABLE people DROP COLUMN renewal_until;
UPDATE store SET needs_vacuum = 1;

CREATE TABLE former_switches AS SELECT * FROM switches;
DROP TABLE switches;
CREATE TABLE switches (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    tenant TEXT NOT NULL,
    is_on BIGINT NOT NULL,
    application TEXT NOT NULL,
    PRIMARY KEY (kind, name, tenant, application)
);
INSERT INTO switches SELECT kind, name, tenant, is_on, '' FROM former_switches;
DROP TABLE former_switches;

CREATE TABLE former_switch_copies AS SELECT * FROM switch_copies;
DROP TABLE switch_copies;
CREATE TABLE switch_copies (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    tenant TEXT NOT NULL,
    is_on BIGINT NOT NULL,
    application TEXT NOT NULL,
    PRIMARY KEY (kind, name, tenant, application)
);
INSERT INTO switch_copies SELECT kind, name, tenant, is_on, '' FROM former_switch_copies;
DROP TABLE former_switch_copies;

ALTER TABLE approval_queues ADD COLUMN application TEXT NOT NULL DEFAULT '';
