import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { RULES_VERSION } from '../../packages/contracts/rules.ts';
import { responseWith } from '../isolation/vendor.ts';
import { INSTALL_LIMIT_MS, installRelease, RELEASES } from '../release/install.ts';
import { gitHistoryOf } from '../release/needs.ts';
import { ask, configOf, keyOf, outcomeOf, STANDARD_PRICE } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import { type Gateway, spawnGateway, startGateway, tollgate } from '../support/gateway.ts';
import { answer, type MockProvider, startMockProvider } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { KAFKA, POSTGRES } from '../support/services.ts';
import { describeSlow } from '../support/tiers.ts';

const READER = 'reader-secret-0123456789';
const env = { TOLLGATE_KAFKA_PARTITIONS: '2' };

describe('tollgate upgrade on an embedded installation', () => {
  const scene = new Scene({ settings: { admins: { finance: { secret: READER, role: 'reader' } } } });
  scene.add({});

  it('finds that it has switched by itself', async () => {
    const { code, stdout } = await scene.gateway.cli('upgrade');
    expect(stdout).toMatch(new RegExp(`^Already on rules ${RULES_VERSION}: partitions? 0[, \\d]*\\.\\n$`));
    expect(code).toBe(0);
  });

  it('is not for readers', async () => {
    const result = await tollgate(['upgrade'], {
      env: { TOLLGATE_URL: scene.gateway.url, TOLLGATE_ADMIN_KEY: READER },
    });
    expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/is a reader.*\(forbidden\)/) });
  });

  it('cannot be asked for particular rules', async () => {
    expect(outcomeOf(await scene.gateway.admin('/admin/upgrade', { body: { rules: 1 } }))).toBe('400 invalid_request');
  });
});

// The tests are the steps of one upgrade, in order.
describeSlow(
  KAFKA,
  POSTGRES,
  gitHistoryOf(RELEASES[0]),
)('tollgate upgrade on a cluster that the first release made', () => {
  let mock: MockProvider;
  let options;
  let released: Gateway;
  let current: Gateway;
  /** The ids of a response that the release stored, and of each that has continued it. */
  const responseIds: string[] = [];

  async function respondAfter(gateway: Gateway, previousId?: string): Promise<void> {
    mock.on('acme', responseWith([]));
    const body = { model: 'acme', input: 'Hello', previous_response_id: previousId };
    const reply = await gateway.post('/v1/responses', keyOf('acme'), body);
    mock.on('acme', answer());
    expect(outcomeOf(reply)).toBe('ok');
    responseIds.push(reply.body.id);
  }

  beforeAll(async () => {
    mock = await startMockProvider();
    options = {
      config: configOf(mock, { acme: { limits: [{ window: 'day', usd: 5 }] } }),
      cluster: await freshCluster(),
      env,
    };
    released = await spawnGateway({
      ...options,
      main: join(await installRelease(RELEASES[0]), 'dist/services/cli/main.js'),
    });
    current = await startGateway({ ...options, config: { ...options.config, logWait: '4s' }, roles: ['ingress'] });
    expect(outcomeOf(await ask(released, 'acme'))).toBe('ok');
    await respondAfter(released);
  }, INSTALL_LIMIT_MS);

  afterAll(() => Promise.all([released?.close(), current?.close(), mock?.close()]));

  it('says that an old gateway is old', async () => {
    expect(await released.cli('upgrade')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('an older Tollgate'),
    });
  });

  it('switches nothing while an old process decides', async () => {
    const { code, stderr } = await current.cli('upgrade');
    expect(stderr).toMatch(/^Nothing was switched: an older build.* 0, 1\. Upgrade every process first/);
    expect(code).toBe(1);
    expect(outcomeOf(await ask(current, 'acme'))).toBe('ok');
  });

  it("continues the release's response while an old process decides", () => respondAfter(current, responseIds[0]));

  it('deletes a response meanwhile, and is what background mode asks for', async () => {
    await respondAfter(current);
    const path = `/v1/responses/${responseIds.pop()}`;
    expect(outcomeOf(await current.send(path, { method: 'DELETE', key: keyOf('acme') }))).toBe('ok');
    const body = { model: 'acme', input: 'Hello', background: true };
    expect((await current.post('/v1/responses', keyOf('acme'), body)).body.error.message).toContain('tollgate upgrade');
    expect(mock.requests.at(-1)).toMatchObject({ method: 'DELETE', path });
  });

  it('names a partition that does not answer', async () => {
    await released.stop();
    const { code, stderr } = await current.cli('upgrade');
    expect(stderr).toMatch(/^The upgrade did not finish: partition \d of the log did not answer/);
    expect(code).toBe(1);
  });

  const createRolling = () =>
    current.admin('/admin/tenants', { body: { name: 'agents', reserve: 'rolling', maxWait: '5s' } });

  it('is what a setting that needs the new rules asks for', async () => {
    await current.stop();
    options.config.models.acme.targets[0].price = { ...STANDARD_PRICE, perSearch: 0.002 };
    current = await startGateway(options);
    const reply = await createRolling();
    expect(outcomeOf(reply)).toBe('409 conflict');
    expect(reply.body.error.message).toMatch(/`reserve: rolling`, `maxWait`.*`tollgate upgrade`/);
  });

  it('is what a price by the unit asks for', async () => {
    const reply = await current.post('/v2/rerank', keyOf('acme'), { model: 'acme', query: 'a', documents: ['b'] });
    expect(outcomeOf(reply)).toBe('400 invalid_request');
    expect(reply.body.error.message).toContain('runs "tollgate upgrade"');
  });

  it('is announced by doctor, switches once every process is new, and can be repeated', async () => {
    expect((await current.cli('doctor')).stdout).toMatch(
      /^warn +Kafka: An upgrade is waiting: 2 of 2 .*"tollgate upgrade"/m,
    );
    expect(await current.cli('upgrade')).toMatchObject({
      code: 0,
      stdout: `Switched from rules 1 to rules ${RULES_VERSION}: partitions 0, 1.\n`,
    });
    expect(JSON.parse((await current.cli('upgrade', '--format', 'json')).stdout)).toEqual({
      partitions: [0, 1].map((partition) => ({ partition, previousRules: RULES_VERSION, rules: RULES_VERSION })),
    });
    const { stdout } = await current.cli('doctor');
    expect(stdout).toMatch(/^ok +Kafka: /m);
    expect(stdout).not.toContain('upgrade');
    expect((await createRolling()).body).toMatchObject({ reserve: 'rolling', maxWait: '5s' });
  });

  it('continues the responses that were stored before the switch', async () => {
    for (const id of responseIds.slice()) await respondAfter(current, id);
  });

  it('leaves a history that is verified and replayed across the switch', async () => {
    expect(outcomeOf(await ask(current, 'acme'))).toBe('ok');
    const exported = (await current.cli('audit', 'export')).stdout;
    expect(exported.match(/"RulesSwitched"/g)).toHaveLength(2);
    writeFileSync(join(current.folder, 'export.jsonl'), exported);
    expect((await current.cli('audit', 'verify', 'export.jsonl')).stdout).toMatch(/^OK/);
    const replay = ['audit', 'replay', 'export.jsonl', '--format', 'json', '--what-if', current.configFile];
    const { actual, data, wouldRefuse } = JSON.parse((await current.cli(...replay)).stdout);
    expect(actual).toMatchObject([{ calls: 8 }]);
    expect(actual).toEqual(await current.spend());
    expect({ data, wouldRefuse }).toEqual({ data: actual, wouldRefuse: [] });
  });
});
