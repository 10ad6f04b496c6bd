-- +goose Up

ALTER TABLE installation
    -- The key that rows' MACs are made with, sealed under the key file. The first replica to start makes it.
    ADD COLUMN row_keys    bytea,
    -- It rises whenever that changes, and a commit that was prepared before is refused.
    ADD COLUMN key_version bigint  NOT NULL DEFAULT 0,
    ADD COLUMN mac         bytea,
    ADD COLUMN closed_to_release_1 boolean NOT NULL DEFAULT false;

-- Rows from release 1 have none until `remit adopt` has run.
ALTER TABLE intents ADD COLUMN mac bytea;
ALTER TABLE runs    ADD COLUMN mac bytea;
ALTER TABLE replies ADD COLUMN mac bytea;
ALTER TABLE intents ALTER mac SET STATISTICS 0;

-- How far the search for tampering has got, and what it has added up, sealed under the row key.
CREATE TABLE tamper_search (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    state    bytea   NOT NULL
) WITH (fillfactor = 10);

-- What release 1 wrote after an adoption would pass for tampering. Nearly all that it writes has a receipt.
-- +goose StatementBegin
CREATE FUNCTION refuse_after_adoption() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT closed_to_release_1 FROM installation) THEN
        RAISE data_exception USING MESSAGE = 'this database requires MACs, which release 1 does not write; replace this replica';
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER refuse_after_adoption BEFORE INSERT ON receipts FOR EACH STATEMENT
    WHEN (current_setting('remit.keeps_fields', true) IS DISTINCT FROM 'on' AND current_setting('application_name') = 'remit (writing)')
    EXECUTE FUNCTION refuse_after_adoption();

-- The details of the authority chain are erased one at a time.
-- +goose StatementBegin
CREATE FUNCTION erase_note(of_receipt bigint) RETURNS void LANGUAGE sql SECURITY DEFINER
BEGIN ATOMIC
    UPDATE receipts SET detail = NULL WHERE chain = 'authority' AND seq = of_receipt;
END;
-- +goose StatementEnd
REVOKE ALL ON FUNCTION erase_note FROM PUBLIC;
