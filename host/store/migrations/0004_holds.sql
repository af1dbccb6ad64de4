-- The records that a running card has to itself. A row counts only while its card's lease does.
CREATE TABLE holds (
    record TEXT PRIMARY KEY,
    card TEXT NOT NULL
);
