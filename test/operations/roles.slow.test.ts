import { afterAll, beforeAll, expect, it } from 'vitest';
import { CaseClient } from '../support/case-client.ts';
import { configOf, outcomeOf } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import { type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import { tally } from '../support/json.ts';
import {
  chunks,
  DONE,
  type MockProvider,
  sendPieces,
  sse,
  startMockProvider,
  usage,
} from '../support/mock-provider.ts';
import { describeCluster } from '../support/services.ts';
import { readWithSdk } from '../support/streams.ts';
import { gate, times, until } from '../support/waiting.ts';
import { untilLedgerIsCurrent } from './ledger-lag.ts';

const TENANTS = Array.from({ length: 8 }, (_, index) => `tenant-${index}`);

describeCluster('Roles in separate processes', { timeout: 240_000 }, () => {
  let mock: MockProvider;
  let ingress: GatewayProcess;
  let projector: GatewayProcess;
  let deciders: GatewayProcess[] = [];
  const clientOf = (name) => new CaseClient(name, ingress, mock);
  const askAll = async () => tally((await Promise.all(TENANTS.map((name) => clientOf(name).ask()))).map(outcomeOf));

  async function expectExactBooks() {
    await untilLedgerIsCurrent(ingress);
    for (const client of TENANTS.map(clientOf)) {
      expect(await client.spentMicros()).toBe(client.seen.length * 3_000);
      expect(await client.limit()).toMatchObject({ spent: client.seen.length * 3_000, held: 0 });
    }
  }

  beforeAll(async () => {
    mock = await startMockProvider();
    const cases = Object.fromEntries([...TENANTS, 'streaming'].map((name) => [name, {}]));
    const config = { ...configOf(mock, cases), logWait: '50s' };
    const cluster = await freshCluster();
    const start = (role) => spawnGateway({ config, cluster, roles: [role] });
    [ingress, projector, ...deciders] = await Promise.all(['ingress', 'projector', 'decider', 'decider'].map(start));
  });
  afterAll(() => Promise.all([...[ingress, projector, ...deciders].map((gateway) => gateway?.kill()), mock.close()]));

  it('serve calls together, and only the ingress takes them', async () => {
    expect(await askAll()).toEqual({ ok: TENANTS.length });
    for (const other of [projector, ...deciders]) {
      expect((await clientOf(TENANTS[0]).at(other).ask()).status).toBe(404);
      expect((await other.send('/healthz')).status).toBe(200);
    }
    await expectExactBooks();
  });

  it('hand their partitions over at SIGTERM, so that a rolling restart fails no call', async () => {
    let isRestarted = false;
    const rounds = [];
    const load = until('the restarts', async () => rounds.push(await askAll()) && isRestarted, 200_000);
    for (const gateway of [...deciders, projector]) {
      expect(await gateway.stop()).toMatchObject({ code: 0 });
      await gateway.restart();
    }
    isRestarted = true;
    await load;
    expect(rounds).toEqual(Array(rounds.length).fill({ ok: TENANTS.length }));
    await expectExactBooks();
  });

  it('make calls wait after a decider is killed, until the other has taken over', async () => {
    await deciders[0].kill();
    expect(await times(3, askAll)).toEqual(Array(3).fill({ ok: TENANTS.length }));
    await expectExactBooks();
  });

  it('finish and settle a running stream at SIGTERM, while new connections are refused', async () => {
    const client = clientOf('streaming');
    const release = gate();
    const started = gate();
    const events = chunks({ text: ['Hello', ' there'], usage: usage(1_000, 100) });
    client.script(sendPieces([sse(...events.slice(0, 2)), release.opened, sse(...events.slice(2)) + DONE]));
    const reading = readWithSdk(client, (text) => text !== '' && started.open());
    await started.opened;
    const stopped = ingress.stop();
    await until('the port to close', () => ingress.send('/readyz').then(() => false, Boolean));
    release.open();
    expect(await reading).toMatchObject({ text: 'Hello there', error: undefined });
    expect(await stopped).toMatchObject({ code: 0 });
    await ingress.restart();
    expect(await client.rows()).toMatchObject([{ status: 'ok', costMicros: 3_000, estimated: false }]);
  });
});
