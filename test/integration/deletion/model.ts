/** A fleet as its operators think of it, and the edits that they make on day two. It shares no logic with the controller. */

export type Route = "source" | "chart";

export interface ModelProfile {
  readonly name: string;
  /** The value of the cluster label `generation` that it selects. */
  readonly selects: string;
  readonly release: string;
  readonly dependsOn: readonly string[];
  readonly objects: Readonly<Record<string, Route>>;
}

export interface Model {
  readonly profiles: readonly ModelProfile[];
  readonly generation: string;
}

/** Each is one write, and they are made in order, with no wait between them. */
export type Write =
  | { readonly type: "apply"; readonly profile: ModelProfile }
  | { readonly type: "delete"; readonly name: string }
  | { readonly type: "relabel"; readonly generation: string }
  | { readonly type: "deregister" | "register" };

export interface Edit {
  readonly title: string;
  readonly writes: readonly Write[];
}

export class Random {
  #names = 0;

  constructor(private state: number) {}

  /** A linear congruential generator, whose high bits are good enough. */
  below(limit: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * limit);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.map(() => rest.splice(this.below(rest.length), 1)[0]!);
  }

  name(prefix: string): string {
    return `${prefix}${++this.#names}`;
  }

  route(): Route {
    return this.pick(["source", "chart"]);
  }
}

export function firstModel(random: Random): Model {
  const profile = (names: readonly string[]): ModelProfile => ({
    name: random.name("profile"),
    selects: "first",
    release: random.name("release"),
    dependsOn: [],
    objects: Object.fromEntries(names.map((name) => [name, random.route()])),
  });
  return { generation: "first", profiles: [profile(["crd", "claim", "a", "b"]), profile(["namespace", "c", "d"])] };
}

export function after(model: Model, { writes }: Edit): Model {
  return writes.reduce((current, write) => {
    const others = (name: string) => current.profiles.filter((each) => each.name !== name);
    if (write.type === "apply") return { ...current, profiles: [...others(write.profile.name), write.profile] };
    if (write.type === "delete") return { ...current, profiles: others(write.name) };
    return write.type === "relabel" ? { ...current, generation: write.generation } : current;
  }, model);
}

export function wantedBy({ profiles }: Model): string[] {
  return profiles.flatMap(({ objects }) => Object.keys(objects)).sort();
}

const apply = (profile: ModelProfile): Write => ({ type: "apply", profile });

/** Undefined where the model has nothing to make such an edit of. */
export const edits: Readonly<Record<string, (model: Model, random: Random) => Edit | undefined>> = {
  rename({ profiles }, random) {
    const old = random.pick(profiles);
    const renamed = { ...old, name: random.name("profile") };
    const dependents = repointed(profiles, old.name, renamed.name);
    return {
      title: `rename ${old.name} to ${renamed.name}`,
      writes: [apply(renamed), ...dependents.map(apply), { type: "delete", name: old.name }],
    };
  },

  renameRelease({ profiles }, random) {
    const profile = profiles.find(({ objects }) => Object.values(objects).includes("chart"));
    const release = random.name("release");
    return profile && { title: `rename ${profile.release} to ${release}`, writes: [apply({ ...profile, release })] };
  },

  split({ profiles }, random) {
    const whole = random.shuffled(profiles).find(({ objects }) => Object.keys(objects).length > 1);
    if (!whole) return undefined;
    const [moved = "", ...kept] = random.shuffled(Object.keys(whole.objects));
    const order = random.pick(["prerequisite", "dependent", "peer"]);
    const part = {
      ...whole,
      name: random.name("profile"),
      release: random.name("release"),
      dependsOn: order === "dependent" ? [whole.name] : [],
      objects: { [moved]: random.route() },
    };
    const dependsOn = order === "prerequisite" ? [...whole.dependsOn, part.name] : whole.dependsOn;
    return {
      title: `split ${moved} off ${whole.name}, into its ${order} ${part.name}`,
      writes: [apply(part), apply({ ...whole, dependsOn, objects: only(whole, kept) })],
    };
  },

  merge({ profiles }, random) {
    const [into, from] = random.shuffled(profiles);
    if (!into || !from) return undefined;
    const objects = Object.fromEntries(Object.keys(from.objects).map((name) => [name, random.route()]));
    const merged = {
      ...into,
      objects: { ...into.objects, ...objects },
      dependsOn: into.dependsOn.filter((name) => name !== from.name),
    };
    const dependents = repointed(profiles, from.name).filter(({ name }) => name !== into.name);
    return {
      title: `merge ${from.name} into ${into.name}`,
      writes: [apply(merged), ...dependents.map(apply), { type: "delete", name: from.name }],
    };
  },

  reroute({ profiles }, random) {
    const profile = random.pick(profiles);
    const flipped = Object.entries(profile.objects).map(([name, route]) => [
      name,
      route === "chart" ? "source" : "chart",
    ]);
    return {
      title: `swap the chart and the manifests of ${profile.name}`,
      writes: [apply({ ...profile, objects: Object.fromEntries(flipped) })],
    };
  },

  drop({ profiles }, random) {
    const profile = random.shuffled(profiles).find(({ objects }) => Object.keys(objects).length > 1);
    if (!profile) return undefined;
    const [dropped, ...kept] = random.shuffled(Object.keys(profile.objects));
    const objects = { ...only(profile, kept), [random.name("new")]: random.route() };
    return { title: `drop ${dropped} from ${profile.name}`, writes: [apply({ ...profile, objects })] };
  },

  relabel({ profiles }, random) {
    const generation = random.name("generation");
    const renamed = (name: string) => `${name.replace(/-.*/, "")}-${generation}`;
    const successors = profiles.map((each) => ({
      ...each,
      name: renamed(each.name),
      selects: generation,
      dependsOn: each.dependsOn.map(renamed),
    }));
    return {
      title: `relabel the clusters for ${generation}`,
      writes: [
        ...successors.map(apply),
        { type: "relabel", generation },
        ...profiles.map(({ name }) => ({ type: "delete", name }) as const),
      ],
    };
  },

  reregister(model, random) {
    const meanwhile = edits.drop!(model, random);
    return (
      meanwhile && {
        title: `register the clusters again, and meanwhile ${meanwhile.title}`,
        writes: [{ type: "deregister" }, ...meanwhile.writes, { type: "register" }],
      }
    );
  },
};

function only({ objects }: ModelProfile, names: readonly string[]): ModelProfile["objects"] {
  return Object.fromEntries(names.map((name) => [name, objects[name]!]));
}

/** The profiles that depend on `from`, made to depend on `to` or on nothing instead. */
function repointed(profiles: readonly ModelProfile[], from: string, to?: string): ModelProfile[] {
  return profiles
    .filter(({ dependsOn }) => dependsOn.includes(from))
    .map((each) => ({ ...each, dependsOn: each.dependsOn.flatMap((name) => (name === from ? (to ?? []) : name)) }));
}
