-- What the person left out when they confirmed.
ALTER TABLE cards ADD COLUMN left_out BYTEA;

-- Each thing that a person is told about, from when it begins to wait until they know how it ended.
CREATE TABLE outbox (
    -- A card's or a question's id.
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    person TEXT NOT NULL,
    -- `new` and `ended` are still to be told. `announced` and `decided` are not.
    state TEXT NOT NULL,
    -- A JSON list of names.
    processes TEXT NOT NULL,
    records BIGINT NOT NULL,
    -- Its final status.
    ending TEXT,
    changed_at BIGINT NOT NULL,
    -- Only a question has this, since nothing else notes its expiry.
    expires_at BIGINT,
    PRIMARY KEY (subject, kind, person)
);
CREATE INDEX outbox_by_person ON outbox (person, kind, changed_at);
CREATE INDEX outbox_by_state ON outbox (state, expires_at);

-- For each person and kind, the one notice that is being delivered, if any.
CREATE TABLE notices (
    person TEXT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT,
    content TEXT,
    attempts BIGINT NOT NULL,
    -- The time of the next attempt, or the end of the lease on this one.
    due_at BIGINT,
    -- Why the last attempt failed.
    error TEXT,
    -- When the notices so far will no longer count against the person's rate.
    paid_until BIGINT NOT NULL,
    -- How many notices were given up since one was delivered.
    dropped BIGINT NOT NULL,
    PRIMARY KEY (person, kind)
);
CREATE INDEX notices_due ON notices (due_at) WHERE id IS NOT NULL;
