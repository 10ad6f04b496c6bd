-- +goose Up

-- Its one row is there only to be locked, so that nobody has a reason to lock it for anything else.
CREATE TABLE read_lock (only_row boolean PRIMARY KEY CHECK (only_row));
INSERT INTO read_lock VALUES (true);

-- A transaction that calls this waits at its commit until the synchronous standby has all that it read.
-- The lock is a write that leaves no dead row, and that no replica's own locks conflict with. Where
-- there is no such standby, whatever is visible is already as durable as it will be.
-- +goose StatementBegin
CREATE FUNCTION confirm_reads() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_standby_names') <> '' OR pg_is_in_recovery() THEN
        PERFORM FROM read_lock FOR KEY SHARE;
    END IF;
END $$;
-- +goose StatementEnd
GRANT EXECUTE ON FUNCTION confirm_reads TO PUBLIC;

-- Release 1 would drop the fields of progress that it does not know, so it may not change an intent that a
-- later release has written. Those set remit.keeps_fields, and refuse such an intent by themselves.
ALTER TABLE intents ADD COLUMN after_release_1 boolean NOT NULL DEFAULT false;

-- The class of the error makes release 1 fail this change alone, and commit the rest of its batch.
-- +goose StatementBegin
CREATE FUNCTION refuse_release_1() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE data_exception USING MESSAGE = format('intent %s was written by a newer remit; replace this replica', OLD.id);
END $$;
-- +goose StatementEnd

CREATE TRIGGER refuse_release_1 AFTER UPDATE OF progress ON intents FOR EACH ROW
    WHEN (OLD.after_release_1 AND current_setting('application_name') = 'remit (writing)'
        AND current_setting('remit.keeps_fields', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION refuse_release_1();

-- When a target that declares a rate may next be called, by any replica. A crash may forget it.
CREATE UNLOGGED TABLE paces (
    schedule  text        PRIMARY KEY,
    next_call timestamptz NOT NULL
) WITH (fillfactor = 10);
