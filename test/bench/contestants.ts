import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder, run } from '../../infra/local/host.ts';
import { installRelease } from '../release/install.ts';
import { CHAT, keyOf } from '../support/cases.ts';
import { type Cluster, type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import { benchFile, startServer } from './servers.ts';
import { PRICE, ROUTES, type Route } from './workloads.ts';

export const CONTESTANTS = ['proxy', 'embedded', 'kafka', 'kafka-apart', 'portkey'] as const;
export type ContestantKind = (typeof CONTESTANTS)[number];

/** A name with `@release` runs the latest release in place of this build. */
export type ContestantName = ContestantKind | `${ContestantKind}@release`;

export function kindOf(name: ContestantName): ContestantKind {
  return name.replace('@release', '') as ContestantKind;
}

/** Tollgate's contestants are followed by their twins from the release. */
export function withRelease(kind: ContestantKind): ContestantName[] {
  return kind === 'proxy' || kind === 'portkey' ? [kind] : [kind, `${kind}@release`];
}

const PORTKEY_VERSION = '1.15.2';

interface Started {
  /** Where a route's requests go, and the headers that this contestant needs for them. */
  target(route: Route): { url: string; headers?: Record<string, string> };
  /** Process ids by role. */
  pids: Record<string, number>;
  /** Only Tollgate keeps books. */
  books?: GatewayProcess;
  stop(): Promise<unknown>;
}

export interface Contestant extends Started {
  mockUrl: string;
  /** How many answers its callers have had since it started. */
  answered: number;
}

export interface Setting {
  /** With an account of the contestant's own, so that the mock counts its calls apart. */
  mockUrl: string;
  tenants: number;
  services(): Promise<{ cluster: Cluster; pids: Record<string, number> }>;
  /** For Tollgate's processes. */
  nodeArgs: string[];
  /** The command of another build than this one. */
  main?: string;
}

export function tenantKey(index: number): string {
  return keyOf(`tenant-${index}`);
}

/** Every call is checked against a dollar cap, a token bucket and a per-user limit, all too large to refuse it. */
function tollgateConfig({ mockUrl, tenants }: Setting): object {
  const limits = [
    { window: 'month', usd: 100_000_000 },
    { rate: 'minute', tokens: 100_000_000_000 },
    { scope: 'user', window: 'day', usd: 1_000_000 },
  ];
  const provider = (route: Route): object =>
    route === 'anthropic'
      ? { api: 'anthropic', baseUrl: `${mockUrl}/${route}`, apiKey: 'mock' }
      : { api: 'openai', baseUrl: `${mockUrl}/${route}/v1`, apiKey: 'mock' };
  const alias = (route: Route): object => ({
    targets: [{ provider: route, model: `mock-${route}`, price: PRICE, maxOutputTokens: 4_096 }],
  });
  const tenant = (index: number): object => ({ keys: { app: { secret: tenantKey(index) } }, limits });
  return {
    providers: Object.fromEntries(ROUTES.map((route) => [route, provider(route)])),
    models: Object.fromEntries(ROUTES.map((route) => [route, alias(route)])),
    tenants: Object.fromEntries(Array.from({ length: tenants }, (_, index) => [`tenant-${index}`, tenant(index)])),
  };
}

async function proxy({ mockUrl }: Setting): Promise<Started> {
  const { url, pid, stop } = await startServer([benchFile('proxy.mjs'), mockUrl]);
  return { target: (route) => ({ url: `${url}/${route}${CHAT}` }), pids: { proxy: pid }, stop };
}

/** One process with every role. */
async function embedded(
  setting: Setting,
  { cluster, pids }: { cluster?: Cluster; pids?: object } = {},
): Promise<Started> {
  const config = JSON.stringify(tollgateConfig(setting));
  const gateway = await spawnGateway({ config, nodeArgs: setting.nodeArgs, main: setting.main, cluster });
  const target = () => ({ url: gateway.url + CHAT });
  return { target, pids: { gateway: gateway.pid, ...pids }, books: gateway, stop: () => gateway.stop() };
}

async function kafka(setting: Setting): Promise<Started> {
  return embedded(setting, await setting.services());
}

async function kafkaApart(setting: Setting): Promise<Started> {
  const { cluster, pids } = await setting.services();
  const options = {
    config: JSON.stringify(tollgateConfig(setting)),
    nodeArgs: setting.nodeArgs,
    main: setting.main,
    cluster,
  };
  const [ingress, decider, projector] = await Promise.all(
    ['ingress', 'decider', 'projector'].map((role) => spawnGateway({ ...options, roles: [role] })),
  );
  return {
    target: () => ({ url: ingress.url + CHAT }),
    pids: { ingress: ingress.pid, decider: decider.pid, projector: projector.pid, ...pids },
    books: ingress,
    stop: () => ingress.stop().then(() => Promise.all([decider.stop(), projector.stop()])),
  };
}

async function portkey({ mockUrl }: Setting): Promise<Started> {
  const folder = join(cacheFolder(), `portkey-${PORTKEY_VERSION}`);
  const main = join(folder, 'node_modules/@portkey-ai/gateway/build/start-server.js');
  if (!existsSync(main)) {
    await run('npm', ['install', '--prefix', folder, '--ignore-scripts', `@portkey-ai/gateway@${PORTKEY_VERSION}`]);
  }
  const args = ['--import', benchFile('loopback-only.mjs'), main, '--headless'];
  const { url, pid, stop } = await startServer(args, { NODE_ENV: 'production' });
  const headers = (route: Route) => ({
    'x-portkey-provider': route === 'anthropic' ? 'anthropic' : 'openai',
    'x-portkey-custom-host': `${mockUrl}/${route}/v1`,
  });
  return { target: (route) => ({ url: url + CHAT, headers: headers(route) }), pids: { portkey: pid }, stop };
}

export async function startContestant(name: ContestantName, setting: Setting): Promise<Contestant> {
  const kind = kindOf(name);
  const main = name === kind ? undefined : join(await installRelease(), 'dist/services/cli/main.js');
  const started = await { proxy, embedded, kafka, 'kafka-apart': kafkaApart, portkey }[kind]({ ...setting, main });
  return { ...started, mockUrl: setting.mockUrl, answered: 0 };
}
