/** The pieces that several screens are made of. */
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { go, hrefWith, parameter } from "./location.ts";
import type { Attention, Origin, Page, Some } from "./model.ts";
import { Badge, number } from "./tones.tsx";

const TYPING_MS = 200;

export function Section({
  title,
  aside,
  children,
}: {
  readonly title: string;
  readonly aside?: ComponentChildren;
  readonly children: ComponentChildren;
}): JSX.Element {
  return (
    <section aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Notice({
  title,
  children,
}: {
  readonly title: string;
  readonly children?: ComponentChildren;
}): JSX.Element {
  return (
    <div class="card notice">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Table({
  columns,
  children,
}: {
  readonly columns: readonly string[];
  readonly children: ComponentChildren;
}): JSX.Element {
  return (
    <div class="card scroll">
      <table>
        <thead>
          <tr>
            {columns.map((name) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Pager({
  of,
  noun,
  name = "page",
}: {
  readonly of: Page<unknown>;
  readonly noun: string;
  readonly name?: string;
}): JSX.Element | null {
  const { page, size, total, items } = of;
  if (total <= size) return null;
  const step = (label: string, to: number, exists: boolean): JSX.Element => (
    <a
      class="button"
      href={exists ? hrefWith({ [name]: String(to) }) : undefined}
      aria-disabled={!exists}
      aria-label={`${label} ${noun}`}
    >
      {label}
    </a>
  );
  return (
    <nav class="pager" aria-label={`Pages of ${noun}`}>
      {number((page - 1) * size + 1)}–{number((page - 1) * size + items.length)} of {number(total)} {noun}
      {step("Previous", page - 1, page > 1)}
      {step("Next", page + 1, page * size < total)}
    </nav>
  );
}

/** A parameter of the address, which follows the typing. */
export function Filter({
  name,
  label,
  hint,
}: {
  readonly name: string;
  readonly label: string;
  readonly hint: string;
}): JSX.Element {
  const given = parameter(name);
  const [text, setText] = useState(given);
  const timer = useRef(0);
  useEffect(() => setText(given), [given]);
  useEffect(() => () => clearTimeout(timer.current), []);
  const onInput = ({ currentTarget: { value } }: { readonly currentTarget: HTMLInputElement }): void => {
    setText(value);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => go(hrefWith({ [name]: value }), true), TYPING_MS);
  };
  return (
    <label class="filter">
      {label}
      <input type="search" value={text} placeholder={hint} spellcheck={false} onInput={onInput} />
    </label>
  );
}

export function Choice({
  name,
  value,
  children,
}: {
  readonly name: string;
  readonly value: string;
  readonly children: ComponentChildren;
}): JSX.Element {
  return (
    <a class="choice" href={hrefWith({ [name]: value })} aria-current={parameter(name) === value}>
      {children}
    </a>
  );
}

export function Links({ of: { links, total } }: { readonly of: Some }): JSX.Element {
  return (
    <span class="links">
      {links.map(({ label, href }) => (
        <a key={href} href={href}>
          {label}
        </a>
      ))}
      {total > links.length && <span>and {number(total - links.length)} more</span>}
    </span>
  );
}

export function MadeBy({ origin }: { readonly origin: Origin | undefined }): JSX.Element | null {
  return origin ? (
    <p class="quiet">
      Made by {origin.text}. <a href={origin.cluster.href}>Go to that cluster</a>
    </p>
  ) : null;
}

export function Causes({
  items,
  namesProfiles,
}: {
  readonly items: readonly Attention[];
  readonly namesProfiles?: boolean;
}): JSX.Element {
  const counted = ({ total }: Some, noun: string): string => `${number(total)} ${noun}${total === 1 ? "" : "s"}`;
  return (
    <ul class="card causes">
      {items.map(({ tone, reason, message, profiles, clusters }) => (
        <li key={reason + message}>
          <Badge tone={tone} reason={reason} />
          <div>
            <p>{message}</p>
            <p class="quiet">
              {namesProfiles && profiles.total > 0 && (
                <span class="fact">
                  {counted(profiles, "profile")} <Links of={profiles} />
                </span>
              )}
              {clusters.total > 0 && (
                <span class="fact">
                  {counted(clusters, "cluster")} <Links of={clusters} />
                </span>
              )}
            </p>
          </div>
        </li>
      ))}
    </ul>
  );
}
