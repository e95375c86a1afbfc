/** Writes a text in terms of a similar one. It takes time in proportion to their length, whatever is in them. */
import { setImmediate } from "node:timers/promises";

/** Each piece is new text, or the offset and length of a stretch of the base. */
export type Delta = readonly (string | readonly [offset: number, length: number])[];

const MIN_BLOCK = 32;
const MAX_BLOCKS = 65_536;
/** Strings compare many times faster than their characters do one by one. */
const STRIDE = 2048;
const STEPS_BETWEEN_YIELDS = 500_000;

export class DeltaBase {
  readonly #block: number;
  #offsets: Map<string, number> | undefined;

  constructor(readonly text: string) {
    this.#block = Math.max(MIN_BLOCK, Math.ceil(text.length / MAX_BLOCKS));
  }

  /** Undefined once more than half of the target has turned out to be new. */
  async deltaTo(target: string): Promise<Delta | undefined> {
    const { text } = this;
    const offsets = this.#index();
    const pieces: Delta[number][] = [];
    let [written, added, steps] = [0, 0, 0];
    for (let at = 0; at + this.#block <= target.length; ) {
      if (added + at - written > target.length / 2) return undefined;
      if (steps > STEPS_BETWEEN_YIELDS) steps = await setImmediate(0);
      steps += this.#block;
      const found = offsets.get(target.slice(at, at + this.#block));
      if (found === undefined) {
        at++;
        continue;
      }
      let [back, ahead] = [0, this.#block];
      while (at - back > written && text.charCodeAt(found - back - 1) === target.charCodeAt(at - back - 1)) back++;
      const isSame = (length: number): boolean =>
        text.slice(found + ahead, found + ahead + length) === target.slice(at + ahead, at + ahead + length);
      while (at + ahead + STRIDE < target.length && isSame(STRIDE)) ahead += STRIDE;
      // Past either end the code is NaN, which equals nothing.
      while (text.charCodeAt(found + ahead) === target.charCodeAt(at + ahead)) ahead++;
      pieces.push(target.slice(written, at - back), [found - back, back + ahead]);
      added += at - back - written;
      steps += ahead;
      written = at += ahead;
    }
    return [...pieces, target.slice(written)];
  }

  /** Throws if the result would be longer than `maxLength`. */
  apply(delta: Delta, maxLength: number): string {
    const pieces = delta.map((each) => (typeof each === "string" ? each : this.text.slice(each[0], each[0] + each[1])));
    if (pieces.reduce((sum, { length }) => sum + length, 0) > maxLength) throw new RangeError("the delta is too long");
    return pieces.join("");
  }

  /** The first place of each block. */
  #index(): Map<string, number> {
    if (this.#offsets) return this.#offsets;
    this.#offsets = new Map();
    for (let at = this.text.length - (this.text.length % this.#block) - this.#block; at >= 0; at -= this.#block) {
      this.#offsets.set(this.text.slice(at, at + this.#block), at);
    }
    return this.#offsets;
  }
}
