import { onTestFinished } from "vitest";
import { SOURCE_SECRET_TYPE } from "../../../src/api/labels.ts";
import { refusePrivate } from "../../../src/source/address.ts";
import { Charts } from "../../../src/source/charts.ts";
import { Downloader } from "../../../src/source/download.ts";
import { Urls } from "../../../src/source/urls.ts";
import { ManualClock } from "../../support/manual-clock.ts";

/** Readers of URLs and charts, with Secrets that the test hands in. */
export function startReaders({ helmBinary = "helm", timeoutMs = 20_000, allowedHosts = [] as string[] } = {}) {
  const [clock, stop, stored, listeners] = [new ManualClock(), new AbortController(), new Map(), []];
  onTestFinished(() => stop.abort());
  const secrets = { read: async ({ name }) => stored.get(name), onChange: (listener) => void listeners.push(listener) };
  const downloader = new Downloader({ timeoutMs, signal: stop.signal }, refusePrivate(allowedHosts));
  const putSecret = (name: string, values: Record<string, string | Buffer>, type = SOURCE_SECRET_TYPE) => {
    const data = Object.fromEntries(
      Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]),
    );
    const metadata = { namespace: "default", name };
    stored.set(name, { metadata, type, data });
    for (const listener of listeners) listener(`default/${name}`);
    return metadata;
  };
  const urls = new Urls(downloader, secrets, clock, stop.signal);
  return {
    clock,
    putSecret,
    urls,
    charts: new Charts({ downloader, secrets, clock, helmBinary, signal: stop.signal }),
  };
}

export function times<T>(count: number, work: () => Promise<T>): Promise<T[]> {
  return Promise.all(Array.from({ length: count }, work));
}

export async function failure(work: Promise<unknown>): Promise<string> {
  return work.then(
    () => "no failure",
    ({ reason, message }) => `${reason}: ${message}`,
  );
}
