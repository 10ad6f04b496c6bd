-- +goose Up

-- The waits for approval that people may have to be told of again.
CREATE TABLE waits (
    intent_id text        PRIMARY KEY,
    -- Every update raises it, so that of two replicas that look at a wait only one tells of it.
    version   bigint      NOT NULL DEFAULT 0,
    began_at  timestamptz NOT NULL,
    told_at   timestamptz NOT NULL,
    -- The seats that people know to be open. It is null until the first look at a wait that was not read from the log.
    known     text[],
    reminders integer     NOT NULL DEFAULT 0,
    due       timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX waits_due ON waits (due);

ALTER TABLE notifications
    ADD COLUMN cause    text    NOT NULL DEFAULT 'first',
    ADD COLUMN reminder integer NOT NULL DEFAULT 0,
    -- Hashes of the recipients of a mail that need no further try.
    ADD COLUMN settled  text[]  NOT NULL DEFAULT '{}';
CREATE INDEX notifications_reminders ON notifications (intent_id) WHERE reminder > 0;
