/** The agent's token for the hub. It asks for each with the one before, and for the first with the join token. */
import { ReconcileError } from "../api/failure.ts";
import { KubeClient } from "../kube/client.ts";
import type { Login } from "../kube/endpoint.ts";
import { sameJson } from "../kube/equal.ts";
import { isUnauthorized } from "../kube/errors.ts";
import { bearer, tokenLogin } from "../kube/login.ts";
import { accountOf, type BoundToken, requestToken } from "../kube/tokens.ts";
import { backoffOf } from "../manager/options.ts";
import type { Join } from "../pull/join.ts";
import { Controller, type Result } from "../runtime/controller.ts";
import type { AgentOptions } from "./options.ts";
import { StateStore } from "./state.ts";

const DAY_MS = 86_400_000;

export class Credential {
  readonly login: Login = {
    credentials: async () => bearer(this.#token ?? this.join.token),
    invalidate: () => {
      // Once it is failing, its backoff sets the pace.
      if (this.#isCurrent) this.#controller.enqueue("token");
      this.#isCurrent = false;
    },
  };
  readonly #state: StateStore<string>;
  readonly #controller: Controller;
  #token: string | undefined;
  #isCurrent = false;

  constructor(
    private readonly join: Join,
    options: AgentOptions,
  ) {
    const { clock, log } = options;
    this.#state = new StateStore(options, "credential");
    this.#controller = new Controller({
      name: "credential",
      concurrency: 1,
      reconcile: (_key, signal) => this.#rotate(signal),
      backoff: backoffOf(options),
      clock,
      log,
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  /** The token of an earlier registration may be for another hub, and must not be sent to this one. */
  async load(): Promise<void> {
    this.#token = (await this.#state.load()).find((token) => sameJson(accountOf(token), this.join.account));
  }

  run(signal: AbortSignal): Promise<void> {
    this.#controller.enqueue("token");
    return this.#controller.run(signal);
  }

  async #rotate(signal: AbortSignal): Promise<Result> {
    const next = (await this.#exchange(this.#token, signal)) ?? (await this.#exchange(this.join.token, signal));
    if (!next) {
      throw new ReconcileError(
        "KubeconfigInvalid",
        'the hub refuses the agent: its token has expired, or the cluster was deregistered; apply what "fleetwright register --pull" prints',
      );
    }
    this.#token = next.token;
    await this.#state.save(next.token);
    this.#isCurrent = true;
    return { requeueAfterMs: Math.min(DAY_MS, (next.expiresAt - next.issuedAt) / 4) };
  }

  async #exchange(token: string | undefined, signal: AbortSignal): Promise<BoundToken | undefined> {
    if (!token) return undefined;
    const { hub, account, tokenMs } = this.join;
    const client = new KubeClient({ ...hub, login: tokenLogin(token) });
    const close = (): void => client.close();
    signal.addEventListener("abort", close);
    try {
      return await requestToken(client, account, tokenMs);
    } catch (error) {
      if (isUnauthorized(error)) return undefined;
      throw error;
    } finally {
      signal.removeEventListener("abort", close);
      close();
    }
  }
}
