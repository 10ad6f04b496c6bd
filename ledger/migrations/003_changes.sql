-- +goose Up

-- Each time that a bundle became active. It repeats receipts of the authority chain, to find them quickly.
CREATE TABLE activations (
    version   bigint      PRIMARY KEY,
    digest    text        NOT NULL REFERENCES bundles,
    time      timestamptz NOT NULL,
    -- Empty for the owner of the database.
    actor     text        NOT NULL,
    intent_id text        NOT NULL
);

-- The ledger's own books as the target of the built-in actions. A row changes only under the lock on
-- installation, and subject is set in the transaction that writes the change and its receipt.
CREATE TABLE enactments (
    intent_id text    PRIMARY KEY,
    fenced    bigint  NOT NULL DEFAULT 0,
    subject   text    NOT NULL DEFAULT ''
);

CREATE TABLE shadow (
    id         bigint      GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    only_row   boolean     NOT NULL UNIQUE DEFAULT true CHECK (only_row),
    digest     text        NOT NULL REFERENCES bundles,
    started_by text        NOT NULL,
    started_at timestamptz NOT NULL,
    -- The position in the log up to which decisions have been compared, and what came of them.
    position   bigint      NOT NULL DEFAULT 0,
    coverage   bytea       NOT NULL DEFAULT '{}',
    trouble    text        NOT NULL DEFAULT '',
    -- The replica that follows the log, and until when.
    holder     text        NOT NULL DEFAULT '',
    lease      timestamptz NOT NULL DEFAULT '-infinity'
);

CREATE TABLE shadow_differences (
    number    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    shadow    bigint NOT NULL REFERENCES shadow ON DELETE CASCADE,
    intent_id text COLLATE "C" NOT NULL UNIQUE,
    body      bytea  NOT NULL
);
ALTER TABLE shadow_differences ALTER body SET STATISTICS 0;

-- A policy's messages can quote params, so they go when the intent's content is erased.
-- +goose StatementBegin
CREATE FUNCTION erase_difference() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM shadow_differences WHERE intent_id = OLD.chain;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER erase_difference AFTER UPDATE OF detail ON receipts
    FOR EACH ROW WHEN (NEW.seq = 0 AND NEW.detail IS NULL) EXECUTE FUNCTION erase_difference();
