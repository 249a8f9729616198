import * as fs from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { status } from "@grpc/grpc-js";
import { CrewlineError } from "./errors.js";
import { FileChunk } from "./gen/crewline/v1/values.js";
import type { DownloadResponse } from "./gen/crewline/v1/workspace.js";

// An upload adds this file to tell agents the git version. It is none of the user's.
const GIT_DESCRIPTION = ".crewline-git-describe";

/** Writes a download into a new or empty folder: all of it, or nothing. */
export async function save(replies: AsyncIterable<DownloadResponse>, folder: string): Promise<void> {
  await fs.mkdir(folder, { recursive: true });
  if ((await fs.readdir(folder)).length) throw new Error(`${folder} is not empty; choose a new or empty folder`);
  const staging = await fs.mkdtemp(join(folder, ".crewline-"));
  try {
    await receive(replies, staging);
    for (const name of await fs.readdir(staging)) {
      if (name !== GIT_DESCRIPTION) await fs.rename(join(staging, name), join(folder, name));
    }
  } finally {
    await fs.rm(staging, { recursive: true });
  }
}

async function receive(replies: AsyncIterable<DownloadResponse>, root: string): Promise<void> {
  const links = new Map<string, string>();
  let unfinished = "";
  for await (const { chunk = FileChunk.create() } of replies) {
    if (!staysInside(chunk)) throw badSnapshot(chunk.path, "leaves the folder");
    if (unfinished && unfinished !== chunk.path) break;
    const file = join(root, chunk.path);
    await fs.mkdir(dirname(file), { recursive: true });
    for (const depth of chunk.privateFolders) {
      await fs.chmod(join(root, ...chunk.path.split("/").slice(0, -1).slice(0, depth)), 0o700);
    }
    if (chunk.linkTarget) {
      links.set(file, chunk.linkTarget);
    } else {
      await fs.writeFile(file, chunk.data, { flag: unfinished ? "a" : "wx", mode: chunk.private ? 0o600 : 0o666 });
      if (chunk.executable && !chunk.more) {
        const { mode } = await fs.stat(file);
        await fs.chmod(file, mode | ((mode & 0o444) >> 2));
      }
    }
    unfinished = chunk.more ? chunk.path : "";
  }
  if (unfinished) throw badSnapshot(unfinished, "is cut short");
  // Links come after every file and folder, so nothing is written through one.
  for (const [file, target] of links) await fs.symlink(target, file);
}

function staysInside({ path, linkTarget: target }: FileChunk): boolean {
  const parts = path.split("/");
  if (parts.some((part) => ["", ".", ".."].includes(part))) return false;
  if (process.platform === "win32" && /[\\:]/.test(path + target)) return false;
  if (!target) return true;
  // Only a target in normal form can be judged by its text: in "a/..", "a" could itself be a link.
  const climbs = target.split("/").filter((part) => part === "..").length;
  return target === posix.normalize(target) && !posix.isAbsolute(target) && climbs < parts.length;
}

function badSnapshot(path: string, fault: string): CrewlineError {
  return new CrewlineError(status.DATA_LOSS, "BAD_SNAPSHOT", `${JSON.stringify(path)} ${fault}`);
}
