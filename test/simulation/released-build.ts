// Adapts the compiled code of release 0.1.0 to the simulation. That code never changes, so its paths are fixed.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { EventRecord } from '../../packages/contracts/events.ts';
import { installRelease, RELEASES } from '../release/install.ts';
import type { Attempt, AttemptRequest } from './attempt.ts';
import type { Build } from './builds.ts';

export const SIMULATED_RELEASE = RELEASES[0];

const MODULES = [
  'packages/cell-client/cells',
  'packages/cell-client/client',
  'packages/cell-client/directory',
  'packages/log/log',
  'packages/pipeline/attempt/reservation',
  'packages/pipeline/attempt/unheld',
  'services/decider/index',
];

async function reserve({ Reservation, Unheld }, cells, request: AttemptRequest): Promise<Attempt | undefined> {
  const { labels, proof, onLogDown, leaseMs, inputTokens, outputLimit, maxOutputTokens, holdRates } = request;
  const call = {
    labels,
    request: { dialect: 'chat', reach: {}, choices: 1, outputLimit },
    incoming: { caller: { proof, keySettings: {}, tenantSettings: { onLogDown } } },
    routes: { config: { holdLease: leaseMs } },
    tally: { headers: {} },
  };
  const prices = { holdRates: () => holdRates };
  const target = { providerName: 'vendor', target: { model: 'model' }, maxOutputTokens, tokenizer: 'endpoint', prices };
  const exchange = { inputTokenBound: inputTokens, minOutputTokens: 1, countExchange: () => undefined };
  const hold = await new Reservation(cells, call, target, exchange).take();
  if ('code' in hold) return undefined;
  return {
    outputLimit: hold.outputLimit,
    isUnreserved: hold instanceof Unheld,
    settle: (usage) => hold.settle({ status: 'ok' }, usage),
    release: () => hold.release({ status: 'failed' }),
  };
}

/** The release as a build that gateways can run. It has nothing for switching rules or checking the history. */
export async function loadReleasedBuild(): Promise<Build> {
  const dist = join(await installRelease(SIMULATED_RELEASE), 'dist');
  const modules = await Promise.all(MODULES.map((path) => import(pathToFileURL(join(dist, `${path}.js`)).href)));
  const release = Object.assign({}, ...modules);
  return { ...release, RULES_VERSION: 1, reserve: (cells, request) => reserve(release, cells, request) };
}

export function releaseTraitsOf({ events }: EventRecord): string[] {
  const grant = events.find((event) => event.type === 'Reserved');
  return grant === undefined ? [] : [`grants ${grant.counters === undefined ? 'without' : 'with'} counters`];
}
