#!/bin/sh
# Pays one invoice, however often it is run. A denial also has status 200, so read intent.state.
curl --silent --show-error --fail-with-body "${REMIT_URL:-http://127.0.0.1:7401}/remit.v1.IntentService/Execute" \
	-H "Authorization: Bearer $REMIT_TOKEN" --json '{"proposal": {
	"action": "payment.send", "idempotencyKey": "invoice/1042", "purpose": "invoices",
	"params": {"invoice": "1042", "from": "ops", "to": "acme", "cents": 4200}}}'
