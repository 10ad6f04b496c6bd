-- +goose Up

-- A batch's note is the detail of its first receipt.
CREATE TABLE batches (
    id           text COLLATE "C" PRIMARY KEY,
    version      bigint           NOT NULL,
    state        text COLLATE "C" NOT NULL,
    proposed_at  timestamptz      NOT NULL,
    -- These two repeat parts of progress, for the limit on what may await approval.
    root         text COLLATE "C" NOT NULL,
    size         integer          NOT NULL,
    progress     bytea            NOT NULL,
    mac          bytea            NOT NULL,
    -- When some replica should look at it next, and until when one is doing so. Both are only hints.
    due          timestamptz,
    leased_until timestamptz      NOT NULL DEFAULT '-infinity'
) WITH (autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE batches ALTER progress SET STATISTICS 0, ALTER mac SET STATISTICS 0;
CREATE INDEX batches_due ON batches (due) WHERE due IS NOT NULL;
CREATE INDEX batches_open ON batches (state, id) WHERE state IN ('AWAITING_APPROVAL', 'APPROVED', 'RUNNING', 'UNDOING');

-- They repeat a part of progress, and are null outside a batch.
ALTER TABLE intents ADD COLUMN batch_id text COLLATE "C", ADD COLUMN batch_index integer;
CREATE INDEX intents_members ON intents (batch_id, batch_index) WHERE batch_id IS NOT NULL;
CREATE INDEX intents_members_by_state ON intents (batch_id, state, batch_index) WHERE batch_id IS NOT NULL;
-- With this, the members of large batches do not slow the inbox or the count of what awaits approval.
CREATE INDEX intents_awaiting_alone ON intents (proposed_at) WHERE state = 'AWAITING_APPROVAL' AND batch_id IS NULL;
