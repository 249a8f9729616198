import { isInteger, parse, stringify } from "lossless-json";
import type { Json } from "./gen/crewline/v1/values.js";

/** Makes a job's parameters or context. A bigint keeps every digit. */
export function encode(value: unknown): Json {
  return { json: stringify(value) };
}

/** Reads a result or an event's data. An integer too large for a number is a bigint. */
export function decode(value: Json | undefined): unknown {
  if (!value?.json) return null;
  return parse(value.json, null, exactly);
}

function exactly(text: string): number | bigint {
  return isInteger(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text);
}
