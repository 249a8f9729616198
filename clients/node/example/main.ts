// Runs a workflow or a skill, prints its events, asks its questions, and saves its files.
// It also sends a signal, and lists the runs that have a label.
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { Client, configFromEnv, CrewlineError, encode, resultOf, RunError } from "crewline";
import { RunView, State, type Run } from "crewline/v1";

const quote = JSON.stringify;
const keyboard = createInterface({ input: process.stdin });
const answers = keyboard[Symbol.asyncIterator]();

/** Reads KEY=VALUE. */
function label(text = ""): Record<string, string> | undefined {
  const [key, ...value] = text.split("=");
  return value.length > 0 ? { [key]: value.join("=") } : undefined;
}

async function execute(client: Client, args: string[]) {
  if (args[0] === "--signal") {
    const [, to, name, json] = args;
    console.log(`run ${(await client.signal(label(to) ?? to, name, { json })).runId}`);
  } else if (args[0] === "--list") {
    for await (const run of client.list({ labels: label(args[1]) })) console.log(`run ${run.runId} ${State[run.state]}`);
  } else {
    await follow(client, args);
  }
}

async function follow(client: Client, [target, parametersFile, folder, requestId, labelText]: string[]) {
  const parameters = { json: new TextDecoder("utf-8", { fatal: true }).decode(await readFile(parametersFile)) };
  const job = target.includes("/") ? { skill: target, parameters } : { workflow: target, parameters };
  let run = await client.start({ ...job, labels: label(labelText) }, { requestId, view: RunView.RUN_VIEW_BASIC });
  console.log(`run ${run.runId}`);

  let after = 0n;
  for (let waiting = true; waiting; ) {
    const interrupted = new AbortController();
    const interrupt = () => interrupted.abort();
    process.once("SIGINT", interrupt);
    try {
      for await (const event of client.watch(run.runId, { after, untilPaused: true, signal: interrupted.signal })) {
        after = event.sequence;
        console.log(`event ${event.sequence} ${event.type} ${quote(event.message)}`);
      }
    } catch (error) {
      if (!interrupted.signal.aborted) throw error;
      await client.cancel(run.runId);
      continue;
    } finally {
      process.off("SIGINT", interrupt);
    }
    run = await client.get(run.runId, { view: RunView.RUN_VIEW_STEPS });
    waiting = await ask(client, run);
  }

  console.log(`result ${encode(resultOf(run)).json}`);
  if (folder) await client.download(run.snapshotId, folder);
}

/** Puts a paused run's question or an owed undo to the user, and says whether the run has more to do. */
async function ask(client: Client, run: Run): Promise<boolean> {
  if (run.owedUndos.length > 0) {
    console.log(`owed ${quote(run.owedUndos.join(", "))}: try the undo again? [y/n]`);
    if ((await answers.next()).value !== "y") return false;
    await client.undo(run.runId);
    return true;
  }
  const step = run.steps.find((x) => x.approval || x.wait?.kind === "answer");
  if (run.state !== State.STATE_PAUSED || !step) return [State.STATE_RUNNING, State.STATE_PENDING].includes(run.state);
  if (step.wait?.kind === "answer") {
    console.log(`question ${quote(step.wait.message)} [JSON]`);
    const { value: json } = await answers.next();
    if (json) await client.answerQuestion(run.runId, step, { json });
    return Boolean(json);
  }
  console.log(`question ${quote(step.approval)} [y/n/cancel]`);
  const { value: answer } = await answers.next();
  if (answer === "y" || answer === "n") await client.answer(run.runId, step, answer === "y");
  else if (answer === "cancel") await client.cancel(run.runId);
  else return false;
  return true;
}

const args = process.argv.slice(2);
if (args.length < 2) {
  console.error(`usage: main.js WORKFLOW|AGENT/SKILL PARAMETERS.json [FOLDER [REQUEST_ID [KEY=VALUE]]]
       main.js --signal RUN|KEY=VALUE NAME JSON
       main.js --list KEY=VALUE`);
  process.exit(2);
}
let client: Client | undefined;
try {
  client = new Client({ ...configFromEnv(), patienceMs: Number(process.env.PATIENCE_SECONDS) * 1000 || undefined });
  await execute(client, args);
} catch (error) {
  if (error instanceof CrewlineError) {
    console.error(`status ${error.status} ${error.reason}: ${quote(error.message)}`);
    for (const { field, description } of error.violations) console.error(`field ${quote(field)}: ${quote(description)}`);
    console.error(`fix ${quote(error.suggestedFix)}`);
  } else if (error instanceof RunError) {
    console.error(`${State[error.run.state]} ${error.run.error?.code ?? ""}: ${quote(error.message)}`);
    console.error(`fix ${quote(error.run.error?.suggestedFix ?? "")}`);
  } else {
    console.error(String(error));
  }
  process.exitCode = 1;
} finally {
  client?.close();
  keyboard.close();
}
