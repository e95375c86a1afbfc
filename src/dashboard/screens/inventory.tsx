import type { JSX } from "preact";
import type { InventoryView } from "../model.ts";
import { Choice, Filter, Links, Notice, Pager, Table } from "../parts.tsx";
import { number } from "../tones.tsx";

export function InventoryScreen({ view: { rows, outdated } }: { readonly view: InventoryView }): JSX.Element {
  const choices = { "": "All", chart: "Charts", image: "Images", outdated: `${number(outdated)} outdated` };
  return (
    <>
      <h1>Inventory</h1>
      <div class="toolbar">
        <Filter name="name" label="Name or version" hint="cert-manager" />
        <nav class="choices" aria-label="Show">
          {Object.entries(choices).map(([value, label]) => (
            <Choice key={value} name="show" value={value}>
              {label}
            </Choice>
          ))}
        </nav>
        <Pager of={rows} noun="versions" />
      </div>
      {rows.total === 0 ? (
        <Notice title={location.search ? "Nothing fits these filters" : "No chart or image is deployed yet"} />
      ) : (
        <Table columns={["Name", "Type", "Version", "Newer", "Count", "Clusters", "Profiles"]}>
          {rows.items.map(({ type, name, version, latestVersion, clusters, profiles }, at) => (
            <tr key={at}>
              <th scope="row">{name}</th>
              <td class="quiet">{type}</td>
              <td class="code" title={version}>
                {version.replace(/(sha256:\w{12})\w+/, "$1")}
              </td>
              <td>{latestVersion && <span class="badge degraded">↑ {latestVersion}</span>}</td>
              <td class="figure">{number(clusters.total)}</td>
              <td>
                <Links of={clusters} />
              </td>
              <td>
                <Links
                  of={{
                    links: profiles.map((label) => ({ label, href: `/profiles/${label}` })),
                    total: profiles.length,
                  }}
                />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </>
  );
}
