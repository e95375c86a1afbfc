/** Every write that took effect, on any server, in the order in which the answers came. */
import { gunzipSync } from "node:zlib";
import type { StringMap } from "../../src/api/object.ts";
import type { Revision } from "../../src/revision/revision.ts";
import type { AnyObject } from "../support/admin.ts";
import type { Exchange, FaultProxy } from "../support/proxy.ts";
import { isWrite } from "./stage.ts";

export interface Entry {
  /** Undefined for the management cluster. */
  readonly cluster?: string;
  readonly write: Exchange;
  readonly object: AnyObject;
}

export class Journal {
  readonly entries: Entry[] = [];
  /** By name. A create that a restarting server stored but never answered shows only as the 409 of the next. */
  readonly #created = new Map<string, Exchange>();

  follow(proxy: FaultProxy, cluster?: string): void {
    proxy.replies.add((write, code) => {
      if (write.verb === "create" && (code < 300 || code === 409)) this.#created.set(write.name, write);
      if (isWrite(write) && !write.isAgentState && code < 300)
        this.entries.push({ cluster, write, object: write.response<AnyObject>()! });
    });
  }

  /** The data of each ConfigMap in a revision, from the Secret that stored it. */
  contentOf(digest: string): [name: string, data: StringMap][] {
    const stored = this.#created.get(`revision-${digest}-0`);
    if (!stored) throw new Error(`revision ${digest} was never stored`);
    const [part = ""] = Object.values<string>(stored.body<AnyObject>()?.data);
    const { objects }: Revision = JSON.parse(String(gunzipSync(Buffer.from(part, "base64"))));
    return objects.map(({ manifest }) => [manifest.metadata.name, manifest.data as StringMap]);
  }
}
