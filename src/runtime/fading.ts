/**
 * Cache options that drop what nobody has asked for lately. Every edit makes new entries, and a limit on size alone
 * would keep tens of thousands that are superseded.
 */
export const FADING = { ttl: 300_000, updateAgeOnGet: true, ttlAutopurge: true } as const;
