-- +goose Up

-- The change that is shadowed, as JSON. If it has no files, they are those of the bundle with this digest.
ALTER TABLE shadow ADD COLUMN change bytea NOT NULL DEFAULT '{}', ADD COLUMN team text NOT NULL DEFAULT '' CHECK (team = '');

-- The teams' shadows have tables of their own, since release 1 takes any row of shadow for the only one.
-- A team's folder is kept in change and not as a bundle, so it goes when the shadow does.
CREATE TABLE team_shadows (
    id         bigint      GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    team       text        NOT NULL UNIQUE CHECK (team <> ''),
    digest     text        NOT NULL,
    change     bytea       NOT NULL,
    started_by text        NOT NULL,
    started_at timestamptz NOT NULL,
    position   bigint      NOT NULL DEFAULT 0,
    coverage   bytea       NOT NULL DEFAULT '{}',
    trouble    text        NOT NULL DEFAULT '',
    holder     text        NOT NULL DEFAULT '',
    lease      timestamptz NOT NULL DEFAULT '-infinity'
);

CREATE TABLE team_shadow_differences (
    shadow    bigint NOT NULL REFERENCES team_shadows ON DELETE CASCADE,
    -- It counts within one shadow, so that a page's token tells nothing of the others.
    number    bigint NOT NULL,
    intent_id text COLLATE "C" NOT NULL UNIQUE,
    body      bytea  NOT NULL,
    PRIMARY KEY (shadow, number)
);
ALTER TABLE team_shadow_differences ALTER body SET STATISTICS 0;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION erase_difference() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM shadow_differences WHERE intent_id = OLD.chain;
    DELETE FROM team_shadow_differences WHERE intent_id = OLD.chain;
    RETURN NULL;
END $$;
-- +goose StatementEnd
