export { Client, type CallOptions, type StartOptions, type WatchOptions } from "./client.js";
export { configFromEnv, type Config } from "./connection.js";
export { CrewlineError, RunError, resultOf, type Violation } from "./errors.js";
export { decode, encode } from "./json.js";
