/** One of the two output streams. Every method sanitises, so a command cannot forget to. */
import { sanitize, sanitizeLine } from "./sanitize.ts";

const styles = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;

export type Style = keyof typeof styles;

/** A piece of a line. Its style shows only on a terminal. */
export type Span = string | { readonly text: string; readonly style: Style };

export function paint(style: Style, text: string): Span {
  return { text, style };
}

/** What `process.stdout` and a test's buffer have in common. */
interface Sink {
  write(text: string): unknown;
  readonly isTTY?: boolean;
  readonly columns?: number;
  readonly rows?: number;
}

export type Environment = Readonly<Record<string, string | undefined>>;

const GUTTER = 3;

export class Output {
  readonly isTerminal: boolean;
  readonly #sink: Sink;
  readonly #isColoured: boolean;
  #liveLines = 0;

  constructor(sink: Sink, env: Environment) {
    this.#sink = sink;
    this.isTerminal = sink.isTTY === true && env.TERM !== "dumb";
    this.#isColoured = this.isTerminal && !env.NO_COLOR;
  }

  /** Exactly one line: line feeds inside the spans become spaces. */
  line(...spans: readonly Span[]): void {
    this.#write(this.#format(spans));
  }

  lines(lines: readonly (readonly Span[])[]): void {
    this.#write(lines.map((spans) => this.#format(spans)).join(""));
  }

  /** A document, with its own line feeds and tabs. None is added at the end. */
  write(text: string): void {
    this.#write(sanitize(text));
  }

  table(header: readonly string[], rows: readonly (readonly Span[])[]): void {
    this.lines(tabulate(header, rows));
  }

  /** On a terminal, draws over what the last call drew, cut to fit the screen. Elsewhere it appends. */
  redraw(lines: readonly (readonly Span[])[]): void {
    if (!this.isTerminal) return this.lines(lines);
    const shown = lines.slice(0, Math.max((this.#sink.rows || 24) - 1, 1));
    const erase = this.#liveLines > 0 ? `\x1b[${this.#liveLines}F\x1b[J` : "";
    // A wrapped line would upset the count of lines to go back, so wrapping is off meanwhile.
    this.#sink.write(`${erase}\x1b[?7l${shown.map((spans) => this.#format(spans)).join("")}\x1b[?7h`);
    this.#liveLines = shown.length;
  }

  #write(text: string): void {
    this.#liveLines = 0;
    this.#sink.write(text);
  }

  #format(spans: readonly Span[]): string {
    const pieces = spans.map((span) =>
      typeof span !== "string" && this.#isColoured ? `\x1b[${styles[span.style]}m${plain(span)}\x1b[0m` : plain(span),
    );
    return `${pieces.join("").trimEnd()}\n`;
  }
}

/** Lines with aligned columns, as kubectl prints them. */
export function tabulate(header: readonly string[], rows: readonly (readonly Span[])[]): Span[][] {
  const all = [header.map((title) => paint("bold", title)), ...rows];
  const widths = header.map((_, column) =>
    all.reduce((most, row) => Math.max(most, plain(row[column] ?? "").length), 0),
  );
  return all.map((row) =>
    row.flatMap((cell, column) => [cell, " ".repeat(Math.max((widths[column] ?? 0) - plain(cell).length, 0) + GUTTER)]),
  );
}

function plain(span: Span): string {
  return sanitizeLine(typeof span === "string" ? span : span.text);
}
