import type { JSX } from "preact";
import type { DiffView } from "../model.ts";
import { Notice } from "../parts.tsx";

const KINDS: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "quiet" };

export function DiffScreen({
  view: { profile, title, charts, files, isCut },
}: {
  readonly view: DiffView;
}): JSX.Element {
  return (
    <>
      <p class="quiet">
        <a href={profile.href}>{profile.label}</a>
      </p>
      <h1>{title}</h1>
      {charts.map((chart) => (
        <p key={chart} class="lead">
          Chart {chart}
        </p>
      ))}
      {files.length === 0 && <Notice title="No file differs" />}
      {files.map(({ name, note, lines }) => (
        <section key={name} class="card diff" aria-label={name}>
          <h2>{name}</h2>
          {note ? (
            <p class="quiet">{note}</p>
          ) : (
            <pre>
              {lines.map((line, at) => (
                <span key={at} class={KINDS[line.charAt(0)]}>
                  {line}
                </span>
              ))}
            </pre>
          )}
        </section>
      ))}
      {isCut && <Notice title="This diff is cut short">"fleetwright rollout diff" prints all of it.</Notice>}
    </>
  );
}
