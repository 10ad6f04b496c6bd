#!/bin/sh
# Pays one invoice, however often it is run. The server describes its API, so no .proto file is needed.
grpcurl -plaintext -expand-headers -H 'authorization: Bearer ${REMIT_TOKEN}' -d '{"proposal": {
	"action": "payment.send", "idempotencyKey": "invoice/1042", "purpose": "invoices",
	"params": {"invoice": "1042", "from": "ops", "to": "acme", "cents": 4200}}}' \
	"${REMIT_ADDR:-127.0.0.1:7400}" remit.v1.IntentService/Execute
