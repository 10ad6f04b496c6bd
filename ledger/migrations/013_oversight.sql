-- +goose Up

-- The latest who froze a scope again while it was frozen.
ALTER TABLE freezes ADD COLUMN repeats jsonb NOT NULL DEFAULT '[]';

-- The target's record that a stray break is about. ANALYZE would keep samples, out of erasure's reach.
ALTER TABLE breaks ADD COLUMN stray jsonb;
ALTER TABLE breaks ALTER stray SET STATISTICS 0;
CREATE INDEX breaks_erasable ON breaks (closed_at) WHERE stray->'text' IS NOT NULL;
CREATE INDEX breaks_by_key ON breaks ((stray->>'key'));
