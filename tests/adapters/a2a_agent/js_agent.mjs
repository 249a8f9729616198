// An A2A agent on the official JavaScript SDK. It asks one question, and then streams a greeting.
import { randomUUID } from "node:crypto";
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, jsonRpcHandler, restHandler } from "@a2a-js/sdk/server/express";
import express from "express";

const received = [];
const contexts = new Map();

function setStatus(bus, taskId, state, text) {
  const message = text && { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
  const status = { state: `TASK_STATE_${state}`, message, timestamp: new Date().toISOString() };
  const update = TaskStatusUpdateEvent.fromJSON({ taskId, contextId: contexts.get(taskId), status });
  bus.publish(AgentEvent.statusUpdate(update));
}

const executor = {
  async execute({ userMessage, taskId, contextId, task }, bus) {
    const message = Message.toJSON(userMessage);
    received.push(message.parts[0].text);
    contexts.set(taskId, contextId);
    const status = { state: "TASK_STATE_SUBMITTED" };
    bus.publish(AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status, history: [message] })));
    setStatus(bus, taskId, "WORKING");
    if (!task) return setStatus(bus, taskId, "INPUT_REQUIRED", "Who are you?");
    const chunks = [{ text: "Hello, " }, { text: message.parts[0].text }, { data: { count: 3 } }];
    for (const [index, part] of chunks.entries()) {
      const artifact = { artifactId: "greeting", parts: [part] };
      const update = TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, append: index > 0 });
      bus.publish(AgentEvent.artifactUpdate(update));
    }
    setStatus(bus, taskId, "COMPLETED");
  },
  async cancelTask(taskId, bus) {
    setStatus(bus, taskId, "CANCELED");
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const origin = `http://127.0.0.1:${server.address().port}`;
  const bindings = { jsonrpc: "JSONRPC", rest: "HTTP+JSON" };
  const supportedInterfaces = Object.entries(bindings).map(([path, protocolBinding]) => ({
    url: `${origin}/${path}`,
    protocolBinding,
    protocolVersion: "1.0",
  }));
  const card = { name: "Greeter", capabilities: { streaming: true }, skills: [{ id: "greet" }], supportedInterfaces };
  const requestHandler = new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), executor);
  const options = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  app.get("/received", (_, response) => response.json(received));
  app.get("/:name.json", (request, response) =>
    response.json({ ...card, supportedInterfaces: supportedInterfaces.filter((x) => x.url.endsWith(request.params.name)) }),
  );
  app.use("/jsonrpc", jsonRpcHandler(options));
  app.use("/rest", restHandler(options));
  console.log(origin);
});
