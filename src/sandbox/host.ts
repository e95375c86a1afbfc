/** Everything that a sandbox holds on this machine, so that it can all be given back at once. */
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Child } from "./child.ts";
import { reservePort } from "./ports.ts";
import { createScratch } from "./scratch.ts";

export class Host {
  readonly directory: string;
  readonly #releases: (() => void | Promise<void>)[];
  #released: Promise<void> | undefined;

  private constructor(directory: string, remove: () => Promise<void>) {
    this.directory = directory;
    this.#releases = [remove];
  }

  static async create(): Promise<Host> {
    const scratch = await createScratch(join(tmpdir(), "fleetwright-"));
    return new Host(scratch.path, () => scratch.remove());
  }

  async port(): Promise<number> {
    const port = await reservePort();
    this.own(() => port.release());
    return port.number;
  }

  run(program: string, args: readonly string[], logPath: string): Child {
    this.#refuseIfReleased();
    const child = new Child(program, args, logPath);
    this.own(() => child.stop());
    return child;
  }

  /** A start that is interrupted by `release` gives back what it just took, and fails. */
  own(release: () => void | Promise<void>): void {
    if (this.#released) void release();
    this.#refuseIfReleased();
    this.#releases.push(release);
  }

  /** In the reverse of the order of taking. */
  release(): Promise<void> {
    this.#released ??= (async () => {
      for (const release of this.#releases.toReversed()) await release();
    })();
    return this.#released;
  }

  #refuseIfReleased(): void {
    if (this.#released) throw new Error("the sandbox has been stopped");
  }
}
