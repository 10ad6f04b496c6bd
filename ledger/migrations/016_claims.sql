-- +goose Up

-- All that this adds says only where to look. What is found through it is checked against the run itself.

-- The principals that take part in a topology or, if task is not empty, may do one of its tasks. The id is a
-- hash of the rest, so runs share a row, and so do bundles.
CREATE TABLE teams (
    id         text COLLATE "C" PRIMARY KEY,
    topology   text COLLATE "C" NOT NULL,
    task       text COLLATE "C" NOT NULL,
    -- The task whose earlier round in a debate this is, or else the task itself.
    base_task  text COLLATE "C" NOT NULL,
    effect     boolean          NOT NULL,
    principals text[]           NOT NULL
);
CREATE INDEX teams_topology ON teams (topology, base_task);

ALTER TABLE runs
    -- The chain's length when the columns below, and the run's ready tasks, were worked out. Release 1 leaves it behind.
    ADD COLUMN indexed     integer NOT NULL DEFAULT 0,
    -- Both are null once the run is erased.
    ADD COLUMN team        text COLLATE "C",
    ADD COLUMN state       text COLLATE "C",
    -- When time alone may change a run that is open, and when any other ended.
    ADD COLUMN due         timestamptz,
    ADD COLUMN ended_at    timestamptz,
    -- Until these times the sweep, and retention, pass over the run.
    ADD COLUMN swept_until timestamptz NOT NULL DEFAULT '-infinity',
    ADD COLUMN kept_until  timestamptz NOT NULL DEFAULT '-infinity';
-- Newest first is spelt -number. Postgres would otherwise walk all runs by number whenever most have one team.
CREATE INDEX runs_unindexed ON runs ((-number)) WHERE indexed <> receipts;
CREATE INDEX runs_of_team ON runs (team, state, (-number));
CREATE INDEX runs_due ON runs (due) WHERE due IS NOT NULL;
CREATE INDEX runs_ended ON runs (ended_at, kept_until) WHERE ended_at IS NOT NULL;

-- One row for each task or slot that is ready. It holds nothing that a sender chose, not even a slot's name.
CREATE TABLE ready_tasks (
    run          text COLLATE "C" NOT NULL,
    -- A hash that changes with each try, wave and revision.
    turn         text COLLATE "C" NOT NULL,
    team         text COLLATE "C" NOT NULL,
    ready_since  timestamptz      NOT NULL,
    -- Its place among the slots of its task.
    rank         integer          NOT NULL,

    lease        text COLLATE "C" NOT NULL DEFAULT '',
    leased_by    text             NOT NULL DEFAULT '',
    leased_until timestamptz      NOT NULL DEFAULT '-infinity',

    -- Null unless the task is an effect. It is empty until a replica has worked out which intent to follow.
    intent       text COLLATE "C",
    -- The versions of that intent, and of authority, at the last look.
    intent_seen    bigint  NOT NULL DEFAULT 0,
    authority_seen bigint  NOT NULL DEFAULT 0,
    -- The intent goes on without a worker.
    under_way      boolean NOT NULL DEFAULT false,
    PRIMARY KEY (run, turn)
) WITH (autovacuum_vacuum_scale_factor = 0.01);
-- With leased_until, a claim passes over the leased tasks without reading their rows.
CREATE INDEX ready_tasks_oldest ON ready_tasks (team, ready_since, rank, leased_until) WHERE NOT under_way;
CREATE INDEX ready_tasks_intent ON ready_tasks (intent) WHERE intent IS NOT NULL;
