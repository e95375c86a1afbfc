import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Action, HistoryRow, ProfileView } from "../model.ts";
import { Causes, MadeBy, Notice, Pager, Section, Table } from "../parts.tsx";
import { steer } from "../server.ts";
import { Badge, Bar, Icon, Legend } from "../tones.tsx";

export function ProfileScreen({ view }: { readonly view: ProfileView }): JSX.Element {
  const { label, href, profileKind, status, counts, rollout, policy, maySteer, waves, attention, clusters, history } =
    view;
  // The action is held as it was shown, whatever the stream brings while the question is open.
  const [asked, setAsked] = useState<Action>();
  const [done, setDone] = useState("");
  // Its status says so only once the pause holds something back.
  const isQuietlyPaused = status.reason !== "Paused" && view.actions.some(({ verb }) => verb === "resume");
  const button = (action: Action, className = ""): JSX.Element => (
    <button key={action.label} type="button" class={className} disabled={!maySteer} onClick={() => setAsked(action)}>
      {action.label}
    </button>
  );
  const onClose = (said = ""): void => {
    setAsked(undefined);
    setDone(said);
  };
  return (
    <>
      <div class="heading">
        <div>
          <p class="quiet">{profileKind}</p>
          <h1>
            {label} <Badge {...status} />
            {isQuietlyPaused && <Badge tone="paused" reason="Paused" />}
          </h1>
        </div>
        <div class="actions">
          {!maySteer && <span class="quiet">You may not patch this profile</span>}
          {view.actions.map((action) =>
            button(action, ["promote", "approve", "retry", "resume"].includes(action.verb) ? "primary" : ""),
          )}
        </div>
      </div>
      <p class="lead">{status.message}</p>
      <MadeBy origin={view.origin} />
      <p role="status" class={done && "banner ready"}>
        {done}
      </p>
      {asked && <Confirmation action={asked} profile={label} run={() => steer(href, asked)} onClose={onClose} />}

      <Section
        title="Rollout"
        aside={
          <span class="quiet code">{[rollout, policy && `RolloutPolicy ${policy}`].filter(Boolean).join(" · ")}</span>
        }
      >
        <ol class="waves">
          {(waves.length > 0
            ? waves
            : [{ name: "All clusters", note: "At once, with no waves", tone: status.tone, counts }]
          ).map((wave) => (
            <li key={wave.name} class="card">
              <h3>
                <Icon tone={wave.tone} /> {wave.name}
              </h3>
              <p class="quiet">{wave.note}</p>
              <Bar counts={wave.counts} />
              <Legend counts={wave.counts} />
            </li>
          ))}
        </ol>
      </Section>
      {attention.length > 0 && (
        <Section title="Needs attention">
          <Causes items={attention} />
        </Section>
      )}
      <Section title="History">
        {history.length === 0 ? (
          <Notice title="No rollout yet" />
        ) : (
          <Table columns={["Rollout", "Outcome", "By", "Started", "Actions"]}>
            {history.map((row) => (
              <PastRollout key={row.id} row={row} undo={row.undo && button(row.undo, "plain")} />
            ))}
          </Table>
        )}
      </Section>
      <Section title="Clusters" aside={<Pager of={clusters} noun="clusters" />}>
        {clusters.total === 0 ? (
          <Notice title="It selects no cluster" />
        ) : (
          <Table columns={["Cluster", ...(waves.length > 0 ? ["Wave"] : []), "Status", "Message"]}>
            {clusters.items.map((cluster) => (
              <tr key={cluster.href}>
                <th scope="row">
                  <a href={cluster.href}>{cluster.label}</a>
                </th>
                {waves.length > 0 && <td>{cluster.wave}</td>}
                <td>
                  <Badge {...cluster} />
                </td>
                <td class="prose quiet">{cluster.message}</td>
              </tr>
            ))}
          </Table>
        )}
      </Section>
    </>
  );
}

function PastRollout({ row, undo }: { readonly row: HistoryRow; readonly undo?: JSX.Element }): JSX.Element {
  const started =
    row.startTime && new Date(row.startTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return (
    <tr>
      <th scope="row" class="prose">
        <span class="code">{row.title}</span>
        {row.change && <p class="quiet">{row.change}</p>}
      </th>
      <td>
        <Badge tone={row.tone} reason={row.outcome} />
      </td>
      <td>{row.by}</td>
      <td class="quiet">
        <time dateTime={row.startTime}>{started}</time>
      </td>
      <td>
        <span class="links">
          {row.diffHref && <a href={row.diffHref}>Diff</a>}
          {undo}
        </span>
      </td>
    </tr>
  );
}

interface ConfirmationProps {
  readonly action: Action;
  readonly profile: string;
  readonly run: () => Promise<string>;
  readonly onClose: (said?: string) => void;
}

function Confirmation({ action, profile, run, onClose }: ConfirmationProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState("");
  useEffect(() => dialog.current?.showModal(), []);
  const confirm = (): void => {
    setBusy(true);
    run().then(
      (said) => dialog.current?.close(said),
      (error: Error) => {
        setProblem(error.message);
        setBusy(false);
      },
    );
  };
  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => onClose(dialog.current?.returnValue)}>
      <p class="quiet">{profile}</p>
      <h2 id="question">{action.label}?</h2>
      <p>{action.effect}</p>
      {problem && (
        <p role="alert" class="banner failed">
          {problem}
        </p>
      )}
      <div class="actions">
        <button type="button" onClick={() => dialog.current?.close()}>
          Cancel
        </button>
        <button type="button" class={action.isDangerous ? "danger" : "primary"} disabled={isBusy} onClick={confirm}>
          {isBusy ? "Working…" : action.label}
        </button>
      </div>
    </dialog>
  );
}
