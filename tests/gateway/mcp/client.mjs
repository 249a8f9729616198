// Uses Crewline through the official TypeScript clients, and prints what each saw on each transport.
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, command] = process.argv.slice(2);
const { TOKEN, ...env } = process.env;
const info = { name: "test", version: "1" };
const capabilities = { elicitation: { form: {} } };

const second = (mode) => ({
  client: () => new v2.Client(info, { capabilities, versionNegotiation: { mode } }),
  Http: v2.StreamableHTTPClientTransport,
  Stdio: Stdio2,
  elicitation: "elicitation/create",
  call: (client, request, options) => client.callTool(request, options),
});
const first = {
  client: () => new Client1(info, { capabilities }),
  Http: Http1,
  Stdio: Stdio1,
  elicitation: ElicitRequestSchema,
  call: (client, request, options) => client.callTool(request, undefined, options),
};

async function use(sdk, transport) {
  const seen = { progress: false };
  const client = sdk.client();
  client.setRequestHandler(sdk.elicitation, () => ({ action: "accept", content: { decision: "approve" } }));
  const tell = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (revision) => {
    seen.revision = revision;
    tell?.(revision);
  };
  await client.connect(transport);
  const onprogress = ({ message }) => (seen.progress ||= message.includes("Halfway"));
  const call = (name, args) => sdk.call(client, { name, arguments: args }, { onprogress });

  const { tools } = await client.listTools();
  seen.required = tools.find((tool) => tool.name === "a_code-review").inputSchema.required;
  const done = (await call("a_do", { value: "Ада" })).structuredContent;
  seen.result = done.result;
  seen.read = (await call("get_run", { run_id: done.run_id })).structuredContent.result;
  const failed = await call("a_do", { script: [["fail"]] });
  seen.error = failed.isError && failed.structuredContent.error.code;
  const asked = (await call("a_do", { script: [["progress", 50, "Halfway"], ["approve", "Go?"]] })).structuredContent;
  seen.approval = asked.state === "COMPLETED" ? "form" : asked.waiting_for_a_person[0].link && "link";
  await client.close();
  return seen;
}

const seen = {};
for (const [name, sdk] of Object.entries({ v2: second("auto"), "v2 legacy": second("legacy"), v1: first })) {
  const requestInit = { headers: { authorization: `Bearer ${TOKEN}` } };
  seen[`${name} http`] = await use(sdk, new sdk.Http(new URL(url), { requestInit }));
  seen[`${name} stdio`] = await use(sdk, new sdk.Stdio({ command, args: ["mcp"], env }));
}
console.log(JSON.stringify(seen));
