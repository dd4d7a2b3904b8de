import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { runCommand } from '../support/command.ts';
import { startGateway } from '../support/gateway.ts';
import { tempFolder } from '../support/processes.ts';

function folderWith(files) {
  const cwd = tempFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return cwd;
}

const yamlBlocksOf = (page) => [...readFileSync(page, 'utf8').matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);

describe('tollgate check', () => {
  test('exits 1 with the file, line and cause of each problem', async () => {
    const cwd = folderWith({ 'bad.yaml': 'holdLease: 5\ntennants: {}\n' });
    const { code, stderr } = await runCommand(['check', '--config', 'bad.yaml'], { cwd });
    expect(code).toBe(1);
    expect(stderr).toMatch(/bad.yaml:1: holdLease: must be a duration.*\nbad.yaml:2: tennants: .*"tenants"\?\n$/);
  });

  test('passes a floating model id with a warning', async () => {
    const config = {
      providers: { p: { api: 'openai' } },
      models: { m: { targets: [{ provider: 'p', model: 'gpt-4o' }] } },
    };
    const cwd = folderWith({ 'tollgate.yaml': JSON.stringify(config) });
    expect(await runCommand(['check'], { cwd })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('floating'),
    });
  });

  test('passes the example in the page on prices', async () => {
    const cwd = folderWith({ 'tollgate.yaml': yamlBlocksOf('docs/prices.md')[0] });
    const { code, stderr } = await runCommand(['check'], { cwd, env: { OPENAI_API_KEY: 'k' } });
    // These warnings come with time.
    expect({ code, stderr: stderr.replace(/.*(?:days old|retire).*\n/g, '') }).toEqual({ code: 0, stderr: '' });
  });
});

describe('tollgate init', () => {
  const initialised = async () => {
    const cwd = tempFolder();
    expect((await runCommand(['init'], { cwd })).code).toBe(0);
    return { cwd, read: (name) => readFileSync(join(cwd, name), 'utf8') };
  };

  test('I13: writes a configuration that answers a call with its key, and /metrics with another', async () => {
    const { cwd, read } = await initialised();
    expect(statSync(join(cwd, 'tollgate.key')).mode & 0o077).toBe(0);
    const gateway = await startGateway({ folder: cwd });
    try {
      const answer = await fetch(`${gateway.url}/v1/chat/completions`, {
        method: 'POST',
        headers: { authorization: `Bearer ${read('tollgate.key').trim()}`, 'content-type': 'application/json' },
        body: JSON.stringify({ model: 'demo', messages: [{ role: 'user', content: 'Hello' }] }),
      });
      expect(answer.status).toBe(200);
      expect(Number(answer.headers.get('x-tollgate-cost-micros'))).toBeGreaterThan(0);
      const scrape = async (key?: string) => (await gateway.send('/metrics', { key })).status;
      expect([await scrape(), await scrape(read('tollgate-metrics.key').trim())]).toEqual([401, 200]);
    } finally {
      await gateway.close();
    }
  });

  test('writes examples that pass check, and a schema that accepts them and refuses a typo', async () => {
    const { cwd, read } = await initialised();
    const uncommented = read('tollgate.yaml').replace(/^( +)# /gm, '$1');
    writeFileSync(join(cwd, 'all.yaml'), uncommented);
    const env = { OPENAI_API_KEY: 'a', ANTHROPIC_API_KEY: 'b' };
    const checked = await runCommand(['check', '--config', 'all.yaml'], { cwd, env });
    expect(checked).toMatchObject({ code: 0, stdout: expect.stringContaining('3 providers, 2 models') });
    // The bundled prices grow older with every day that this test runs.
    expect(checked.stderr.replace(/^.* priced by a table that is \d+ days old .*\n/gm, '')).toBe('');

    const accepts = new Ajv({ strict: false, validateFormats: false }).compile(
      JSON.parse(read('tollgate.schema.json')),
    );
    const acceptsWith = (text: string, instead: string) => accepts(parse(uncommented.replace(text, instead)));
    expect([acceptsWith('usd: 5', 'usd: "${CAP}"'), acceptsWith('api: openai', 'preset: groq')]).toEqual([true, true]);
    expect([acceptsWith('apiKey', 'apikey'), acceptsWith('api: openai', 'region: eu')]).toEqual([false, false]);
  });

  test('never overwrites a configuration', async () => {
    const cwd = folderWith({ 'tollgate.yaml': 'mine' });
    expect(await runCommand(['init'], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('already exists'),
    });
    expect((await runCommand(['init', '--schema-only'], { cwd })).code).toBe(0);
    expect(readFileSync(join(cwd, 'tollgate.yaml'), 'utf8')).toBe('mine');
  });
});

describe('tollgate import litellm', () => {
  test('prints what the docs show, and that passes check', async () => {
    const [litellm, expected] = yamlBlocksOf('docs/litellm.md');
    const cwd = folderWith({ 'config.yaml': litellm });
    const { code, stdout, stderr } = await runCommand(['import', 'litellm', 'config.yaml'], { cwd });
    expect(code).toBe(0);
    expect(parse(stdout)).toEqual(parse(expected));
    expect(stdout.match(/^#.*/gm)).toEqual(expected.match(/^#.*/gm));
    expect(stderr).toContain('success_callback: not carried over');
    writeFileSync(join(cwd, 'tollgate.yaml'), stdout);
    const env = { OPENAI_API_KEY: 'a', ANTHROPIC_API_KEY: 'b', LITELLM_MASTER_KEY: 'c' };
    expect((await runCommand(['check'], { cwd, env })).code).toBe(0);
  });

  test('refuses a file of another kind', async () => {
    const cwd = folderWith({ 'config.yaml': 'providers: {}' });
    const refused = await runCommand(['import', 'litellm', 'config.yaml'], { cwd });
    expect(refused).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('no model_list') });
  });
});
