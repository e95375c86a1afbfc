import { type Browser, chromium } from "playwright-core";

/** The system's own, so that no browser is downloaded. `CHROMIUM` names another. */
export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
}
