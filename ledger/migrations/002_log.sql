-- +goose Up

-- The head of the tree, as the text of a checkpoint. Only a head with a good MAC is ever signed.
CREATE TABLE log_head (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    head     bytea   NOT NULL DEFAULT '',
    mac      bytea   NOT NULL DEFAULT ''
) WITH (fillfactor = 10);
INSERT INTO log_head DEFAULT VALUES;

-- The receipts of each INSERT wait here for their positions. Ids are not in the order of commits, so
-- following them would pass over a slow transaction.
CREATE TABLE unsealed (
    first_id bigint   PRIMARY KEY,
    ids      bigint[] NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

-- +goose StatementBegin
CREATE FUNCTION queue_unsealed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO unsealed SELECT min(id), array_agg(id) FROM inserted HAVING count(*) > 0;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER queue_unsealed AFTER INSERT ON receipts REFERENCING NEW TABLE AS inserted
    FOR EACH STATEMENT EXECUTE FUNCTION queue_unsealed();

-- A span gives consecutive ids consecutive positions. It never crosses the edge of a tile.
CREATE TABLE log_spans (
    position bigint  PRIMARY KEY,
    first_id bigint  NOT NULL UNIQUE,
    length   integer NOT NULL CHECK (length > 0)
);

-- A tile holds up to 256 consecutive hashes from level 8 * level of the tree. It only grows.
CREATE TABLE log_tiles (
    level  integer NOT NULL,
    number bigint  NOT NULL,
    hashes bytea   NOT NULL,
    PRIMARY KEY (level, number)
);
ALTER TABLE log_tiles ALTER hashes SET STORAGE EXTERNAL;

-- What the receipts of one tile hold, so that a query can pass over it. These rows stand in for indexes
-- that every commit would have to pay for.
CREATE TABLE log_summaries (
    tile       bigint      PRIMARY KEY,
    earliest   timestamptz NOT NULL,
    latest     timestamptz NOT NULL,
    min_amount bigint,
    max_amount bigint,
    -- Lines of the form field=value.
    terms      text COLLATE "C" NOT NULL
) WITH (toast_tuple_target = 8160);
CREATE INDEX log_summaries_latest ON log_summaries (latest);

-- Summaries cannot find an intent by its people, who may join it long after its proposal. Without a
-- pending list, no commit ever has to clean one up.
CREATE INDEX intents_parties ON intents USING gin (parties) WITH (fastupdate = off);
CREATE INDEX intents_approvers ON intents USING gin (approvers) WITH (fastupdate = off) WHERE approvers <> '{}';
-- Rare amounts are spread over too many tiles for summaries to find them quickly.
CREATE INDEX intents_amount ON intents (amount);
