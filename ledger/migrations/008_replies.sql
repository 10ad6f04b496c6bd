-- +goose Up

-- Replies that an intent's result does not hold, while they wait for its caller.
CREATE TABLE replies (
    intent_id text        PRIMARY KEY,
    expires   timestamptz NOT NULL,
    -- The row goes as soon as the caller has had it.
    once      boolean     NOT NULL,
    had       boolean     NOT NULL DEFAULT false,
    body      bytea       NOT NULL
);
CREATE INDEX ON replies (expires);

-- The planner's samples would be out of erasure's reach. Compressing would hold up the shared commit.
ALTER TABLE replies ALTER body SET STATISTICS 0, ALTER body SET STORAGE EXTERNAL;
