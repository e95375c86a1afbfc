/** Turns a release's options into Helm's arguments. Users' text only ever follows `--flag=` or `--`. */
import { parseDuration } from "../../api/duration.ts";
import { ReconcileError } from "../../api/failure.ts";
import { OWN_PREFIX } from "../../api/labels.ts";
import { keyOf, NAMESPACE_NAME, type StringMap } from "../../api/object.ts";
import { RELEASE_NAME } from "../../api/spec/helm.ts";
import type { Release } from "../../revision/revision.ts";
import { describeRelease } from "./records.ts";

export type HelmOperation = "install" | "upgrade" | "uninstall" | "test";

/** In Helm's working directory. */
export const CHART_FILE = "./chart.tgz";

const DEFAULT_TIMEOUT_MS = 300_000;
const DEFAULT_MAX_HISTORY = 2;
const LABEL_KEY = /^([a-z\d][-a-z\d.]{0,252}\/)?[a-zA-Z\d]([-\w.]{0,61}[a-zA-Z\d])?$/;
const LABEL_VALUE = /^([a-zA-Z\d]([-\w.]{0,61}[a-zA-Z\d])?)?$/;
const HELMS_LABELS = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];

export function checkReleases(releases: readonly Release[]): void {
  const seen = new Set<string>();
  for (const release of releases) {
    const problem = seen.has(keyOf(release)) ? "it is listed twice" : problemWith(release);
    if (problem) throw new ReconcileError("InvalidSpec", `${describeRelease(release)}: ${problem}`);
    seen.add(keyOf(release));
  }
}

function problemWith({ name, namespace, options = {} }: Release): string | undefined {
  const { timeout, description, labels = {} } = options;
  if (!RELEASE_NAME.test(name)) return 'releaseName must be at most 53 lower-case letters, digits, "-" and "."';
  if (!NAMESPACE_NAME.test(namespace)) return 'releaseNamespace must be at most 63 lower-case letters, digits and "-"';
  if (timeout && parseDuration(timeout) === undefined) return "options.timeout must be a duration, such as 5m";
  if (description?.includes("\0")) return "options.description holds a NUL character";
  for (const [key, value] of Object.entries(labels)) {
    if (!LABEL_KEY.test(key) || !LABEL_VALUE.test(value)) return `options.labels: "${key}" is not a valid label`;
    if (HELMS_LABELS.includes(key) || key.startsWith(OWN_PREFIX)) return `options.labels: "${key}" is reserved`;
  }
  return undefined;
}

export function timeoutOf({ options }: Release): number {
  return Math.ceil(parseDuration(options?.timeout ?? "") || DEFAULT_TIMEOUT_MS);
}

/** Helm's timeout applies afresh to the hooks before, the wait and the hooks after, and again to undoing them. */
export function timeLimitOf(release: Release): number {
  return timeoutOf(release) * (release.options?.atomic ? 6 : 3) + 60_000;
}

export function maxHistoryOf({ options }: Release): number {
  return options?.upgradeOptions?.maxHistory ?? DEFAULT_MAX_HISTORY;
}

export function waits({ options }: Release): boolean {
  return Boolean(options?.wait || options?.atomic);
}

type Flags = Readonly<Record<string, string | boolean | undefined>>;

/** An install or upgrade reads its values from standard input. */
export function argumentsFor(operation: HelmOperation, release: Release, labels: StringMap = {}): string[] {
  const flags = {
    namespace: release.namespace,
    timeout: `${timeoutOf(release)}ms`,
    ...flagsFor(operation, release, labels),
  };
  const written = Object.entries<Flags[string]>(flags)
    .filter(([, value]) => value)
    .map(([flag, value]) => (value === true ? `--${flag}` : `--${flag}=${value}`));
  const chart = operation === "install" || operation === "upgrade" ? [CHART_FILE] : [];
  return [operation, ...written, "--", release.name, ...chart];
}

function flagsFor(operation: HelmOperation, release: Release, labels: StringMap): Flags {
  if (operation === "test") return {};
  const { options = {} } = release;
  const { installOptions: install, upgradeOptions: upgrade, uninstallOptions: uninstall } = options;
  const own = { install, upgrade, uninstall }[operation];
  const common = {
    // The strategy of Helm 3 and of Sveltos. It watches only hooks.
    wait: waits(release) && "legacy",
    "no-hooks": options.disableHooks || own?.disableHooks,
    description: options.description,
  };
  if (operation === "uninstall") {
    const cascade = uninstall?.deletionPropagation;
    return { ...common, cascade, "keep-history": uninstall?.keepHistory, "ignore-not-found": true };
  }

  const writing = {
    ...common,
    values: "-",
    labels: Object.entries({ ...options.labels, ...labels })
      .map(([key, value]) => `${key}=${value}`)
      .join(","),
    "hide-notes": true,
    "wait-for-jobs": options.waitForJobs,
    "rollback-on-failure": options.atomic,
    "skip-crds": options.skipCRDs,
    "skip-schema-validation": options.skipSchemaValidation,
    "disable-openapi-validation": options.disableOpenAPIValidation,
  };
  if (operation === "install") {
    return {
      ...writing,
      "force-conflicts": true,
      "create-namespace": install?.createNamespace ?? true,
      replace: install?.replace ?? true,
      "take-ownership": install?.takeOwnership,
    };
  }
  return {
    ...writing,
    // We trim the history, because Helm spares only a record that is still `deployed`.
    "history-max": "0",
    "server-side": String(!upgrade?.force),
    "force-conflicts": !upgrade?.force,
    "force-replace": upgrade?.force,
    // Given no values at all, Helm would otherwise keep the old ones.
    "reset-values": upgrade?.resetValues || !(upgrade?.reuseValues || upgrade?.resetThenReuseValues),
    "reuse-values": upgrade?.reuseValues,
    "reset-then-reuse-values": upgrade?.resetThenReuseValues,
    "cleanup-on-fail": upgrade?.cleanupOnFail,
    "render-subchart-notes": upgrade?.subNotes,
    "take-ownership": upgrade?.takeOwnership,
  };
}
