-- +goose Up

CREATE TABLE bundles (
    digest text PRIMARY KEY
);

CREATE TABLE bundle_files (
    digest  text  NOT NULL REFERENCES bundles,
    path    text  NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (digest, path)
);

CREATE TABLE installation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id       text    NOT NULL DEFAULT gen_random_uuid()::text,
    -- Every change of authority raises version. One that narrows it also sets epoch to version.
    version  bigint  NOT NULL DEFAULT 0,
    epoch    bigint  NOT NULL DEFAULT 0 CHECK (epoch <= version),
    bundle   text    REFERENCES bundles,
    -- The length and the last hash of the authority chain.
    receipts bigint  NOT NULL DEFAULT 0,
    head     text    NOT NULL DEFAULT '',
    -- Both are set from `remit restored` until an operator finishes the restore.
    restored_at     timestamptz,
    forgotten_since timestamptz
);
INSERT INTO installation DEFAULT VALUES;

-- In the next three tables, version lets a replica read only what it has not seen.
CREATE TABLE tokens (
    id        text        PRIMARY KEY,
    hash      bytea       NOT NULL,
    principal text        NOT NULL,
    created   timestamptz NOT NULL,
    expires   timestamptz,
    revoked   boolean     NOT NULL,
    made_with text[],
    version   bigint      NOT NULL
);
CREATE INDEX tokens_version ON tokens (version);
CREATE INDEX tokens_made_with ON tokens USING gin (made_with);

CREATE TABLE delegated_grants (
    name    text   PRIMARY KEY,
    body    bytea  NOT NULL,
    expires timestamptz,
    version bigint NOT NULL
);
CREATE INDEX delegated_grants_version ON delegated_grants (version);

CREATE TABLE revoked_grants (
    name    text   PRIMARY KEY,
    version bigint NOT NULL
);
CREATE INDEX revoked_grants_version ON revoked_grants (version);

CREATE TABLE freezes (
    principal text        NOT NULL,
    action    text        NOT NULL,
    target    text        NOT NULL,
    reason    text        NOT NULL,
    frozen_by text        NOT NULL,
    frozen_at timestamptz NOT NULL,
    PRIMARY KEY (principal, action, target)
);

-- An intent's params and pinned call are the detail of its first receipt.
CREATE TABLE intents (
    version     bigint      NOT NULL,
    proposed_at timestamptz NOT NULL,
    updated_at  timestamptz NOT NULL,
    -- When some replica should look at it next. It is only a hint: acting early or twice is safe.
    due         timestamptz,
    amount      bigint,
    held        boolean     NOT NULL,
    id          text COLLATE "C" PRIMARY KEY,
    state       text COLLATE "C" NOT NULL,
    action      text COLLATE "C" NOT NULL,
    target      text COLLATE "C" NOT NULL,
    purpose     text        NOT NULL,
    unit        text        NOT NULL,
    resources   text[] COLLATE "C" NOT NULL,
    parties     text[] COLLATE "C" NOT NULL,
    approvers   text[] COLLATE "C" NOT NULL,
    -- Its first business key, in the states in which business_keys does not name it as the holder.
    unheld_key  text COLLATE "C",
    progress    bytea       NOT NULL,
    result      bytea
) WITH (autovacuum_vacuum_scale_factor = 0.05);
-- ANALYZE would keep samples of these, out of erasure's reach. No query needs them.
ALTER TABLE intents ALTER progress SET STATISTICS 0, ALTER result SET STATISTICS 0;
CREATE INDEX intents_due ON intents (due) WHERE due IS NOT NULL;
CREATE INDEX intents_proposed ON intents (proposed_at);
-- Nearly all intents end as SUCCEEDED, so this stays small.
CREATE INDEX intents_state ON intents (state, proposed_at) WHERE state <> 'SUCCEEDED';
CREATE INDEX intents_unheld_key ON intents (unheld_key, proposed_at) WHERE unheld_key IS NOT NULL;

CREATE TABLE business_keys (
    key       text COLLATE "C" PRIMARY KEY,
    intent_id text COLLATE "C" NOT NULL,
    -- After a restore, the other intents that may have acted under it. It is free once all have let it go.
    sharers   text[] COLLATE "C"
);

-- What is spent or reserved under each budget, in each stretch of time.
CREATE TABLE meters (
    grant_name text COLLATE "C" NOT NULL,
    budget     text COLLATE "C" NOT NULL,
    subject    text COLLATE "C" NOT NULL,
    bucket     timestamptz      NOT NULL,
    used       bigint           NOT NULL,
    PRIMARY KEY (grant_name, budget, subject, bucket)
) WITH (fillfactor = 50);
-- For reading a window across subjects. The predicate keeps commits, which ask for one subject, off it.
CREATE INDEX meters_window ON meters (grant_name, budget, bucket) WHERE subject <> '';

-- body is what is hashed; time, kind and actor repeat parts of it for queries.
-- The order of id is that of a chain, but across chains it is not the order of commits.
CREATE TABLE receipts (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY WITH (fillfactor = 100),
    time   timestamptz      NOT NULL,
    seq    integer          NOT NULL,
    chain  text COLLATE "C" NOT NULL,
    kind   text COLLATE "C" NOT NULL,
    actor  text COLLATE "C" NOT NULL,
    mac    bytea            NOT NULL,
    body   bytea            NOT NULL,
    detail bytea,
    UNIQUE (chain, seq)
);
ALTER TABLE receipts ALTER mac SET STATISTICS 0, ALTER body SET STATISTICS 0, ALTER detail SET STATISTICS 0;

CREATE TABLE breaks (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    opened_at   timestamptz NOT NULL,
    kind        text        NOT NULL,
    intent_id   text        NOT NULL,
    action      text        NOT NULL,
    message     text        NOT NULL,
    -- What the break is about, so that finding the same thing again opens no second one.
    fingerprint text        UNIQUE,
    record      text        NOT NULL DEFAULT '',
    closed_at   timestamptz,
    closed_by   text        NOT NULL DEFAULT '',
    note        text        NOT NULL DEFAULT ''
);
CREATE INDEX breaks_open ON breaks (id) WHERE closed_at IS NULL;

-- Periodic work that one replica does for all.
CREATE TABLE chores (
    name     text        PRIMARY KEY,
    began_at timestamptz NOT NULL,
    progress bigint      NOT NULL DEFAULT 0
);
