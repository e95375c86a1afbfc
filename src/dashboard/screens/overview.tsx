import type { JSX } from "preact";
import type { Counts, Overview, Tone } from "../model.ts";
import { Causes, Notice, Pager, Section, Table } from "../parts.tsx";
import { Badge, Bar, Legend, number, totalOf } from "../tones.tsx";

export function OverviewScreen({ view }: { readonly view: Overview }): JSX.Element {
  const { clusters, profiles, deployments, attention, moreAttention, rows } = view;
  const isEmpty = rows.total === 0;
  return (
    <>
      <h1>Overview</h1>
      <div class="tiles">
        <Tile title="Clusters" word="available" counts={clusters} />
        <Tile title="Profiles" word="ready" counts={profiles} />
        <Tile
          title="Profiles on clusters"
          word="ready"
          counts={deployments}
          hrefOf={(tone) => `/fleet?state=${tone}`}
        />
      </div>
      {(attention.length > 0 || !isEmpty) && (
        <Section
          title="Needs attention"
          aside={moreAttention > 0 && <span class="quiet">and {number(moreAttention)} more causes</span>}
        >
          {attention.length > 0 ? (
            <Causes items={attention} namesProfiles />
          ) : (
            <Notice title="Nothing needs attention">No profile has failed, is degraded or waits for a person.</Notice>
          )}
        </Section>
      )}
      <Section title="Profiles" aside={<Pager of={rows} noun="profiles" />}>
        {isEmpty ? (
          <Notice title="No profiles yet">
            Apply a ClusterProfile to the management cluster, and it will show here.
          </Notice>
        ) : (
          <Table columns={["Profile", "Status", "Clusters", "Ready", "Rollout"]}>
            {rows.items.map(({ label, href, tone, reason, counts, rollout }) => (
              <tr key={href}>
                <th scope="row">
                  <a href={href}>{label}</a>
                </th>
                <td>
                  <Badge tone={tone} reason={reason} />
                </td>
                <td class="wide">
                  <Bar counts={counts} />
                </td>
                <td class="figure">
                  {number(counts.ready ?? 0)} / {number(totalOf(counts))}
                </td>
                <td class="code quiet">{rollout}</td>
              </tr>
            ))}
          </Table>
        )}
      </Section>
    </>
  );
}

function Tile({
  title,
  word,
  counts,
  hrefOf,
}: {
  readonly title: string;
  readonly word: string;
  readonly counts: Counts;
  readonly hrefOf?: (tone: Tone) => string;
}): JSX.Element {
  return (
    <div class="card tile">
      <h2>{title}</h2>
      <p>
        <strong>{number(counts.ready ?? 0)}</strong> of {number(totalOf(counts))} {word}
      </p>
      <Bar counts={counts} />
      <Legend counts={{ ...counts, ready: 0 }} hrefOf={hrefOf} />
    </div>
  );
}
