// Pays one invoice, however often it is run.
import { execute } from "./remit.js";

const intent = await execute({
  action: "payment.send",
  params: { invoice: "1042", from: "ops", to: "acme", cents: 4200 },
  idempotencyKey: "invoice/1042",
  purpose: "invoices",
});
console.log(intent.state, intent.id, ...intent.reasons.map((reason) => reason.message));
