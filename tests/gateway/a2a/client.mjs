// Uses the gateway through the official JavaScript SDK, and prints what it saw on each transport.
import { randomUUID } from "node:crypto";
import { SendMessageRequest, ListTasksRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";

const options = { serviceParameters: { authorization: `Bearer ${process.env.TOKEN}` } };
const request = (message) =>
  SendMessageRequest.fromJSON({ message: { messageId: randomUUID(), role: "ROLE_USER", ...message } });
const script = (script, ...files) => request({ metadata: { skill: "a/do" }, parts: [{ data: { script } }, ...files] });
const state = (holder) => TaskState[holder.status.state];

const seen = {};
for (const transport of [new JsonRpcTransportFactory(), new RestTransportFactory(), new GrpcTransportFactory()]) {
  const client = await new ClientFactory({ transports: [transport] }).createFromUrl(process.argv[2]);

  const updates = [];
  const asking = script([["progress", 50, "Halfway"], ["ask", "How many?"], ["write", "a.txt", "!"]], {
    raw: btoa("hello"),
    filename: "a.txt",
  });
  for await (const { payload } of client.sendMessageStream(asking, options)) updates.push(payload.value);
  const task = await client.sendMessage(request({ taskId: updates[0].id, parts: [{ text: "3" }] }), options);
  const [result, file] = task.artifacts.map((artifact) => artifact.parts[0].content.value);

  const waiting = await client.sendMessage(script([["approve", "Go on?"]]), options);
  const listed = await client.listTasks(ListTasksRequest.fromJSON({ contextId: task.contextId }), options);
  seen[transport.protocolName] = {
    stream: state(updates.at(-1)),
    result,
    file: Buffer.from(file).toString(),
    repeated: (await client.sendMessage(asking, options)).id === task.id,
    read: state(await client.getTask({ id: task.id }, options)),
    listed: listed.tasks.map((x) => x.id === task.id),
    cancelled: (await client.cancelTask({ id: waiting.id }, options)).id === waiting.id,
    skills: (await client.getAgentCard(options)).skills.some((x) => x.id === "a/do"),
  };
}
console.log(JSON.stringify(seen));
process.exit();
