-- +goose Up

-- These repeat, for searches, what progress and the receipts say. Nothing is decided by them.
ALTER TABLE intents
    -- The time of the receipt that made it SUCCEEDED.
    ADD COLUMN effect_at timestamptz,
    ADD COLUMN proposer  text COLLATE "C",
    -- The unit's decimal places, if its bundle declared them.
    ADD COLUMN decimals  smallint,
    -- A hash for each row of meters that counts it now.
    ADD COLUMN charges   bigint[],
    -- The version that they were derived from. Earlier releases leave it behind, and a replica catches up.
    ADD COLUMN derived_version bigint;
CREATE INDEX intents_effect ON intents (effect_at) WHERE effect_at IS NOT NULL;
CREATE INDEX intents_underived ON intents (version) WHERE derived_version IS DISTINCT FROM version;

-- The declared fields of the intents that have some, as package textsearch folds them. A row is written
-- with its intent and deleted with its details.
CREATE TABLE intent_fields (
    proposed_at timestamptz      NOT NULL,
    id          text COLLATE "C" NOT NULL,
    names       text[] COLLATE "C" NOT NULL,
    -- One line for each name.
    words       text COLLATE "C" NOT NULL,
    grams       smallint[]       NOT NULL,
    PRIMARY KEY (proposed_at, id)
);
-- ANALYZE would keep samples of these, out of erasure's reach.
ALTER TABLE intent_fields ALTER words SET STATISTICS 0, ALTER grams SET STATISTICS 0;
-- GIN never drops a key, so the keys are short hashes that many words share. A commit only appends to
-- the pending list, and replicas merge that long before it is full.
CREATE INDEX intent_fields_grams ON intent_fields USING gin (grams) WITH (gin_pending_list_limit = 16384);

-- Only the index's owner may merge it. The body is a string, since pg_dump cannot always order a function
-- that depends on an index.
CREATE FUNCTION merge_field_index() RETURNS bigint LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$ SELECT pg_catalog.gin_clean_pending_list('intent_fields_grams'::pg_catalog.regclass) $$;
REVOKE ALL ON FUNCTION merge_field_index FROM PUBLIC;

-- Every release erases through this function.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION erase_details(of_chain text, below bigint) RETURNS void LANGUAGE sql SECURITY DEFINER
BEGIN ATOMIC
    UPDATE receipts SET detail = NULL WHERE chain = of_chain AND seq < below AND detail IS NOT NULL;
    DELETE FROM intent_fields WHERE id = of_chain AND proposed_at = (SELECT i.proposed_at FROM intents i WHERE i.id = of_chain);
END;
-- +goose StatementEnd
