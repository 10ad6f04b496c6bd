-- +goose Up

-- Rare amounts are spread over too many tiles for summaries to find them quickly.
CREATE INDEX intents_amount ON intents (amount);
