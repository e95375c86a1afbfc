/** Everything that can go wrong, by the fixed reason under which status reports it. */

/** `true` where the same inputs may succeed later; `false` where someone has to change something first. */
const retryHelps = {
  UnsupportedField: false,
  InvalidSpec: false,
  SourceNotFound: false,
  SourceInvalid: false,
  ManifestInvalid: false,
  TemplateInvalid: false,
  PatchInvalid: false,
  KustomizeFailed: false,
  KubeconfigInvalid: false,
  TooLarge: false,
  RetriesExhausted: false,
  PolicyInvalid: false,
  DependencyCycle: false,
  ProgressDeadlineExceeded: false,
  RolloutHalted: false,
  RolledBack: false,
  WithdrawalHeld: false,
  AdoptionBlocked: false,
  GeneratedValueAtRisk: false,
  DriftContested: true,
  DriftNotRepaired: true,
  TenantUnavailable: true,
  RollingBack: true,
  SourceUnavailable: true,
  HelmFailed: true,
  CheckFailed: true,
  ClusterUnreachable: true,
  ClusterCheckFailed: true,
  UnknownKind: true,
  ApplyFailed: true,
  PruneFailed: true,
  OwnershipConflict: true,
  RevisionMissing: true,
  WithdrawalBlocked: true,
  APIError: true,
  InternalError: true,
} satisfies Record<string, boolean>;

export type FailureReason = keyof typeof retryHelps;

export const failureReasons = Object.keys(retryHelps) as readonly FailureReason[];

export interface Failure {
  readonly reason: FailureReason;
  /** Shown in status, logs and Events: it names the object and never quotes a Secret. */
  readonly message: string;
}

export class ReconcileError extends Error implements Failure {
  override readonly name = "ReconcileError";

  constructor(
    readonly reason: FailureReason,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function isFailureReason(reason: string): reason is FailureReason {
  return Object.hasOwn(retryHelps, reason);
}

export function isRetriable({ reason }: Pick<Failure, "reason">): boolean {
  return retryHelps[reason];
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
