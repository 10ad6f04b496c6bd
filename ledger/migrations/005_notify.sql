-- +goose Up

-- What webhooks have yet to deliver. A row names its subject and holds none of its data, which may be erased.
CREATE TABLE notifications (
    id          text        PRIMARY KEY,
    hook        text        NOT NULL,
    state       text        NOT NULL,
    intent_id   text        NOT NULL,
    break_id    bigint      NOT NULL,
    happened_at timestamptz NOT NULL,
    tries       integer     NOT NULL DEFAULT 0,
    due         timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX notifications_due ON notifications (due);

ALTER TABLE breaks ADD COLUMN announced boolean NOT NULL DEFAULT false;
CREATE INDEX breaks_unannounced ON breaks (id) WHERE NOT announced;
