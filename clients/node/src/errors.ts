import { status, type ServiceError } from "@grpc/grpc-js";
import { BadRequest, ErrorInfo } from "nice-grpc-error-details";
import { Status } from "nice-grpc-error-details/lib/proto/google/rpc/status.js";
import { State, type Run } from "./gen/crewline/v1/run.js";
import { decode } from "./json.js";

export interface Violation {
  field: string;
  description: string;
}

/** A call that was refused or got no answer. */
export class CrewlineError extends Error {
  override readonly name = "CrewlineError";

  constructor(
    readonly status: status,
    /** A stable code, such as PARAMETER_INVALID; empty if the status is gRPC's own. */
    readonly reason: string,
    message: string,
    readonly suggestedFix = "",
    readonly violations: readonly Violation[] = [],
  ) {
    super(message);
  }
}

/** A run that has not completed. `run.error` has the code, details and suggested fix. */
export class RunError extends Error {
  override readonly name = "RunError";

  constructor(readonly run: Run) {
    super(run.error?.message ?? `the run is ${State[run.state]}`);
  }
}

/** A completed run's result. Throws RunError for any other run. */
export function resultOf(run: Run): unknown {
  if (run.state !== State.STATE_COMPLETED) throw new RunError(run);
  return decode(run.result);
}

// gRPC words a link that breaks in mid-call in several ways.
const BROKEN = [status.CANCELLED, status.INTERNAL, status.UNKNOWN];

/** Turns a gRPC status into a CrewlineError, and leaves any other error as it is. */
export function translate(error: unknown): unknown {
  if (!(error instanceof Error && "metadata" in error)) return error;
  const { code, details: message, metadata } = error as ServiceError;
  const details = metadata.get("grpc-status-details-bin").flatMap((x) => Status.decode(x as Buffer).details);
  const packed = (type: string) => details.find((x) => x.typeUrl.endsWith(`/${type}`))?.value ?? new Uint8Array();
  const info = ErrorInfo.decode(packed(ErrorInfo.$type));
  return new CrewlineError(
    !info.reason && BROKEN.includes(code) ? status.UNAVAILABLE : code,
    info.reason,
    message,
    info.metadata["suggested_fix"],
    BadRequest.decode(packed(BadRequest.$type)).fieldViolations,
  );
}

export function hasStatus(error: unknown, code: status): error is CrewlineError {
  return error instanceof CrewlineError && error.status === code;
}
