/** Clusters that accept connections and never answer must not slow the others down. */
import type { Case, Settings } from "../case.ts";
import { plainPayload, putProfiles, putSource } from "../content.ts";
import { complete, withFigures, withOurs } from "../deployment.ts";
import { Relay } from "../relay.ts";
import type { Observation } from "../results.ts";

const stride = 10;

export const hanging: Case = {
  name: "hanging",
  description: `time to deploy to the healthy clusters while one in ${stride} never answers`,
  sizes: { clusters: [1000] },
  notes: [
    "The hanging clusters pass their probes, and fall silent as the profile is applied.",
    "The usual time is that of a fleet of only the healthy ones. Both clocks stop when their summaries are Provisioned.",
  ],

  async run(settings) {
    const { clusters } = settings.size;
    if (clusters < 2) throw new Error("hanging needs at least two clusters");
    const healthy = clusters - Math.ceil(clusters / stride);
    const usual = await deploy(settings, healthy, healthy);
    settings.record({ ...usual, step: "usual" });
    const slowed = await deploy(settings, healthy, clusters);
    const timesUsual = slowed.figures.seconds! / usual.figures.seconds!;
    settings.record({ ...withFigures(slowed, { timesUsual }), step: "some hanging" });
  },
};

async function deploy(settings: Settings, healthy: number, registered: number): Promise<Observation> {
  const relay = new Relay();
  const hangs = (index: number): boolean => registered > healthy && index % stride === 0;
  try {
    return await withOurs(
      settings,
      async (bed, controller) => {
        const spec = await putSource(bed, "source", [plainPayload()]);
        const make = (): Promise<unknown> => {
          relay.silence();
          return putProfiles(bed, [spec]);
        };
        const reached = { ...bed, clusters: bed.clusters.filter((_, index) => !hangs(index)) };
        return complete(reached, controller, {
          make,
          summaries: healthy,
          wanted: () => [plainPayload()],
          isPartial: true,
        });
      },
      { registered, addressOf: async (index, server) => (hangs(index) ? relay.before(server) : undefined) },
    );
  } finally {
    relay.close();
  }
}
