import type { JSX } from "preact";
import type { ClusterView, Deployment, Reason } from "../model.ts";
import { MadeBy, Notice, Pager, Section } from "../parts.tsx";
import { Badge, Legend, number } from "../tones.tsx";

const HEALTH: Readonly<Record<string, string>> = {
  Healthy: "Workloads are healthy",
  Degraded: "Workloads are degraded",
  NotWatched: "Workloads are not watched",
  NotVisible: "Workloads cannot be seen",
};

export function ClusterScreen({
  view: { label, status, facts, labels, counts, profiles },
}: {
  readonly view: ClusterView;
}): JSX.Element {
  return (
    <>
      <p class="quiet">Cluster</p>
      <h1>
        {label} <Badge {...status} />
      </h1>
      {status.message && <p class="lead">{status.message}</p>}
      <dl class="card facts">
        {facts.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
        <div>
          <dt>Labels</dt>
          <dd class="tags">
            {labels.length === 0 && "None"}
            {labels.map(({ label: text, href }) => (
              <a key={href} href={href}>
                {text}
              </a>
            ))}
          </dd>
        </div>
      </dl>
      <Section
        title="Profiles"
        aside={profiles.total > profiles.size ? <Pager of={profiles} noun="profiles" /> : <Legend counts={counts} />}
      >
        {profiles.total === 0 ? (
          <Notice title="No profile selects it" />
        ) : (
          <ul class="card causes">
            {profiles.items.map((deployment) => (
              <Entry key={deployment.href} deployment={deployment} />
            ))}
          </ul>
        )}
      </Section>
    </>
  );
}

function Entry({ deployment }: { readonly deployment: Deployment }): JSX.Element {
  const { label, href, message, health, origin, because, objects, objectCount, images } = deployment;
  return (
    <li>
      <Badge {...deployment} />
      <div>
        <h3>
          <a href={href}>{label}</a> <span class="quiet">{HEALTH[health]}</span>
        </h3>
        <p>{message}</p>
        <MadeBy origin={origin} />
        <Chain reasons={because} />
        {objectCount > 0 && (
          <details>
            <summary>
              {number(objectCount)} deployed
              {images.length > 0 && `, with ${number(images.length)} image${images.length === 1 ? "" : "s"}`}
            </summary>
            <ul class="code quiet">
              {[...objects, ...images.map((image) => `Image ${image}`)].map((text) => (
                <li key={text}>{text}</li>
              ))}
              {objectCount > objects.length && <li>and {number(objectCount - objects.length)} more objects</li>}
            </ul>
          </details>
        )}
      </div>
    </li>
  );
}

function Chain({ reasons = [] }: { readonly reasons?: readonly Reason[] }): JSX.Element | null {
  return reasons.length === 0 ? null : (
    <ul class="chain" aria-label="Because">
      {reasons.map(({ subject, reason, message, because }) => (
        <li key={subject}>
          {subject}
          {reason && (
            <>
              : <strong>{reason}</strong> <span class="quiet">{message}</span>
            </>
          )}
          <Chain reasons={because} />
        </li>
      ))}
    </ul>
  );
}
