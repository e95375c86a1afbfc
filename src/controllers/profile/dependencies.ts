/** The graph that `dependsOn` draws among profiles of one kind and namespace. */
import { ReconcileError } from "../../api/failure.ts";
import type { Profile } from "../../api/resources/profile.ts";

function prerequisitesOf(profile: Profile, peers: readonly Profile[]): Profile[] {
  return peers.filter(({ metadata }) => profile.spec?.dependsOn?.includes(metadata.name));
}

function dependentsOf({ metadata }: Profile, peers: readonly Profile[]): Profile[] {
  return peers.filter(({ spec }) => spec?.dependsOn?.includes(metadata.name));
}

/** Everything that the profile needs, however indirectly. */
export function allPrerequisitesOf(profile: Profile, peers: readonly Profile[]): Profile[] {
  return reach(profile, (each) => prerequisitesOf(each, peers));
}

/** Everything that needs the profile, however indirectly. */
export function allDependentsOf(profile: Profile, peers: readonly Profile[]): Profile[] {
  return reach(profile, (each) => dependentsOf(each, peers));
}

function reach(start: Profile, step: (profile: Profile) => readonly Profile[]): Profile[] {
  const found = new Map([[start.metadata.name, start]]);
  // A Map's iterator also visits what is added on the way.
  for (const profile of found.values()) {
    for (const next of step(profile)) if (!found.has(next.metadata.name)) found.set(next.metadata.name, next);
  }
  return [...found.values()].slice(1);
}

/** Throws `DependencyCycle` with the shortest way from the profile back to itself, if there is one. */
export function refuseCycle(profile: Profile, peers: readonly Profile[]): void {
  const { name } = profile.metadata;
  const routes = new Map([[name, { end: profile, names: [name] }]]);
  for (const { end, names } of routes.values()) {
    if (end.spec?.dependsOn?.includes(name)) {
      const message = `dependsOn goes round in a circle: ${[...names, name].join(" → ")}; remove one of these links`;
      throw new ReconcileError("DependencyCycle", message);
    }
    for (const next of prerequisitesOf(end, peers)) {
      const { name: nextName } = next.metadata;
      if (!routes.has(nextName)) routes.set(nextName, { end: next, names: [...names, nextName] });
    }
  }
}
