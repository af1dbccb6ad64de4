-- The person's confirmation of a card that needs approval, and its approvers' answers.
ALTER TABLE cards ADD COLUMN approval BYTEA;

-- Where approvers find a card. A queue is a keyed hash of a tenant and a role, or of a person.
-- A row counts only while its card awaits approval.
CREATE TABLE approval_queues (
    queue TEXT NOT NULL,
    card TEXT NOT NULL,
    PRIMARY KEY (queue, card)
);
CREATE INDEX approval_queues_by_card ON approval_queues (card);

-- A card that awaits approval is pending too.
DROP INDEX cards_pending;
CREATE UNIQUE INDEX cards_pending ON cards (person, fingerprint)
    WHERE status IN ('awaiting_confirmation', 'awaiting_approval');
DROP INDEX cards_pending_by_person;
CREATE INDEX cards_pending_by_person ON cards (person, created_at, id, status, expires_at)
    WHERE status IN ('awaiting_confirmation', 'awaiting_approval');
