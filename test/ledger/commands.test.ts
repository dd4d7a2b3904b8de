import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ask, configOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { runCommand } from '../support/command.ts';
import { ADMIN_KEY, type Gateway, startGateway } from '../support/gateway.ts';
import { type MockProvider, startMockProvider } from '../support/mock-provider.ts';
import { tempFolder } from '../support/processes.ts';
import { times } from '../support/waiting.ts';

let mock: MockProvider;
let gateway: Gateway;

beforeAll(async () => {
  mock = await startMockProvider();
  const config = configOf(mock, { acme: {}, other: {}, busy: {}, adjusted: {} });
  gateway = await startGateway({ config, clock: testClock('2030-02-13T12:00:00Z') });
  await times(3, (index) => ask(gateway, 'acme', {}, { 'x-tollgate-tags': `team=${index === 0 ? 'red' : 'blue'}` }));
  await ask(gateway, 'other');
});
afterAll(async () => {
  await gateway.stop();
  await mock.close();
});

async function output(line: string, ...more: string[]): Promise<string> {
  const { code, stdout, stderr } = await gateway.cli(...line.split(' '), ...more);
  expect(code, stderr).toBe(0);
  return stdout;
}

async function statementFile(text: string): Promise<string> {
  const file = join(tempFolder(), 'vendor.csv');
  await writeFile(file, text);
  return file;
}

it('prints spend as a table, as the JSON of /admin/spend, as CSV and as FOCUS', async () => {
  expect(await output('spend')).toMatch(/acme +acme +3 .* 0\.009000 .*\n.*\nTotal +4 .* 0\.012000 /);
  const { data } = JSON.parse(await output('spend --by tag:team --tenant acme --format json'));
  expect(data).toEqual(await gateway.spend({ by: 'tag:team', tenant: 'acme' }));
  expect(data.map((row) => [row['tag:team'], row.costMicros])).toEqual([
    ['blue', 6000],
    ['red', 3000],
  ]);
  expect(await output('spend --by day --tag team=red --format csv')).toMatch(
    /^day,calls,.*\n2030-02-13,1,.*,3000,0,0\.003000\n$/,
  );
  expect(await output('spend --tenant other --format focus')).toMatch(/^BilledCost,.*\n0\.003000,other,/);
});

it("lists a vendor's gaps, leaving other vendors' spend out", async () => {
  const file = await statementFile('Costs\nDate;Model;Cost\n13.02.2030;acme-2029-01-01;0,009\n12.02.2030;acme;1,50\n');
  const result = JSON.parse(await output('spend reconcile --format json', file));
  expect(result).toMatchObject({ providers: ['acme'], compared: 2, vendorMicros: 1_509_000, ledgerMicros: 9_000 });
  expect(result.gaps).toMatchObject([{ day: '2030-02-12', model: 'acme', ledgerMicros: 0, gapMicros: 1_500_000 }]);
  const strict = await gateway.cli(
    'spend',
    'reconcile',
    file,
    '--provider',
    'other',
    '--tolerance',
    '0',
    '--fail-on-gaps',
  );
  expect(strict.code).toBe(2);
  expect(strict.stdout).toMatch(/2030-02-13 +other +0\.000000 +0\.003000 +-0\.003000/);
});

it('adjusts spend with an actor and a reason, and edits no call', async () => {
  await ask(gateway, 'adjusted');
  const [call] = await gateway.calls({ tenant: 'adjusted' });
  await output(
    'spend adjust --tenant adjusted --at 2030-02-13 --usd -0.001 --model adjusted --tag team=red --reason price',
  );
  expect(await gateway.spend({ by: 'model', tenant: 'adjusted' })).toMatchObject([{ calls: 1, costMicros: 2_000 }]);
  expect(await gateway.calls({ tenant: 'adjusted' })).toEqual([call]);
  expect((await gateway.admin('/admin/adjustments')).body.data).toMatchObject([
    { actor: expect.stringMatching(/./), reason: 'price', costMicros: -1_000, labels: { tags: { team: 'red' } } },
  ]);
});

it('rebuilds the ledger while calls go on, and loses none', async () => {
  const before = await gateway.calls();
  let rebuilt = false;
  const rebuilding = output('ledger rebuild').finally(() => {
    rebuilt = true;
  });
  let answered = 0;
  for (; !rebuilt && answered < 2_000; answered++) expect((await ask(gateway, 'busy')).status).toBe(200);
  expect(await rebuilding).toContain('up to date');
  expect(await gateway.spend({ tenant: 'busy' })).toMatchObject([{ calls: answered, costMicros: answered * 3_000 }]);
  expect((await gateway.calls()).filter((call) => call.tenant !== 'busy')).toEqual(before);
});

it('finds the admin key in the data folder, and says what is wrong otherwise', async () => {
  const folder = tempFolder();
  const run = (args, env = {}) => runCommand(args, { env: { TOLLGATE_URL: gateway.url, ...env } });
  expect((await run(['spend', '--data-dir', folder])).stderr).toMatch(/No admin key.*--data-dir/);
  await writeFile(join(folder, 'admin-key'), `${ADMIN_KEY}\n`);
  expect((await run(['ledger', 'status', '--data-dir', folder])).stdout).toContain('up to date');
  expect((await run(['spend'], { TOLLGATE_ADMIN_KEY: 'wrong' })).stderr).toContain('refused the admin key');
  expect(await run(['spend', '--by', 'colour'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"colour"'),
  });
  const gone = await startMockProvider();
  await gone.close();
  const unreachable = await run(['spend', '--data-dir', folder], { TOLLGATE_URL: gone.origin });
  expect(unreachable.stderr).toMatch(/Cannot reach the gateway at .*ECONNREFUSED/);
});
