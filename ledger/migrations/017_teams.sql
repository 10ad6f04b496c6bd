-- +goose Up

-- A bundle with teams is stored part by part, and each file's content once, so that a change stores only
-- what is new. Any other bundle is in bundle_files. A bundle's digest vouches for all of this.

-- The digest of each part, by its team's name. The root's name is empty.
ALTER TABLE bundles ADD COLUMN parts jsonb;

CREATE TABLE part_files (
    part text  NOT NULL,
    -- Within the part.
    path text  NOT NULL,
    hash bytea NOT NULL,
    PRIMARY KEY (part, path)
);

CREATE TABLE file_contents (
    -- SHA-256
    hash    bytea PRIMARY KEY,
    content bytea NOT NULL
);
