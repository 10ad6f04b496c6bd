-- +goose Up

ALTER TABLE breaks
    -- What the break is about, so that finding the same thing again opens no second one.
    ADD COLUMN fingerprint text UNIQUE,
    ADD COLUMN record      text NOT NULL DEFAULT '',
    ADD COLUMN closed_at   timestamptz,
    ADD COLUMN closed_by   text NOT NULL DEFAULT '',
    ADD COLUMN note        text NOT NULL DEFAULT '';
CREATE INDEX breaks_open ON breaks (id) WHERE closed_at IS NULL;

-- Both are set from `remit restored` until an operator finishes the restore.
ALTER TABLE installation
    ADD COLUMN restored_at     timestamptz,
    ADD COLUMN forgotten_since timestamptz;

-- Periodic work that one replica does for all.
CREATE TABLE chores (
    name     text        PRIMARY KEY,
    began_at timestamptz NOT NULL,
    progress bigint      NOT NULL DEFAULT 0
);
