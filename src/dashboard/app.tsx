/** The dashboard's page: its frame, and the screen for the view that the server sends. */
import { type JSX, render } from "preact";
import { useEffect } from "preact/hooks";
import { useAddress } from "./location.ts";
import type { View } from "./model.ts";
import { Notice } from "./parts.tsx";
import { ClusterScreen } from "./screens/cluster.tsx";
import { DiffScreen } from "./screens/diff.tsx";
import { FleetScreen } from "./screens/fleet.tsx";
import { InventoryScreen } from "./screens/inventory.tsx";
import { OverviewScreen } from "./screens/overview.tsx";
import { ProfileScreen } from "./screens/profile.tsx";
import { type Connection, openLink, signOut, useConnection } from "./server.ts";
import "./styles.css";

const THEME = "fleetwright-theme";
const SECTIONS = { "/": "Overview", "/fleet": "Fleet", "/inventory": "Inventory" };
const REFUSALS = { forbidden: "You may not see this", missing: "Not found", error: "This view cannot be shown" };

function App(): JSX.Element {
  const address = useAddress();
  const connection = useConnection(address);
  const { state, frame } = connection;
  // While only a filter or a page changes, the last view stays, and with it the focus.
  const view = connection.address?.split("?")[0] === location.pathname ? frame?.view : undefined;
  const warning =
    state === "lost"
      ? "The dashboard's server does not answer."
      : frame?.trouble && `The management cluster does not answer: ${frame.trouble}.`;
  const title = view && "label" in view ? view.label : SECTIONS[location.pathname as keyof typeof SECTIONS];
  useEffect(() => {
    document.title = title ? `${title} · Fleetwright` : "Fleetwright";
  }, [title]);
  return (
    <>
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <header class="top">
        <a class="brand" href="/">
          <img src="/icon.svg" alt="" /> Fleetwright
        </a>
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(([href, label]) => (
            <a key={href} href={href} aria-current={location.pathname === href ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        {state !== "signedOut" && (
          <span class={`pulse ${warning ? "failed" : frame ? "ready" : "waiting"}`}>
            {warning ? "Disconnected" : frame ? "Live" : "Connecting"}
          </span>
        )}
        <span class="quiet user">{frame?.user}</span>
        {frame?.maySignOut && (
          <button type="button" onClick={() => void signOut()}>
            Sign out
          </button>
        )}
        <button type="button" aria-label="Switch between light and dark" onClick={switchTheme}>
          <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
            <circle cx="8" cy="8" r="6" />
            <path class="solid" d="M8 2a6 6 0 0 1 0 12z" />
          </svg>
        </button>
      </header>
      <main id="main" tabIndex={-1} aria-busy={state !== "signedOut" && connection.address !== address}>
        {warning && (
          <p role="alert" class="banner failed">
            {warning} What you see may be out of date. Trying again…
          </p>
        )}
        {state === "signedOut" ? (
          <SignIn connection={connection} />
        ) : view ? (
          <Screen key={location.pathname} view={view} />
        ) : (
          !warning && <Loading />
        )}
      </main>
    </>
  );
}

function Screen({ view }: { readonly view: View }): JSX.Element {
  switch (view.kind) {
    case "overview":
      return <OverviewScreen view={view} />;
    case "fleet":
      return <FleetScreen view={view} />;
    case "profile":
      return <ProfileScreen view={view} />;
    case "diff":
      return <DiffScreen view={view} />;
    case "cluster":
      return <ClusterScreen view={view} />;
    case "inventory":
      return <InventoryScreen view={view} />;
    default:
      return <Notice title={REFUSALS[view.kind]}>{view.message}</Notice>;
  }
}

function Loading(): JSX.Element {
  return (
    <div class="loading" role="progressbar" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

function SignIn({ connection: { signInPath } }: { readonly connection: Connection }): JSX.Element {
  if (!signInPath)
    return (
      <Notice title="Open the link from your terminal">
        Each link that "fleetwright ui" prints works once, and it prints the next when one has been used.
      </Notice>
    );
  return (
    <Notice title="You are not signed in">
      <a
        class="button primary"
        href={`${signInPath}?${new URLSearchParams({ next: location.pathname + location.search }).toString()}`}
      >
        Sign in
      </a>
    </Notice>
  );
}

function switchTheme(): void {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem(THEME, style.colorScheme);
}

document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  document.querySelector("input")?.focus();
});
// A link that is pasted into a tab that is open already changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());
await openLink();
render(<App />, document.body);
