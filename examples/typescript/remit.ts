// Remit's Execute over gRPC. The .proto files are read at run time, so nothing is generated.
import { fileURLToPath } from "node:url";
import { credentials, loadPackageDefinition, Metadata } from "@grpc/grpc-js";
import type { GrpcObject, ServiceClientConstructor, ServiceError } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

export interface Proposal {
  action: string;
  params: Record<string, string | number>;
  idempotencyKey: string;
  purpose?: string;
}

export interface Intent {
  id: string;
  state: string;
  reasons: { code: string; message: string }[];
}

const definition = loadSync("remit/v1/intent_service.proto", {
  includeDirs: [fileURLToPath(new URL("../../../proto", import.meta.url))],
  enums: String,
  arrays: true,
});
const v1 = (loadPackageDefinition(definition).remit as GrpcObject).v1 as GrpcObject;
const IntentService = v1.IntentService as ServiceClientConstructor;

// Off loopback, use credentials.createSsl().
const intents = new IntentService(process.env.REMIT_ADDR ?? "127.0.0.1:7400", credentials.createInsecure());
const metadata = new Metadata();
metadata.set("authorization", `Bearer ${process.env.REMIT_TOKEN}`);

// A rejection does not show that nothing happened: call again with the same key.
export function execute(proposal: Proposal): Promise<Intent> {
  // params is a google.protobuf.Struct, in which each value names its type.
  const fields = Object.fromEntries(
    Object.entries(proposal.params).map(([name, value]) => [name, typeof value === "string" ? { stringValue: value } : { numberValue: value }]),
  );
  return new Promise((resolve, reject) => {
    intents.Execute({ proposal: { ...proposal, params: { fields } } }, metadata, (error: ServiceError | null, response: { intent: Intent }) =>
      error ? reject(error) : resolve(response.intent),
    );
  });
}
