/** A stretch of a file that is parsed by itself. */
export interface Chunk {
  readonly text: string;
  readonly firstLine: number;
}

export function countLineBreaks(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}
