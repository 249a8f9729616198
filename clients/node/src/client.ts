import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import * as grpc from "@grpc/grpc-js";
import { channelFor, metadataFor, type Config } from "./connection.js";
import { save } from "./download.js";
import { hasStatus, translate } from "./errors.js";
import {
  GetRunRequest,
  Job,
  ListRunsRequest,
  OrchestratorServiceService as runs,
  WatchRunRequest,
} from "./gen/crewline/v1/orchestrator.js";
import { RunView, type Event, type Run, type Step } from "./gen/crewline/v1/run.js";
import type { Json } from "./gen/crewline/v1/values.js";
import { DownloadRequest, WorkspaceServiceService as files } from "./gen/crewline/v1/workspace.js";

export interface CallOptions {
  /** Ends the call with the signal's reason. The run goes on. */
  signal?: AbortSignal;
}

export interface GetOptions extends CallOptions {
  /** How much of the run is returned. All of it by default. */
  view?: RunView;
}

export interface CommandOptions extends GetOptions {
  /** With the same id, a command is applied once. Random by default. */
  requestId?: string;
}

export type StartOptions = CommandOptions;

export interface WatchOptions extends CallOptions {
  after?: bigint;
  types?: string[];
  untilPaused?: boolean;
}

type Method<Request, Reply> = grpc.MethodDefinition<Request, Reply>;
type Command = { requestId: string; view: RunView };

/** Starts, follows and steers runs. A refusal, or an orchestrator that stays away, is a CrewlineError. */
export class Client {
  readonly #channel: grpc.Client;
  readonly #metadata: grpc.Metadata;
  readonly #patienceMs: number;
  readonly #timeoutMs: number;

  constructor(config: Config) {
    this.#channel = new grpc.Client(...channelFor(config));
    this.#metadata = metadataFor(config);
    this.#patienceMs = config.patienceMs ?? 20_000;
    this.#timeoutMs = config.timeoutMs ?? 300_000;
  }

  close(): void {
    this.#channel.close();
  }

  /** The same `requestId` and job give the same run again. */
  async start(job: Partial<Job>, options: StartOptions = {}): Promise<Run> {
    return this.#command(runs.startRun, { job: Job.fromPartial(job), wait: undefined }, options);
  }

  async get(runId: string, { view, signal }: GetOptions = {}): Promise<Run> {
    const request = GetRunRequest.create({ runId, view });
    return (await this.#persist(() => this.#unary(runs.getRun, request, signal), signal)).run!;
  }

  /** The runs that fit the filter, newest first and without their steps. */
  async *list(filter: Partial<ListRunsRequest> = {}, { signal }: CallOptions = {}): AsyncGenerator<Run, void> {
    const request = ListRunsRequest.create(filter);
    do {
      const page = await this.#persist(() => this.#unary(runs.listRuns, request, signal), signal);
      yield* page.runs;
      request.pageToken = page.nextPageToken;
    } while (request.pageToken);
  }

  /** Each event once and in order, across restarts. It ends only when the run has or, with `untilPaused`, is paused. */
  async *watch(runId: string, options: WatchOptions = {}): AsyncGenerator<Event, void> {
    const { after = 0n, types = [], untilPaused = false, signal } = options;
    const request = WatchRunRequest.create({ runId, afterSequence: after, types, untilPaused });
    let pause = this.#patience(signal);
    for (;;) {
      let opened = Infinity;
      try {
        // A quiet stream shows no sign of having connected, so a small call goes first.
        await this.#unary(runs.listRuns, ListRunsRequest.create({ pageSize: 1 }), signal);
        opened = performance.now();
        for await (const { event } of this.#stream(runs.watchRun, { ...request }, Infinity, signal)) {
          pause = this.#patience(signal);
          request.afterSequence = event!.sequence;
          yield event!;
        }
        return;
      } catch (error) {
        if (performance.now() - opened > 1000) pause = this.#patience(signal);
        await pause(error);
      }
    }
  }

  /** Approves or rejects the question in `step.approval`. It is refused if the step has since asked again. */
  async answer(
    runId: string,
    step: Pick<Step, "id" | "approval"> & Partial<Pick<Step, "wait">>,
    approved: boolean,
    { comment = "", ...options }: CommandOptions & { comment?: string } = {},
  ): Promise<Run> {
    if (!step.approval) throw new TypeError("the step asks nothing; pass one whose `approval` is set");
    const asked = { stepId: step.id, question: step.approval, approvalId: step.wait?.id ?? "" };
    return this.#command(runs.resolveApproval, { runId, ...asked, approved, comment }, options);
  }

  /** Gives a value to a step whose `wait` is of the kind "answer". It is refused if the step has since asked again. */
  async answerQuestion(
    runId: string,
    step: Pick<Step, "id" | "wait">,
    value: Json,
    options: CommandOptions = {},
  ): Promise<Run> {
    if (step.wait?.kind !== "answer") throw new TypeError('the step asks for no value; its `wait` must be an "answer"');
    return this.#command(runs.answerQuestion, { runId, stepId: step.id, questionId: step.wait.id, value }, options);
  }

  /** Sends a signal to a run by its id, or to the one open run with these labels. It is kept until a step waits. */
  signal(run: string | Record<string, string>, name: string, value?: Json, options: CommandOptions = {}): Promise<Run> {
    const to = typeof run === "string" ? { runId: run, labels: {} } : { runId: "", labels: run };
    return this.#command(runs.signalRun, { ...to, name, value }, options);
  }

  /** Stops a run, which may still be undoing its steps when this returns. */
  cancel(runId: string, options: CommandOptions = {}): Promise<Run> {
    return this.#command(runs.cancelRun, { runId }, options);
  }

  /** Tries again the undos in a failed or cancelled run's `owedUndos`. Watch the run until it has ended again. */
  undo(runId: string, options: CommandOptions = {}): Promise<Run> {
    return this.#command(runs.undoRun, { runId, thisEnvironment: false }, options);
  }

  /** Writes a snapshot into a new or empty folder. A download that fails leaves the folder empty. */
  async download(snapshotId: string, folder: string, { signal }: CallOptions = {}): Promise<void> {
    const request = DownloadRequest.create({ snapshotId });
    const replies = () => this.#stream(files.download, request, Date.now() + this.#timeoutMs, signal);
    await this.#persist(() => save(replies(), folder), signal);
  }

  /** Every repeat has the same request id, so that a command whose reply was lost is applied once. */
  async #command<Request extends Command>(
    method: Method<Request, { run: Run | undefined }>,
    fields: Omit<Request, keyof Command>,
    { requestId, view = RunView.RUN_VIEW_FULL, signal }: CommandOptions,
  ): Promise<Run> {
    const request = { ...fields, requestId: requestId || randomUUID(), view } as Request;
    return (await this.#persist(() => this.#unary(method, request, signal), signal)).run!;
  }

  async #persist<Reply>(work: () => Promise<Reply>, signal?: AbortSignal): Promise<Reply> {
    const pause = this.#patience(signal);
    for (;;) {
      try {
        return await work();
      } catch (error) {
        await pause(error);
      }
    }
  }

  /** Gives a function that waits a moment if the orchestrator is away and patience lasts, and otherwise throws. */
  #patience(signal?: AbortSignal): (failure: unknown) => Promise<void> {
    let awaySince: number | undefined;
    return async (failure) => {
      signal?.throwIfAborted();
      const error = translate(failure);
      awaySince ??= performance.now();
      if (!hasStatus(error, grpc.status.UNAVAILABLE) || performance.now() - awaySince >= this.#patienceMs) throw error;
      await sleep(200);
    };
  }

  async #unary<Request, Reply>(method: Method<Request, Reply>, request: Request, signal?: AbortSignal): Promise<Reply> {
    signal?.throwIfAborted();
    let call: grpc.ClientUnaryCall | undefined;
    const cancel = () => call?.cancel();
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        call = this.#channel.makeUnaryRequest(
          method.path,
          method.requestSerialize,
          method.responseDeserialize,
          request,
          this.#metadata,
          { deadline: Date.now() + this.#timeoutMs },
          (error, reply) => (error ? reject(error) : resolve(reply!)),
        );
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  async *#stream<Request, Reply>(
    method: Method<Request, Reply>,
    request: Request,
    deadline: number,
    signal?: AbortSignal,
  ): AsyncGenerator<Reply, void> {
    signal?.throwIfAborted();
    const { path, requestSerialize: serialize, responseDeserialize: deserialize } = method;
    const call = this.#channel.makeServerStreamRequest(path, serialize, deserialize, request, this.#metadata, {
      deadline,
    });
    // The iterator can end before the status is known, and only the status tells a whole stream from a cut one.
    const failure = new Promise((resolve) => call.on("error", resolve).on("status", () => resolve(undefined)));
    const cancel = () => call.cancel();
    signal?.addEventListener("abort", cancel);
    try {
      yield* call;
      if (await failure) throw await failure;
    } finally {
      signal?.removeEventListener("abort", cancel);
      cancel();
    }
  }
}
