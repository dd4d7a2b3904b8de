import { createServer } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import { listen } from '../support/mock-provider.ts';
import { gate } from '../support/waiting.ts';
import { RealtimeScene } from './rig.ts';

const LEASE_MS = 2_000;

const tunnels: string[] = [];
const proxy = createServer().on('connect', ({ url = '' }, caller) => {
  tunnels.push(url);
  const vendor = connect(Number(url.split(':')[1]), '127.0.0.1', () => caller.write('HTTP/1.1 200 OK\r\n\r\n'));
  caller.pipe(vendor).pipe(caller);
  for (const end of [caller, vendor])
    end.on('error', () => {}).on('close', () => void [caller.destroy(), vendor.destroy()]);
});
const env: NodeJS.ProcessEnv = { TOLLGATE_USE_PROXY: 'true', NO_PROXY: '', no_proxy: '' };
beforeAll(async () => {
  env.http_proxy = await listen(proxy);
});
afterAll(() => void proxy.close());

const scene = new RealtimeScene<GatewayProcess>({ start: spawnGateway, env, settings: { holdLease: `${LEASE_MS}ms` } });
const stageOf = scene.add({});

it('goes through the proxy, renews a hold, charges once after a kill, and lets a response finish at a stop', async () => {
  const stage = stageOf();
  const { gateway } = scene.scene;
  const stall = gate();
  stage.account.stall = stall.opened;
  const talk = await stage.open();
  expect(tunnels).toEqual([new URL(scene.vendor.baseUrl('any')).host]);
  talk.say();
  await talk.next('response.output_audio.delta');
  await sleep(LEASE_MS + 200);
  const { held } = await stage.client.limit();
  expect(held).toBeGreaterThan(0);

  await gateway.kill();
  await gateway.restart();
  expect(await stage.rows()).toMatchObject([{ status: 'unconfirmed', costMicros: held }]);
  expect(stage.account.billedMicros).toBeLessThan(held);

  const later = await stage.open();
  later.say();
  await later.next('response.output_audio.delta');
  const stopped = gateway.stop();
  await sleep(100);
  stall.open();
  expect((await later.next('response.done')).response.status).toBe('completed');
  expect((await later.closed)[0]).toBe(1012);
  expect((await stopped).code).toBe(0);
});
