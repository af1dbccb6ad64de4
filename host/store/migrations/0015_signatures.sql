-- The signed version with the highest serial that was loaded in each place.
CREATE TABLE signatures (
    place TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    serial BIGINT NOT NULL,
    content TEXT NOT NULL
);
