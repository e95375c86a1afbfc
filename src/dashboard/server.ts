/** The page's side of its talk with the server. */
import { useEffect, useState } from "preact/hooks";
import type { Action, Frame } from "./model.ts";

const KEY = "fleetwright-key";
const RETRY_MS = 1500;
/** The server writes at least every ten seconds. */
const SILENCE_MS = 30_000;

export interface Connection {
  readonly state: "connecting" | "live" | "lost" | "signedOut";
  /** The last one that came, and the address that it is for. */
  readonly frame?: Frame;
  readonly address?: string;
  readonly signInPath?: string;
}

/** Exchanges the token in a printed link for this browser's key, and takes it out of the address bar. */
export async function openLink(): Promise<void> {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const response = await fetch("/auth/link", { method: "POST", headers: { authorization: `Bearer ${token}` } }).catch(
    () => undefined,
  );
  if (response?.ok) localStorage.setItem(KEY, await response.text());
}

function request(path: string, init: RequestInit = {}): Promise<Response> {
  const key = localStorage.getItem(KEY);
  return fetch(path, { ...init, headers: key ? { authorization: `Bearer ${key}` } : {} });
}

export async function signOut(): Promise<void> {
  await request("/auth/sign-out", { method: "POST" });
  location.assign("/");
}

/** Resolves with what the command said, and rejects with why it failed. */
export async function steer(profileHref: string, { verb, target }: Action): Promise<string> {
  const query = new URLSearchParams({ verb, ...(target && { target }) });
  const response = await request(`/api${profileHref}?${query.toString()}`, { method: "POST" });
  const text = await response.text();
  if (response.ok) return text;
  throw new Error(response.status === 401 ? "You are no longer signed in." : text);
}

/** Only the view that is open is streamed, and none while the tab is hidden, since a browser has few connections. */
export function useConnection(address: string): Connection {
  const [connection, setConnection] = useState<Connection>({ state: "connecting" });
  const [isHidden, setHidden] = useState(false);
  useEffect(() => document.addEventListener("visibilitychange", () => setHidden(document.hidden)), []);
  useEffect(() => {
    const left = new AbortController();
    const update = (change: Partial<Connection>): void => {
      if (!left.signal.aborted) setConnection((before) => ({ ...before, ...change }));
    };
    const follow = async (): Promise<void> => {
      while (!left.signal.aborted) {
        const signInPath = await stream(address, left.signal, (frame) =>
          update({ state: "live", frame, address }),
        ).catch(() => undefined);
        if (signInPath !== undefined) return update({ state: "signedOut", frame: undefined, signInPath });
        update({ state: "lost" });
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    };
    if (!isHidden) void follow();
    return () => left.abort();
  }, [address, isHidden]);
  return connection;
}

/** Resolves with where to sign in if the server does not know us, and otherwise when the stream ends. */
async function stream(
  address: string,
  signal: AbortSignal,
  onFrame: (frame: Frame) => void,
): Promise<string | undefined> {
  const silent = new AbortController();
  const response = await request(`/api/view${address}`, { signal: AbortSignal.any([signal, silent.signal]) });
  if (response.status === 401) return response.text();
  const reader = response.ok ? response.body?.pipeThrough(new TextDecoderStream()).getReader() : undefined;
  for (let rest = ""; reader; ) {
    const timer = setTimeout(() => silent.abort(), SILENCE_MS);
    const { value } = await reader.read().finally(() => clearTimeout(timer));
    if (value === undefined) break;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    const newest = lines.findLast(Boolean);
    if (newest) onFrame(JSON.parse(newest) as Frame);
  }
  return undefined;
}
