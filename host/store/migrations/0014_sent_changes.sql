-- Each request that may have changed a record, so that a later card can tell of a like change.
CREATE TABLE sent_changes (
    card TEXT NOT NULL,
    place BIGINT NOT NULL,
    -- A keyed digest of the tenant, the process and the record.
    target TEXT NOT NULL,
    person TEXT NOT NULL,
    sent_at BIGINT NOT NULL,
    is_accepted BIGINT NOT NULL,
    PRIMARY KEY (card, place)
);
CREATE INDEX sent_changes_by_target ON sent_changes (target, sent_at);
