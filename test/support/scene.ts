import { afterAll, beforeAll, it } from 'vitest';
import { CaseClient } from './case-client.ts';
import { type Case, type CaseConfig, configOf } from './cases.ts';
import { type Gateway, type GatewayOptions, type ProcessOptions, startGateway } from './gateway.ts';
import { type MockProvider, startMockProvider } from './mock-provider.ts';

export interface SceneOptions<Started> extends Omit<ProcessOptions, 'config' | 'cluster'> {
  /** `spawnGateway`, where the process matters. By default the gateways run in this process. */
  start?: (options: ProcessOptions) => Promise<Started>;
  /** Top-level settings, such as `holdLease`. */
  settings?: object;
  newCluster?: () => Promise<GatewayOptions['cluster']>;
  replicas?: number;
}

/** What a case's settings may depend on. */
type Given = Case | ((mock: MockProvider, name: string) => Case | Promise<Case>);

/** Gateways and a mock that the tests of one suite share. Each test brings its own part of the configuration. */
export class Scene<Started extends Gateway = Gateway> {
  mock!: MockProvider;
  config!: CaseConfig;
  cluster: GatewayOptions['cluster'];
  readonly gateways: Started[] = [];
  readonly #cases = new Map<string, Given>();

  constructor(options: SceneOptions<Started> = {}) {
    beforeAll(() => this.#start(options));
    afterAll(async () => {
      // The mock goes first, so that no gateway waits for a call that a test left hanging.
      await this.mock.close();
      await Promise.all(this.gateways.map((gateway) => gateway.close()));
    });
  }

  get gateway(): Started {
    return this.gateways[0] as Started;
  }

  /** Adds a case. Its client can be had once the tests run. */
  add(given: Given, name = `case-${this.#cases.size + 1}`): () => CaseClient {
    this.#cases.set(name, given);
    return () => new CaseClient(name, this.gateway, this.mock);
  }

  /** A test with a case of its own. */
  it(title: string, given: Given, run: (client: CaseClient) => Promise<void>): void {
    const client = this.add(given);
    it(title, () => run(client()));
  }

  async #start({
    settings,
    newCluster,
    replicas = 1,
    start = startGateway,
    ...options
  }: SceneOptions<Started>): Promise<void> {
    this.mock = await startMockProvider();
    const cases: Record<string, Case> = {};
    for (const [name, given] of this.#cases) {
      cases[name] = typeof given === 'function' ? await given(this.mock, name) : given;
    }
    this.config = { ...configOf(this.mock, cases), ...settings };
    this.cluster = await newCluster?.();
    const startReplica = async (): Promise<void> => {
      this.gateways.push((await start({ ...options, config: this.config, cluster: this.cluster })) as Started);
    };
    await Promise.all(Array.from({ length: replicas }, startReplica));
  }
}
