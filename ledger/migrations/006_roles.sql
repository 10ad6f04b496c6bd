-- +goose Up

-- The serving role may not update receipts. This is the one change that it can make to them.
-- +goose StatementBegin
CREATE FUNCTION erase_details(of_chain text, below bigint) RETURNS void LANGUAGE sql SECURITY DEFINER
BEGIN ATOMIC
    UPDATE receipts SET detail = NULL WHERE chain = of_chain AND seq < below AND detail IS NOT NULL;
END;
-- +goose StatementEnd
REVOKE ALL ON FUNCTION erase_details FROM PUBLIC;
