/** A Git URL as profiles write it: `git+https://HOST/REPOSITORY.git//FOLDER?ref=REF`. */
import { ReconcileError } from "../../api/failure.ts";
import { describeUrl } from "../download.ts";
import { treePath } from "../tree.ts";

export interface GitAddress {
  /** With an http, https or ssh scheme. It may hold a login. */
  readonly remote: string;
  /** Empty for the root. */
  readonly folder: string;
  /** Absent for the default branch. */
  readonly ref?: string;
}

const FORM = /^git\+((?:https?|ssh):\/\/[^/?#\s]+\/[^?#]+?)(?:\/\/([^?#]*))?(?:\?([^#]*))?$/i;

export function isGit(url: string): boolean {
  return /^git\+/i.test(url);
}

export function parseGitAddress(url: string): GitAddress {
  const invalid = (problem: string): Error => new ReconcileError("InvalidSpec", `${describeUrl(url)} ${problem}`);
  const decode = (text: string): string => {
    try {
      return decodeURIComponent(text);
    } catch {
      throw invalid("has a % that starts no escape; write it as %25");
    }
  };
  const [, remote = "", folder = "", query = ""] = FORM.exec(url.trim()) ?? [];
  if (!URL.canParse(remote)) {
    const hint = /^git\+ssh:\/\/[^/]*:[^\d/]/i.test(url) ? "; after the host comes a slash, not a colon" : "";
    throw invalid(`is not like git+https://HOST/REPOSITORY.git//FOLDER?ref=REF, or git+ssh or git+http${hint}`);
  }
  const { protocol, hostname, username, password, href } = new URL(remote);
  // Both go into ssh's configuration.
  if (protocol === "ssh:" && (password || !/^(\w[\w.-]*)?$/.test(username) || !/^[\w[][\w.:\]-]*$/.test(hostname)))
    throw invalid("has a user or host that SSH cannot take, or a password");
  if (query && !/^ref=[^&]+$/.test(query)) throw invalid("takes one parameter, ref");
  return {
    remote: href.replace(/\/+$/, ""),
    folder: treePath(decode(folder), describeUrl(url)),
    // Not as a form's field, in which the + of a version would be a space.
    ref: query ? decode(query.slice("ref=".length)).trim() : undefined,
  };
}

/** The same for a repository's HTTPS and SSH addresses, also as `git remote` shows them. */
export function repositoryNameOf(remote: string): string {
  const url = remote.includes("://") ? remote : `ssh://${remote.replace(":", "/")}`;
  if (!URL.canParse(url)) return remote;
  const { hostname, pathname } = new URL(url);
  return `${hostname}/${pathname.replace(/^\/+|(\.git)?\/*$/g, "")}`.toLowerCase();
}
