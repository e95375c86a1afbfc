import type { Revision } from "../../revision/revision.ts";
import type { Inventory } from "../inventory.ts";
import type { ApplyContext } from "../pass.ts";
import type { Change } from "./change.ts";

/** Takes over what Sveltos deployed. Both calls are repeated with each preview of an inherited summary. */
export interface Adopter {
  /** What Sveltos has put in the cluster for this summary. It writes nothing. */
  survey(context: ApplyContext): Promise<Inventory>;
  /** Called with the result of the comparison, differences or not, before that is answered. Undefined is a withdrawal. */
  baseline(context: ApplyContext, revision: Revision | undefined, changes: readonly Change[]): Promise<void>;
}
