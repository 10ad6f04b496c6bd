// LangGraph resumes an interrupted node from its first line, so the payment below is asked for twice.
// Its key comes from the graph's state, and so it is made once.
import { Annotation, Command, interrupt, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { execute } from "./remit.js";

const State = Annotation.Root({ invoice: Annotation<string>, cents: Annotation<number>, receiptTo: Annotation<string> });

async function pay({ invoice, cents }: typeof State.State): Promise<typeof State.Update> {
  const intent = await execute({
    action: "payment.send",
    params: { invoice, from: "ops", to: "acme", cents },
    idempotencyKey: `invoice/${invoice}`,
    purpose: "invoices",
  });
  console.log(intent.state, intent.id);
  if (intent.state !== "STATE_SUCCEEDED") {
    throw new Error(`intent ${intent.id} is ${intent.state}`);
  }
  return { receiptTo: interrupt<string, string>("Paid. Who gets the receipt?") };
}

const graph = new StateGraph(State).addNode("pay", pay).addEdge(START, "pay").compile({ checkpointer: new MemorySaver() });
const thread = { configurable: { thread_id: "invoice-1042" } };

await graph.invoke({ invoice: "1042", cents: 4200 }, thread);
const end = await graph.invoke(new Command({ resume: "accounts" }), thread);
console.log("receipt to", end.receiptTo);
