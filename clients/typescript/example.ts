// The whole loop: create a project, add texts, label what Bisector suggests, and predict.
import { randomUUID } from "node:crypto";
import { credentials, Metadata, ServiceError } from "@grpc/grpc-js";
import { ActiveLearningClient } from "./generated/bisector/v1/active_learning";
import { AddItemsRequest } from "./generated/bisector/v1/item";
import { SubmitLabelRequest } from "./generated/bisector/v1/label";
import { CreateProjectRequest, DeleteProjectRequest } from "./generated/bisector/v1/project";
import { PredictRequest, SuggestQueryRequest } from "./generated/bisector/v1/query";

const texts = ["great film", "great cast", "a great story", "dull film", "dull cast", "a dull story"];
// Stands in for a person.
const ask = (text: string) => (text.includes("great") ? "good" : "bad");

const client = new ActiveLearningClient(process.env.BISECTOR_SERVER ?? "127.0.0.1:50051", credentials.createInsecure());
const headers = new Metadata();
if (process.env.BISECTOR_TOKEN) headers.set("authorization", `Bearer ${process.env.BISECTOR_TOKEN}`);

type Method<Request, Reply> = (
  request: Request,
  headers: Metadata,
  options: { deadline: number },
  done: (error: ServiceError | null, reply: Reply) => void,
) => unknown;

function call<Request, Reply>(method: Method<Request, Reply>, request: Request): Promise<Reply> {
  return new Promise((resolve, reject) =>
    method.call(client, request, headers, { deadline: Date.now() + 60_000 }, (error, reply) =>
      error ? reject(error) : resolve(reply),
    ),
  );
}

async function main() {
  const project = `example-${randomUUID()}`;
  await call(client.createProject, CreateProjectRequest.create({ project }));
  const ids = texts.map((_, row) => `review-${row}`);
  await call(client.addItems, AddItemsRequest.create({ project, ids, inputs: { texts } }));

  for (let round = 0; round < 4; round++) {
    const { suggestions, inputs } = await call(client.suggestQuery, SuggestQueryRequest.create({ project }));
    const labels = suggestions.map(({ itemId }, row) => ({ itemId, classes: [ask(inputs!.texts[row])] }));
    // With a request id, sending this again after an error can't apply it twice.
    await call(client.submitLabel, SubmitLabelRequest.create({ project, labels, requestId: randomUUID() }));
  }

  const unseen = { texts: ["great music", "dull music"] };
  const { labels } = await call(client.predict, PredictRequest.create({ project, inputs: unseen }));
  unseen.texts.forEach((text, row) => console.log(`${text}: ${labels[row]}`));
  await call(client.deleteProject, DeleteProjectRequest.create({ project }));
}

main().finally(() => client.close());
