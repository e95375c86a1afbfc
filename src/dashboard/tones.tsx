/** How a state is shown. Each has a shape and a word of its own, so that colour is never the only sign. */
import type { JSX } from "preact";
import type { Counts, Status, Tone } from "./model.ts";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";
const SHAPES: Readonly<Record<Tone, string>> = {
  failed: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM5.8 5.8l4.4 4.4m0-4.4l-4.4 4.4",
  degraded: "M8 2l6.5 11.5h-13zM8 6.5v3m0 1.9v.1",
  unreachable: `${RING}M3.6 3.6l8.8 8.8`,
  updating: "M13.5 8a5.5 5.5 0 1 1-1.9-4.2M13 1.5v3.2H9.8",
  waiting: `${RING}M8 4.5V8l2.3 1.6`,
  paused: "M5.5 3.5v9m5-9v9",
  ready: "M3 8.5l3.3 3.3L13 4.7",
};

export const TONES = Object.keys(SHAPES) as readonly Tone[];

export function number(amount: number): string {
  return amount.toLocaleString("en");
}

export function totalOf(counts: Counts): number {
  return TONES.reduce((sum, tone) => sum + (counts[tone] ?? 0), 0);
}

export function Icon({ tone }: { readonly tone: Tone }): JSX.Element {
  return (
    <svg class={`icon ${tone}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}

export function Badge({ tone, reason }: Pick<Status, "tone" | "reason">): JSX.Element {
  return (
    <span class={`badge ${tone}`}>
      <Icon tone={tone} />
      {reason}
    </span>
  );
}

/** One failure among thousands still shows. */
export function Bar({ counts }: { readonly counts: Counts }): JSX.Element {
  const present = TONES.filter((tone) => counts[tone]).reverse();
  const label = present.map((tone) => `${number(counts[tone] ?? 0)} ${tone}`).join(", ") || "none";
  return (
    <span class="bar" role="img" aria-label={label} title={label}>
      {present.map((tone) => (
        <span key={tone} class={tone} style={{ flexGrow: counts[tone] }} />
      ))}
    </span>
  );
}

export function Legend({
  counts,
  hrefOf,
}: {
  readonly counts: Counts;
  readonly hrefOf?: (tone: Tone) => string;
}): JSX.Element {
  return (
    <span class="legend">
      {TONES.filter((tone) => counts[tone]).map((tone) => {
        const Item = hrefOf ? "a" : "span";
        return (
          <Item key={tone} href={hrefOf?.(tone)}>
            <Icon tone={tone} />
            {number(counts[tone] ?? 0)} {tone}
          </Item>
        );
      })}
    </span>
  );
}
