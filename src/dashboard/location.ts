/** All that a view shows is in its address, so every one has a link. */
import { useEffect, useState } from "preact/hooks";

function here(): string {
  return location.pathname + location.search;
}

export function go(href: string, isReplacement = false): void {
  history[isReplacement ? "replaceState" : "pushState"](null, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function parameter(name: string): string {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/** The present address with other parameters. A new filter starts again at the first page. */
export function hrefWith(changes: Readonly<Record<string, string>>): string {
  const query = new URLSearchParams(location.search);
  if (!("page" in changes || "columns" in changes)) for (const name of ["page", "columns"]) query.delete(name);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return location.pathname + (query.size > 0 ? `?${query.toString()}` : "");
}

/** Plain clicks on the page's own links change the view without loading the page again. */
export function useAddress(): string {
  const [address, setAddress] = useState(here);
  useEffect(() => {
    addEventListener("popstate", () => setAddress(here()));
    addEventListener("click", (event) => {
      const link = (event.target as Element).closest("a");
      const isPlain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
      if (!isPlain || link?.origin !== location.origin || link.hash || link.pathname.startsWith("/auth/")) return;
      event.preventDefault();
      const isElsewhere = link.pathname !== location.pathname;
      go(link.pathname + link.search);
      if (!isElsewhere) return;
      scrollTo(0, 0);
      document.querySelector("main")?.focus({ preventScroll: true });
    });
  }, []);
  return address;
}
