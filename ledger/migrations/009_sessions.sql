-- +goose Up

-- Which session holds a principal's state at a target, so that its loss can be said after a restart
-- and on any replica. The names are Remit's own, and open nothing at the target.
CREATE TABLE target_sessions (
    target     text        NOT NULL,
    principal  text        NOT NULL,
    session    text        NOT NULL,
    replica    text        NOT NULL,
    held_until timestamptz NOT NULL,
    used_at    timestamptz NOT NULL,
    since      timestamptz NOT NULL,
    PRIMARY KEY (target, principal)
) WITH (fillfactor = 50);

CREATE INDEX target_sessions_by_name ON target_sessions (session);
