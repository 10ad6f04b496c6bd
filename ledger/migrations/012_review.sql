-- +goose Up

-- The first business key in an intent's progress. Quotes inside JSON strings are escaped, so only the
-- field itself can match.
CREATE FUNCTION business_key(progress bytea) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$ SELECT substring(encode(progress, 'escape') FROM '"keys":\["([^"]+)"') $$;

-- In every other state an intent holds its key in business_keys. So one that goes straight from
-- proposal to success never enters this index.
CREATE INDEX intents_unheld_key ON intents (business_key(progress), proposed_at)
    WHERE state IN ('AWAITING_APPROVAL', 'APPROVED', 'FAILED', 'DENIED', 'REJECTED', 'CANCELLED', 'EXPIRED', 'DUPLICATE');

ALTER TABLE runs ADD number bigint GENERATED ALWAYS AS IDENTITY UNIQUE;
