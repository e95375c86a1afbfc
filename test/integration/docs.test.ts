import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadAll } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { eventually, patienceMs } from "../support/eventually.ts";
import { type Fleet, startFleet } from "../support/fleet.ts";
import { kubectl } from "../support/kubectl.ts";
import { management, workloadServer } from "../support/planes.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));
const manual = readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".md"))
  .map((name) => join("docs", name));
const pages = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", ...manual];

const FENCE = /^( *)```(\w*).*\n([\s\S]*?)^\1```$/gm;

function read(page: string): string {
  return readFileSync(join(root, page), "utf8");
}

function manifestsIn(page: string): string[] {
  return [...read(page).matchAll(FENCE)]
    .filter(([, , language]) => language === "yaml" || language === "yml")
    .map(([, indent, , body = ""]) => body.replace(new RegExp(`^${indent}`, "gm"), ""))
    .filter((body) => /^apiVersion:/m.test(body));
}

function namespacesIn(manifests: string): Set<string> {
  const objects = loadAll(manifests) as ({ metadata?: { namespace?: string } } | null)[];
  return new Set(objects.flatMap((object) => object?.metadata?.namespace ?? []).filter((name) => name !== "default"));
}

function relativeLinksIn(page: string): string[] {
  const prose = read(page)
    .replace(FENCE, "")
    .replace(/`[^`\n]*`/g, "");
  return [...prose.matchAll(/\]\(([^)\s]+)/g)].map(([, link = ""]) => link).filter((link) => !/^[a-z]+:/.test(link));
}

/** As GitHub derives them from headings. */
function anchorsIn(page: string): string[] {
  const headings = read(page)
    .replace(FENCE, "")
    .matchAll(/^#+ (.+)$/gm);
  return [...headings].map(([, title = ""]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function resolves(page: string, link: string): boolean {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(root, target)) && (!anchor || !target.endsWith(".md") || anchorsIn(target).includes(anchor));
}

test.each(pages)("every relative link in %s leads to a file or heading that exists", (page) => {
  expect(relativeLinksIn(page).filter((link) => !resolves(page, link))).toEqual([]);
});

test("the manual's index leads to every page, in every folder", () => {
  const listed = new Set(relativeLinksIn("docs/README.md").map((link) => join("docs", link)));

  expect(manual.filter((page) => !listed.has(page))).toEqual(["docs/README.md"]);
});

test.each(pages.filter((page) => manifestsIn(page).length > 0))(
  "an API server accepts every manifest in %s under strict validation",
  async (page) => {
    const { server } = await management();
    const args = ["apply", "--server-side", "--dry-run=server", "--validate=strict", "--filename=-"];
    const manifests = manifestsIn(page).join("---\n");
    // A dry run creates nothing, so the namespaces have to be there.
    for (const name of namespacesIn(manifests)) {
      const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
      await kubectl(server, ["apply", "--server-side", "--filename=-"], JSON.stringify(namespace));
    }

    await expect(kubectl(server, args, manifests)).resolves.toContain("server dry run");
  },
);

test("the README's example reaches Ready and puts its content in the cluster", async () => {
  const fleet = await startFleet({ clusters: { oslo: { env: "production" } } });
  // The fleet sweeps only its own namespaces.
  onTestFinished(async () => {
    await fleet.kubectl(["delete", "configmap", "hello", "--namespace=default", "--ignore-not-found"]);
  });
  const [, wait = ""] = /^kubectl (wait .+)$/m.exec(read("README.md")) ?? [];

  await fleet.kubectl(["apply", "--filename=-"], manifestsIn("README.md")[0]);
  await fleet.kubectl(wait.split(" "));

  expect((await fleet.profile("hello")).status?.clusters).toMatchObject({ matched: 1, ready: 1 });
  const greeting = ["get", "configmap", "greeting", "--namespace=hello", "--output=jsonpath={.data.text}"];
  expect(await kubectl(await workloadServer(0), greeting)).toBe("hello");
});

/** A guide's first example. The fleet sweeps only its own namespaces. */
function inOwnNamespace(fleet: Fleet, page: string): string {
  return (manifestsIn(`docs/guides/${page}`)[0] ?? "").replaceAll(
    "namespace: default",
    `namespace: ${fleet.namespace}`,
  );
}

test("the guide's trigger gives a labelled Namespace its quota, and takes it away with the label", async () => {
  const fleet = await startFleet({ clusters: { oslo: { env: "production" } } });
  const oslo = (...args: string[]) => kubectl(fleet.cluster("oslo").server, args);
  const quotas = () => oslo("get", "resourcequotas", "--namespace", fleet.target, "--output=name");
  await fleet.kubectl(["apply", "--filename=-"], inOwnNamespace(fleet, "react-to-events.md"));

  await oslo("create", "namespace", fleet.target);
  await oslo("label", "namespace", fleet.target, "team=shop");
  await eventually(async () => expect(await quotas()).toBe("resourcequota/team\n"));

  await oslo("label", "namespace", fleet.target, "team-");
  await eventually(async () => expect(await quotas()).toBe(""));
});

test("the guides' classifier and health check notice a node with a GPU that is not ready", async () => {
  const fleet = await startFleet({ clusters: { oslo: { env: "production" } } });
  const { server } = fleet.cluster("oslo");
  const node = { apiVersion: "v1", kind: "Node", metadata: { name: fleet.target } };
  const status = { capacity: { "nvidia.com/gpu": "1" } };
  onTestFinished(async () => {
    await kubectl(server, ["delete", "node", fleet.target, "--ignore-not-found"]);
  });
  for (const page of ["classify-clusters.md", "watch-health.md"])
    await fleet.kubectl(["apply", "--filename=-"], inOwnNamespace(fleet, page));

  await kubectl(server, ["create", "--filename=-"], JSON.stringify({ ...node, status }));

  const labelled = ["get", "sveltosclusters", "--namespace", fleet.namespace, "--selector=gpu=true", "--output=name"];
  const checked = ["get", "clusterhealthcheck", "production", "--output=yaml"];
  // The threads for CEL and Lua have to start first, which is slow on a busy machine.
  await eventually(async () => {
    expect(await fleet.kubectl(labelled)).toContain("oslo");
    expect(await fleet.kubectl(checked)).toContain("is Degraded");
  }, 3 * patienceMs);
});
