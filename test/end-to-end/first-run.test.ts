import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { CHAT, chatBody } from '../support/cases.ts';
import { runCommand } from '../support/command.ts';
import { type GatewayProcess, spawnGateway, tollgate } from '../support/gateway.ts';
import { startProcess, tempFolder } from '../support/processes.ts';
import { textOf } from '../support/streams.ts';
import { lacks, program } from '../support/tiers.ts';
import { until } from '../support/waiting.ts';

const lacksCurl = lacks('The request that a first run prints', program('curl'));

describe('A first run, with no configuration file and no variables', () => {
  let gateway: GatewayProcess;
  let request: string;
  let key: string;
  beforeAll(async () => {
    gateway = await spawnGateway({ env: { TOLLGATE_ADMIN_KEY: undefined } });
    request = await until('a request to paste', () => /curl (?:.*\\\n)*.*\n/.exec(gateway.stdout)?.[0]);
    key = /Bearer ([^\s"']+)/.exec(request)?.[1] as string;
  });
  afterAll(() => gateway?.kill());

  it.skipIf(lacksCurl)('prints a request that works when it is pasted into a shell', async () => {
    expect(request).toContain(gateway.url);
    expect(request).toContain('demo');
    const { stdout } = await startProcess('sh', ['-c', request]).finished;
    expect(JSON.parse(stdout).choices[0].message.content).toMatch(/demo/i);
  });

  it('offers the demo model alone, which also streams', async () => {
    expect((await gateway.send('/v1/models', { key })).body.data).toMatchObject([{ id: 'demo' }]);
    expect(textOf((await gateway.post(CHAT, key, chatBody('demo', { stream: true }))).text)).toMatch(/demo/i);
  });

  it('keeps the admin routes shut to others, while `tollgate spend` finds the generated admin key', async () => {
    expect((await gateway.send('/admin/spend')).status).toBe(401);
    expect([401, 403]).toContain((await gateway.send('/admin/spend', { key })).status);
    const { code, stdout, stderr } = await gateway.cli('spend', '--by', 'model', '--format', 'json');
    expect(code, stderr).toBe(0);
    expect(JSON.parse(stdout).data).toMatchObject([{ model: 'demo', calls: lacksCurl ? 1 : 2 }]);
  });

  it('refuses a second process on the same data folder, and says why', async () => {
    const { code, stderr } = await tollgate(['serve', '--port', '0', '--data-dir', gateway.dataDir]);
    expect(code).toBe(1);
    expect(stderr).toContain(gateway.dataDir);
    expect((await gateway.send('/healthz')).status).toBe(200);
  });

  it('accepts the printed key after a restart', async () => {
    await gateway.restart();
    expect((await gateway.post(CHAT, key, chatBody('demo'))).status).toBe(200);
  });
});

describe('A broken configuration file', () => {
  const provider = 'providers:\n  local:\n    api: openai-compatible\n    baseUrl: http://provider.invalid/v1\n';
  const unpriced = `${provider}models:\n  m:\n    targets:\n      - { provider: local, model: mystery }\n`;

  function run(text: string, ...args: string[]) {
    const cwd = tempFolder();
    writeFileSync(join(cwd, 'tollgate.yaml'), text);
    return runCommand(args, { cwd });
  }

  it.each([
    ['bad YAML', 'providers:\n  local: [\n', /tollgate\.yaml:\d/],
    ['an unknown key', `${provider}    basUrl: x\n`, /tollgate\.yaml:5.*basUrl/s],
    ['an unset variable', `${provider}    apiKey: \${NO_SUCH_KEY}\n`, /tollgate\.yaml:5.*NO_SUCH_KEY/s],
    ['a model with no price', unpriced, /tollgate\.yaml:8.*mystery/s],
  ])('is refused by `check` and `serve` for %s, with the line and the cause', async (_, text, cause) => {
    for (const { code, stdout, stderr } of await Promise.all([run(text, 'check'), run(text, 'serve', '--port', '0')])) {
      expect(code).toBe(1);
      expect(stdout + stderr).toMatch(cause);
      expect(stdout + stderr).not.toMatch(/listening|\n\s+at .*:\d+:\d+/);
    }
  });

  it('is refused by `serve` under the name that `--config` gives', async () => {
    const cwd = tempFolder();
    writeFileSync(join(cwd, 'other.yaml'), unpriced);
    const { code, stderr } = await runCommand(['serve', '--port', '0', '--config', 'other.yaml'], { cwd });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/other\.yaml:8.*mystery/s)]);
  });

  it('passes `check` once it is mended', async () => {
    const mended = unpriced.replace('mystery', 'mystery, maxOutputTokens: 100, price: { input: 0, output: 0 }');
    const { code, stderr } = await run(mended, 'check');
    expect(code, stderr).toBe(0);
  });
});
