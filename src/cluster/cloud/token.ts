export interface CloudToken {
  readonly token: string;
  /** In milliseconds since the epoch. */
  readonly expiresAt: number;
}

export type TokenSource = () => Promise<CloudToken>;
