/** Runs `fleetwright ui`, and looks at it in Chromium. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect } from "vitest";
import { launchChromium } from "./chromium.ts";
import { cleanUp } from "./cleanup.ts";
import { cli } from "./cli.ts";
import { eventually, patienceMs } from "./eventually.ts";
import type { Fleet } from "./fleet.ts";
import { startProxy } from "./planes.ts";

export async function temporaryFile(text: string): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), "dashboard-"));
  cleanUp(() => rm(directory, { recursive: true }));
  await writeFile(join(directory, "file"), text);
  return join(directory, "file");
}

/** As an administrator unless a token is given, and through a proxy of its own. It stops when the test ends. */
export async function startDashboard({ management }: Fleet, token?: string, flags = ["--port=0"]) {
  const proxy = await startProxy(management.server);
  const kubeconfig = await temporaryFile(proxy.kubeconfig(token));
  const run = cli(["ui", `--controller-namespace=${management.namespace}`, ...flags], { kubeconfig });
  const stop = () => {
    run.interrupt();
    return run;
  };
  cleanUp(stop);
  const newestLink = (): string => {
    const link = run.output.stdout.match(/http\S+/g)?.at(-1);
    if (!link) throw new Error(`no link was printed: ${run.output.stderr}`);
    return link;
  };
  return { proxy, stop, newestLink, origin: new URL(await eventually(newestLink)).origin };
}

/**
 * Starts a browser for this file, and returns a way to open a page that shares nothing with the others. A script error,
 * a breach of the content security policy or a request to another origin than those visited fails the test.
 */
export function useBrowser(): (url: string, options?: BrowserContextOptions & { also?: string }) => Promise<Page> {
  let browser: Promise<Browser>;
  // Not awaited, so that it starts beside the API servers.
  beforeAll(() => void (browser = launchChromium()).catch(() => {}));
  afterAll(async () => (await browser).close());
  return async (url, { also, ...options } = {}) => {
    const baseURL = new URL(url).origin;
    const context = await (await browser).newContext({ baseURL, ...options });
    context.setDefaultTimeout(patienceMs);
    const problems: string[] = [];
    context.on("weberror", (error) => problems.push(String(error.error())));
    context.on("console", (line) => {
      if (line.text().includes("Content Security")) problems.push(line.text());
    });
    context.on("request", (request) => {
      if (![baseURL, also].includes(new URL(request.url()).origin)) problems.push(`loaded ${request.url()}`);
    });
    cleanUp(async () => {
      await context.close();
      expect(problems).toEqual([]);
    });
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
}

/** Waits for the text, in which any run of white space counts as one space. */
export function shows(where: Page | Locator, text: string | RegExp): Promise<void> {
  const part = "goto" in where ? where.locator("body") : where;
  return eventually(async () => {
    const shown = (await part.innerText()).replaceAll(/\s+/g, " ");
    expect(shown, shown).toMatch(text);
  });
}

export function section(page: Page, name: string): Locator {
  return page.getByRole("region", { name, exact: true });
}

export function follow(where: Page | Locator, name: string): Promise<void> {
  return where.getByRole("link", { name, exact: true }).first().click();
}

/** Presses a button, checks what the confirmation says it will do, confirms, and checks the answer. */
export async function act(page: Page, name: string, effect: string | RegExp, answer: string | RegExp): Promise<void> {
  await page.getByRole("button", { name, exact: true }).first().click();
  const dialog = page.getByRole("dialog");
  await shows(dialog, effect);
  await dialog.getByRole("button", { name, exact: true }).click();
  await shows(page, answer);
  await dialog.waitFor({ state: "detached" });
}
