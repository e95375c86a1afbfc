/** One request through a proxy, in the words of the Kubernetes API, and how tests pick requests out. */
import type { IncomingHttpHeaders } from "node:http";
import type { KubeObject } from "../../../src/api/object.ts";

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete";

export const writeVerbs: readonly Verb[] = ["create", "update", "patch", "delete"];

export const AGENT_NAMESPACE_PREFIX = "agent-home-";

export interface WatchLine {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  readonly object: KubeObject;
}

type Field =
  "verb" | "group" | "resource" | "subresource" | "namespace" | "name" | "dryRun" | "path" | "code" | "isVersionCheck";

/** Every field given must be equal, or among the values listed. `subresource: ""` means the object itself. */
export type Match =
  { readonly [F in Field]?: Exchange[F] | readonly Exchange[F][] } | ((exchange: Exchange) => boolean);

export function matches(exchange: Exchange, match: Match): boolean {
  if (typeof match === "function") return match(exchange);
  return Object.entries(match).every(([field, wanted]) => [wanted].flat().includes(exchange[field as Field]));
}

const resourcePath = /^\/(?:api|apis\/(?<group>[^/]+))\/[^/]+\/(?<rest>.+)$/;
const methodVerbs: Readonly<Record<string, Verb>> = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };

/** Parts that a request does not have are empty: `/version` and discovery are a `get` of no resource. */
export class Exchange {
  readonly verb: Verb;
  readonly group: string;
  readonly resource: string;
  readonly subresource: string;
  readonly namespace: string;
  /** For a create, the name in its body. */
  readonly name: string;
  readonly dryRun: boolean;
  readonly path: string;
  readonly query: URLSearchParams;
  /** A list of one, which only asks for the server's version. It follows any watch that the server ends. */
  readonly isVersionCheck: boolean;
  /** What the client was told; undefined while it has been told nothing. */
  code: number | undefined;
  /** Whether a rule stood in for the API server. */
  injected = false;
  open = true;
  responseBytes: Buffer | undefined;
  /** What a watch has passed on to its client. */
  readonly events: WatchLine[] = [];

  constructor(
    readonly method: string,
    readonly url: string,
    readonly headers: IncomingHttpHeaders,
    readonly httpVersion: string,
    readonly bytes: Buffer,
  ) {
    const [path = "", query] = url.split("?");
    const { group = "", rest = "" } = resourcePath.exec(path)?.groups ?? {};
    const parts = rest.split("/").map(decodeURIComponent);
    const isInNamespace = parts[0] === "namespaces" && !["status", "finalize", undefined].includes(parts[2]);
    const [resource = "", name = "", subresource = ""] = isInNamespace ? parts.slice(2) : parts;

    this.path = path;
    this.query = new URLSearchParams(query);
    this.group = group;
    this.resource = resource;
    this.subresource = subresource;
    this.namespace = isInNamespace ? (parts[1] ?? "") : "";
    this.dryRun = this.query.has("dryRun");
    this.verb = methodVerbs[method] ?? (this.query.has("watch") ? "watch" : resource && !name ? "list" : "get");
    this.isVersionCheck = this.verb === "list" && this.query.get("limit") === "1";
    this.name = name || (this.verb === "create" ? (this.body()?.metadata?.name ?? "") : "");
  }

  /** Whether it is an agent's request for its own state, and so no part of deploying. */
  get isAgentState(): boolean {
    return this.namespace.startsWith(AGENT_NAMESPACE_PREFIX);
  }

  /** The request's body, if it is JSON. */
  body<T = KubeObject>(): T | undefined {
    return parse(this.bytes);
  }

  response<T = KubeObject>(): T | undefined {
    return parse(this.responseBytes);
  }

  /** Such as `update clustersummaries/status fleet/web 200`. */
  toString(): string {
    const target = this.resource
      ? [
          [this.resource, this.subresource],
          [this.namespace, this.name],
        ].map((part) => part.filter(Boolean).join("/"))
      : [this.path];
    return [this.verb, ...target, this.dryRun && "(dry run)", this.code].filter(Boolean).join(" ");
  }

  /** Keeps a failed assertion about requests readable. */
  toJSON(): string {
    return this.toString();
  }
}

function parse<T>(bytes: Buffer | undefined): T | undefined {
  try {
    return JSON.parse(String(bytes));
  } catch {
    return undefined;
  }
}
