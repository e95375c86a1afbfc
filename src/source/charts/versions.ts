/** Which of a chart's versions is meant. */
import { ReconcileError } from "../../api/failure.ts";
import { compareVersions, type Constraint, parseConstraint, parseVersion } from "../semver.ts";

/** `1.2` is a range, as it is to Helm. */
export function isExactVersion(text: string): boolean {
  return /^v?\d+\.\d+\.\d+($|[-+])/.test(text) && parseVersion(text) !== undefined;
}

export function withoutV(version: string): string {
  return version.replace(/^v/, "");
}

/** Publishers leave a `v`, a final `.0` or the build out of a tag or an index, so only two builds can differ. */
export function isSameVersion(one: string, other: string): boolean {
  const [a, b] = [parseVersion(one), parseVersion(other)];
  if (!a || !b) return one === other;
  return compareVersions(a, b) === 0 && (a.metadata === b.metadata || !a.metadata || !b.metadata);
}

/** No version means the newest that is not a prerelease. */
export function constraintOf(wanted: string, origin: string): Constraint {
  const constraint = parseConstraint(wanted || "*");
  if (constraint) return constraint;
  throw new ReconcileError("InvalidSpec", `${origin}: "${wanted}" is neither a version nor a range`);
}

/** The newest above `deployed`, and the newest within its minor version. Prereleases count only if it is one. */
export function newerVersions(
  deployed: string,
  offered: readonly string[],
): { latestVersion?: string; latestPatchVersion?: string } {
  const own = parseVersion(deployed);
  const newer = offered
    .flatMap((text) => {
      const version = parseVersion(text);
      const counts = own && version && (own.prerelease || !version.prerelease) && compareVersions(version, own) > 0;
      return counts ? [{ text, version }] : [];
    })
    .sort((a, b) => compareVersions(b.version, a.version));
  const patch = newer.find(({ version }) => version.major === own?.major && version.minor === own.minor);
  return { latestVersion: newer[0]?.text, latestPatchVersion: patch?.text };
}

/** The one with that very version, or else the newest that satisfies it. */
export function pickVersion<T extends { readonly version: string }>(
  offers: readonly T[],
  wanted: string,
  origin: string,
): T | undefined {
  const same = isExactVersion(wanted) && offers.find(({ version }) => withoutV(version) === withoutV(wanted));
  if (same) return same;
  const accepts = constraintOf(wanted, origin);
  const matches = offers.flatMap((offer) => {
    const version = parseVersion(offer.version);
    return version && accepts(version) ? [{ offer, version }] : [];
  });
  return matches.sort((a, b) => compareVersions(b.version, a.version))[0]?.offer;
}
