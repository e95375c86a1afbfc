/** The programs that a sandbox and its controller run. */
import { access, constants, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { runProcess } from "../runtime/process.ts";

/** Absolute paths. */
export interface Binaries {
  readonly etcd: string;
  readonly kubeApiserver: string;
  readonly kubectl: string;
  /** Not part of the envtest release. */
  readonly kubeControllerManager?: string;
}

/** Absolute paths. */
export interface ContentTools {
  readonly helm: string;
  readonly kustomize: string;
}

interface Tool {
  readonly file: string;
  readonly condaPackage: string;
  readonly required: boolean;
  /** One that reports an older major version, or none, is passed over. */
  readonly oldest?: { readonly major: number; readonly args: readonly string[] };
}

/** Programs that are installed together. `T` holds their paths. */
export interface Kit<T> {
  readonly title: string;
  readonly tools: Readonly<Record<keyof T, Tool>>;
}

export const controlPlane: Kit<Binaries> = {
  title: "the Kubernetes binaries",
  tools: {
    etcd: { file: "etcd", condaPackage: "etcd", required: true },
    kubeApiserver: { file: "kube-apiserver", condaPackage: "kubernetes-server=1.34", required: true },
    kubectl: { file: "kubectl", condaPackage: "kubernetes-client=1.34", required: true },
    kubeControllerManager: { file: "kube-controller-manager", condaPackage: "kubernetes-server=1.34", required: false },
  },
};

export const contentTools: Kit<ContentTools> = {
  title: "Helm and Kustomize",
  tools: {
    helm: {
      file: "helm",
      condaPackage: "kubernetes-helm=4.2",
      required: true,
      oldest: { major: 4, args: ["version", "--short"] },
    },
    kustomize: {
      file: "kustomize",
      condaPackage: "kustomize=5.8",
      required: true,
      oldest: { major: 5, args: ["version"] },
    },
  },
};

export function toolsOf<T>({ tools }: Kit<T>): Tool[] {
  return Object.values(tools);
}

export function condaPackages<T>(kit: Kit<T>): string[] {
  return [...new Set(toolsOf(kit).map(({ condaPackage }) => condaPackage))];
}

type Search<T> = { readonly found: T } | { readonly missing: string[] };

/** Each tool comes from the first of the directories that has it. */
export async function searchTools<T>(kit: Kit<T>, directories: readonly string[]): Promise<Search<T>> {
  const found: Record<string, string> = {};
  const missing: string[] = [];
  for (const [key, { file, required, oldest }] of Object.entries<Tool>(kit.tools)) {
    const path = await findExecutable(file, directories, oldest);
    if (path) found[key] = path;
    else if (required) missing.push(oldest ? `${file} ${oldest.major} or later` : file);
  }
  return missing.length > 0 ? { missing } : { found: found as T };
}

export async function findExecutable(
  file: string,
  directories: readonly string[],
  oldest?: Tool["oldest"],
): Promise<string | undefined> {
  for (const directory of directories) {
    const path = resolve(directory, file);
    if ((await isExecutable(path)) && (!oldest || (await majorVersion(path, oldest.args)) >= oldest.major)) return path;
  }
  return undefined;
}

async function majorVersion(program: string, args: readonly string[]): Promise<number> {
  const result = await runProcess(program, args, { timeoutMs: 60_000 }).catch(() => undefined);
  return Number(/v(\d+)\.\d/.exec(result?.stdout ?? "")?.[1] ?? 0);
}

async function isExecutable(path: string): Promise<boolean> {
  try {
    await access(path, constants.X_OK);
    return (await stat(path)).isFile();
  } catch {
    return false;
  }
}
