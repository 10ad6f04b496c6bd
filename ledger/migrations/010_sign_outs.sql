-- +goose Up

-- The console's sessions that were signed out of, until their cookies would have expired anyway.
CREATE TABLE sign_outs (
    session text        PRIMARY KEY,
    expires timestamptz NOT NULL
);
CREATE INDEX ON sign_outs (expires);
