/** What the server sends the page. Each view is already paged, filtered and totalled, and has no more than fits a screen. */

/** In order of how much each needs a person. */
export type Tone = "failed" | "degraded" | "unreachable" | "updating" | "waiting" | "paused" | "ready";

export type Counts = Readonly<Partial<Record<Tone, number>>>;

export interface Link {
  readonly label: string;
  readonly href: string;
}

export interface Status {
  readonly tone: Tone;
  readonly reason: string;
  readonly message: string;
}

export interface Page<T> {
  readonly items: readonly T[];
  /** From 1. */
  readonly page: number;
  readonly size: number;
  readonly total: number;
}

/** The first few of many. */
export interface Some {
  readonly links: readonly Link[];
  readonly total: number;
}

export interface Attention extends Status {
  readonly profiles: Some;
  readonly clusters: Some;
}

export interface ProfileRow extends Link, Status {
  readonly counts: Counts;
  readonly rollout?: string;
}

export interface Overview {
  readonly kind: "overview";
  readonly clusters: Counts;
  readonly profiles: Counts;
  readonly deployments: Counts;
  readonly attention: readonly Attention[];
  readonly moreAttention: number;
  readonly rows: Page<ProfileRow>;
}

export interface Matrix {
  readonly kind: "fleet";
  readonly counts: Counts;
  readonly columns: Page<Link>;
  readonly rows: Page<Link & { readonly labels: readonly string[]; readonly cells: readonly (Status | null)[] }>;
  /** What is wrong with the filter. */
  readonly problem?: string;
}

export interface Wave {
  readonly name: string;
  readonly tone: Tone;
  readonly note: string;
  readonly counts: Counts;
}

export interface Action {
  readonly verb: "promote" | "pause" | "resume" | "retry" | "undo" | "approve";
  readonly label: string;
  /** What it will do, for the confirmation. */
  readonly effect: string;
  /** Exactly what was shown, so that it cannot apply to something newer. */
  readonly target?: string;
  readonly isDangerous?: boolean;
}

export interface HistoryRow {
  readonly id: string;
  readonly title: string;
  readonly startTime?: string;
  readonly by?: string;
  readonly change?: string;
  readonly tone: Tone;
  readonly outcome: string;
  readonly diffHref?: string;
  readonly undo?: Action;
}

export interface Origin {
  readonly text: string;
  readonly cluster: Link;
}

export interface ProfileView extends Link {
  readonly kind: "profile";
  readonly profileKind: string;
  readonly status: Status;
  readonly counts: Counts;
  readonly rollout?: string;
  readonly policy?: string;
  readonly origin?: Origin;
  readonly maySteer: boolean;
  readonly actions: readonly Action[];
  readonly waves: readonly Wave[];
  readonly attention: readonly Attention[];
  readonly clusters: Page<Link & Status & { readonly wave?: string }>;
  readonly history: readonly HistoryRow[];
}

export interface DiffView {
  readonly kind: "diff";
  readonly profile: Link;
  readonly title: string;
  readonly charts: readonly string[];
  readonly files: readonly { readonly name: string; readonly note?: string; readonly lines: readonly string[] }[];
  readonly isCut: boolean;
}

export interface Reason {
  readonly subject: string;
  readonly reason?: string;
  readonly message?: string;
  readonly because?: readonly Reason[];
}

export interface Deployment extends Link, Status {
  readonly health: string;
  readonly origin?: Origin;
  readonly because: readonly Reason[];
  readonly objects: readonly string[];
  readonly objectCount: number;
  readonly images: readonly string[];
}

export interface ClusterView {
  readonly kind: "cluster";
  readonly label: string;
  readonly status: Status;
  readonly facts: readonly (readonly [name: string, value: string])[];
  readonly labels: readonly Link[];
  readonly counts: Counts;
  readonly profiles: Page<Deployment>;
}

export interface InventoryView {
  readonly kind: "inventory";
  readonly outdated: number;
  readonly rows: Page<{
    readonly type: string;
    readonly name: string;
    readonly version: string;
    readonly latestVersion?: string;
    readonly clusters: Some;
    readonly profiles: readonly string[];
  }>;
}

export interface Refusal {
  readonly kind: "forbidden" | "missing" | "error";
  readonly message: string;
}

export type View = Overview | Matrix | ProfileView | DiffView | ClusterView | InventoryView | Refusal;

/** One line of the stream. */
export interface Frame {
  readonly user: string;
  readonly maySignOut: boolean;
  /** Set while the server has lost the management cluster, so that the view may be out of date. */
  readonly trouble?: string;
  readonly view: View;
}
