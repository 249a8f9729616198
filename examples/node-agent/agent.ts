// The instalments agent splits a balance over months, and writes a notice for each.
import { createHash, randomUUID, timingSafeEqual } from "node:crypto";
import { on } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import * as grpc from "@grpc/grpc-js";
import * as pb from "crewline/v1";
import { HealthImplementation } from "grpc-health-check";
import { isInteger, parse, stringify } from "lossless-json"; // JSON.parse rounds integers above 2^53.

type Stream = grpc.ServerDuplexStream<pb.AgentMessage, pb.AgentMessage>;
type Message = Partial<pb.AgentMessage>;

const schema = {
  type: "object",
  required: ["balance", "terms"],
  properties: {
    balance: { type: "integer" },
    terms: {
      type: "object",
      required: ["payer", "months"],
      additionalProperties: false,
      properties: {
        payer: { type: "string" },
        months: { type: "integer", minimum: 1, maximum: 120 },
        pause: { type: "number", minimum: 0, maximum: 3600, description: "Seconds between two notices." },
      },
    },
  },
};

const description = pb.DescribeResponse.create({
  name: "instalments",
  description: "Plans payments.",
  skills: [{ name: "plan", description: "Split cents over months.", inputSchema: { json: JSON.stringify(schema) } }],
});

/** One Execute stream. Once it is cancelled or past its deadline, `signal` is aborted and `receive` throws. */
function open(stream: Stream) {
  const ended = new AbortController();
  stream.on("cancelled", () => ended.abort());
  const incoming = on(stream, "data", { signal: ended.signal, close: ["end"] });
  return {
    signal: ended.signal,
    send: (message: Message) => stream.write(pb.AgentMessage.create({ messageId: randomUUID(), ...message })),
    async receive(): Promise<pb.AgentMessage> {
      const next = await incoming.next();
      if (next.done) throw new Error("the caller closed the stream");
      return next.value[0];
    },
  };
}

async function plan(request: pb.SkillRequest, attempt: ReturnType<typeof open>): Promise<Message> {
  if (request.skillName !== "plan") return failure("SKILL_NOT_FOUND", `instalments has no skill ${request.skillName}`);
  const params = readParameters(request.parameters?.json ?? "");
  if (!params) return failure("PARAMETER_INVALID", "plan takes a balance, and terms with a payer and months");
  const { balance, payer, months, pause } = params;
  const instalments = Array<bigint>(months).fill(balance / BigInt(months));
  instalments[0] += balance % BigInt(months);

  const written = Number(request.checkpoint?.json ?? 0);
  for (let month = written + 1; month <= months; month++) {
    if (month > written + 1) await sleep(pause * 1000, undefined, { signal: attempt.signal });
    const notice = `${payer}: ${instalments[month - 1]} cents in month ${month} of ${months}\n`;
    attempt.send({ file: pb.FileChunk.create({ path: `notices/${month}.txt`, data: Buffer.from(notice) }) });
    attempt.send({ checkpoint: pb.Checkpoint.create({ state: { json: String(month) } }) });
    await attempt.receive(); // The acknowledgement: this notice will outlive the attempt.
    attempt.send({
      progress: pb.Progress.create({ percent: (100 * month) / months, message: `wrote notice ${month}` }),
    });
  }
  return { response: pb.SkillResponse.create({ result: { json: stringify({ payer, balance, instalments }) } }) };
}

function failure(code: string, message: string): Message {
  return { error: pb.SkillError.create({ code, message }) };
}

function readParameters(json: string) {
  try {
    const { balance, terms } = parse(json, null, (text) => (isInteger(text) ? BigInt(text) : Number(text))) as any;
    const [payer, months, pause] = [terms.payer, Number(terms.months), Number(terms.pause ?? 0)];
    const fits = typeof balance === "bigint" && typeof payer === "string" && months >= 1 && months <= 120;
    return fits ? { balance, payer, months, pause } : undefined;
  } catch {
    return undefined;
  }
}

async function execute(stream: Stream): Promise<void> {
  const attempt = open(stream);
  let task = "an attempt";
  try {
    const first = await attempt.receive();
    if (!first.request) {
      stream.emit("error", { code: grpc.status.INVALID_ARGUMENT, details: "the first message must hold a request" });
      return;
    }
    task = first.task;
    console.error(`${task} started, traceparent ${stream.metadata.get("traceparent")}`);
    const answer = await plan(first.request, attempt);
    attempt.send({ ...answer, context: pb.MessageContext.create({ requestId: first.messageId }) });
    stream.end();
  } catch (error) {
    console.error(`${task} stopped: ${error}`);
    stream.emit("error", error);
  }
}

const token = process.env.CREWLINE_AGENT_TOKEN;
const address = process.argv[2] ? `127.0.0.1:${process.argv[2]}` : process.env.CREWLINE_AGENT_ADDRESS;
if (!token || !address) {
  console.error("usage: CREWLINE_AGENT_TOKEN=$(crewline token --agent instalments) node dist/agent.js PORT");
  process.exit(1);
}

// Digests have one length, which timingSafeEqual needs.
const digest = (text: string) => createHash("sha256").update(text).digest();
const isAuthentic = (headers: grpc.Metadata) =>
  timingSafeEqual(digest(headers.get("authorization").join()), digest(`Bearer ${token}`));
const refusal = { code: grpc.status.UNAUTHENTICATED, details: "the token is missing or wrong" };

// The default, 4 MiB, is less than Crewline may send.
const server = new grpc.Server({ "grpc.max_receive_message_length": 96 * 1024 * 1024 });
server.addService(pb.AgentServiceService, {
  describe: (call, reply) => (isAuthentic(call.metadata) ? reply(null, description) : reply(refusal)),
  execute: (stream) => (isAuthentic(stream.metadata) ? execute(stream) : stream.emit("error", refusal)),
} satisfies pb.AgentServiceServer);
new HealthImplementation({ "": "SERVING" }).addToServer(server);
server.bindAsync(address, grpc.ServerCredentials.createInsecure(), (error, bound) => {
  if (error) throw error;
  console.error(`listening on 127.0.0.1:${bound}`);
});
