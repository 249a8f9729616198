export { Client } from "./client.js";
export type { CallOptions, CommandOptions, GetOptions, StartOptions, WatchOptions } from "./client.js";
export { configFromEnv, type Config } from "./connection.js";
export { CrewlineError, RunError, resultOf, type Violation } from "./errors.js";
export { decode, encode } from "./json.js";
