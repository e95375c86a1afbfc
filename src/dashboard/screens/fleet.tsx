import type { JSX } from "preact";
import { parameter } from "../location.ts";
import type { Matrix } from "../model.ts";
import { Choice, Filter, Notice, Pager } from "../parts.tsx";
import { Icon, number, TONES } from "../tones.tsx";

const STEPS: Readonly<Record<string, readonly [down: number, across: number]>> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

export function FleetScreen({ view: { counts, columns, rows, problem } }: { readonly view: Matrix }): JSX.Element {
  return (
    <>
      <h1>Fleet</h1>
      <div class="toolbar">
        <Filter name="labels" label="Labels" hint="env=production" />
        <Filter name="cluster" label="Cluster" hint="Part of a name" />
        <Filter name="profile" label="Profile" hint="Part of a name" />
      </div>
      <div class="toolbar">
        <nav class="choices" aria-label="State">
          <Choice name="state" value="">
            All
          </Choice>
          {TONES.filter((tone) => counts[tone] || parameter("state") === tone).map((tone) => (
            <Choice key={tone} name="state" value={tone}>
              <Icon tone={tone} /> {number(counts[tone] ?? 0)} {tone}
            </Choice>
          ))}
        </nav>
        <Pager of={columns} noun="profiles" name="columns" />
        <Pager of={rows} noun="clusters" />
      </div>
      {rows.total === 0 ? (
        <Notice title={location.search ? "No cluster fits these filters" : "No clusters yet"}>
          {problem ?? (location.search ? <a href="/fleet">Clear them</a> : 'Add one with "fleetwright register".')}
        </Notice>
      ) : (
        <div class="card scroll">
          <table class="matrix" onKeyDown={moveFocus}>
            <thead>
              <tr>
                <th scope="col">Cluster</th>
                {columns.items.map(({ label, href }) => (
                  <th key={href} scope="col">
                    <a href={href} title={label}>
                      {label}
                    </a>
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.items.map(({ label, href, labels, cells }) => (
                <tr key={href}>
                  <th scope="row">
                    <a href={href}>{label}</a>
                    <span class="quiet">{labels.join("  ")}</span>
                  </th>
                  {cells.map((cell, at) => (
                    <td key={columns.items[at]?.href}>
                      {cell && (
                        <a
                          class={`cell ${cell.tone}`}
                          href={href}
                          tabIndex={-1}
                          title={[cell.reason, cell.message].filter(Boolean).join(": ")}
                          aria-label={`${columns.items[at]?.label} on ${label}: ${cell.reason}`}
                        >
                          <Icon tone={cell.tone} />
                        </a>
                      )}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </>
  );
}

/** Tab would take hundreds of presses to cross the matrix, so its cells are reached with the arrow keys. */
function moveFocus(event: KeyboardEvent): void {
  const step = STEPS[event.key];
  const cell = (event.target as Element).closest<HTMLTableCellElement>("td, th");
  if (!step || !cell) return;
  event.preventDefault();
  const { rows } = event.currentTarget as HTMLTableElement;
  const start = (cell.parentElement as HTMLTableRowElement).rowIndex;
  for (let distance = 1; ; distance++) {
    const next = rows[start + distance * step[0]]?.cells[cell.cellIndex + distance * step[1]];
    const link = next?.querySelector("a");
    if (!next || link) return link?.focus();
  }
}
