-- +goose Up

-- A run's events are the details of the receipts in its chain.
CREATE TABLE runs (
    -- The length and the last hash of that chain.
    receipts  integer NOT NULL,
    head      text    NOT NULL,
    -- The chain's length when evidence from the run last ceased to count. Attempts are guarded by it.
    narrowed  integer NOT NULL DEFAULT 0 CHECK (narrowed <= receipts),
    -- How many deliveries it has made, how many a relay has published, and until when one relay has it.
    delivered integer NOT NULL DEFAULT 0,
    relayed   integer NOT NULL DEFAULT 0,
    leased    timestamptz NOT NULL DEFAULT '-infinity',
    erased    boolean NOT NULL DEFAULT false,
    id        text COLLATE "C" PRIMARY KEY,
    bundle    text    NOT NULL REFERENCES bundles,
    -- A hash of the topology and the subject, and how many runs had it before this one.
    subject   text COLLATE "C" NOT NULL,
    ordinal   integer NOT NULL,
    -- Its place in the order of opening.
    number    bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    UNIQUE (subject, ordinal)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX runs_unrelayed ON runs (leased) WHERE relayed < delivered;

CREATE TABLE artefact_bodies (
    run     text COLLATE "C" NOT NULL,
    digest  text COLLATE "C" NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (run, digest)
);
ALTER TABLE artefact_bodies ALTER content SET STATISTICS 0;

-- The results that an intent cites, and that its proposer was entitled to show.
CREATE TABLE citations (
    run       text COLLATE "C" NOT NULL,
    intent_id text COLLATE "C" NOT NULL,
    handles   text[] NOT NULL,
    PRIMARY KEY (run, intent_id)
);
CREATE INDEX citations_intent ON citations (intent_id);
