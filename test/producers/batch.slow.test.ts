import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { FREE_INPUT, keyOf } from '../support/cases.ts';
import { runCommand } from '../support/command.ts';
import { MAIN } from '../support/gateway.ts';
import { tally } from '../support/json.ts';
import { after, answer, failWith, inTurn, listen } from '../support/mock-provider.ts';
import { startProcess, tempFolder } from '../support/processes.ts';
import { Scene } from '../support/scene.ts';
import { gate, until } from '../support/waiting.ts';
import { idsOf, requestLine } from './topics.ts';

describe('tollgate batch', () => {
  const scene = new Scene();

  function folderFor(name: string, input: string[] | Buffer) {
    const cwd = tempFolder();
    const output = join(cwd, 'out.jsonl');
    writeFileSync(join(cwd, 'in.jsonl'), Array.isArray(input) ? input.join('\n') : input);
    const command = ['batch', 'in.jsonl', '--output', 'out.jsonl'];
    const variables = { TOLLGATE_URL: scene.gateway.url, TOLLGATE_API_KEY: keyOf(name) };
    const start = (args: string[]) =>
      startProcess(process.execPath, [MAIN, ...command, ...args], { cwd, env: variables });
    const run = (args: string[] = [], env = {}) =>
      runCommand([...command, ...args], { cwd, env: { ...variables, ...env } });
    const results = () =>
      readFileSync(output, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    const statuses = () => tally(results().map(({ response, error }) => response?.status_code ?? error.code));
    return { output, start, results, statuses, run };
  }

  const linesFor = (name: string, count: number, fields = {}) =>
    idsOf('é', count).map((id) => requestLine(name, id, fields));

  scene.it('reports the cost, and pays on a rerun only for what has not succeeded', {}, async (client) => {
    const folder = folderFor(client.name, linesFor(client.name, 5));
    client.script(inTurn(failWith(400), answer()));
    const first = await folder.run(['-H', 'x-tollgate-tags: job=zoë']);
    expect(first.code).toBe(1);
    expect(first.stderr).toMatch(
      /in\.jsonl:\d: "é-\d" was answered 400.*\n5\/5: 4 succeeded, 1 failed, 0 skipped, [\d.]+\/s, \$0\.012000\n$/,
    );
    expect((await client.rows()).map(({ tags }) => tags)).toEqual(Array(5).fill({ job: 'zoë' }));
    appendFileSync(folder.output, '{"custom_id":"é-0","resp');
    expect(await folder.run()).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('1 succeeded, 0 failed, 4 skipped'),
    });
    expect(client.seen).toHaveLength(6);
    expect(
      folder
        .results()
        .map(({ custom_id }) => custom_id)
        .sort(),
    ).toEqual(idsOf('é', 5));
    const requestIds = (await client.rows()).map(({ requestId }) => requestId);
    expect(requestIds).toEqual(expect.arrayContaining(folder.results().map(({ response }) => response.request_id)));
  });

  scene.it('reads files as people save them, and names each bad line', {}, async ({ name }) => {
    const [first, second] = linesFor(name, 2, { padding: '😀'.repeat(20_000) });
    const lines = [first, '', '  ', '{"custom_id": oops', second, first, ''];
    const utf16 = (text: string) => Buffer.from(text, 'utf16le');
    const files = [
      Buffer.from(`\ufeff${lines.join('\r\n')}`),
      utf16(`\ufeff${lines.join('\r\n')}`),
      utf16(lines.join('\r')).swap16(),
    ];
    for (const folder of files.map((bytes) => folderFor(name, bytes))) {
      const { code, stderr } = await folder.run();
      expect(code).toBe(1);
      expect(stderr).toContain('in.jsonl:4: The record is not valid JSON');
      expect(stderr).toContain('in.jsonl:6: The custom_id "é-0" is already on line 1');
      expect(folder.statuses()).toEqual({ 200: 2, invalid_json: 1, duplicate_custom_id: 1 });
      expect(folder.results().find(({ error }) => error)?.error.source).toEqual({ file: 'in.jsonl', line: 4 });
    }
    expect(new Set(scene.mock.seen(name).map(({ body }) => body.padding))).toEqual(new Set(['😀'.repeat(20_000)]));
  });

  scene.it('waits out rate limits and a short outage', { limits: [{ rate: 'second', calls: 10 }] }, async (client) => {
    client.script(inTurn(failWith(503), answer()));
    const folder = folderFor(client.name, linesFor(client.name, 15));
    expect((await folder.run()).code).toBe(0);
    expect(folder.statuses()).toEqual({ 200: 15 });
  });

  scene.it('ends with errors when an outage lasts', {}, async (client) => {
    client.script(failWith(503));
    const folder = folderFor(client.name, linesFor(client.name, 20));
    expect((await folder.run(['--max-wait', '1'])).code).toBe(1);
    expect(folder.statuses()).toEqual({ 503: 20 });
  });

  scene.it('Q7: pays three times at most for a line whose answer never arrives', {}, async (client) => {
    const folder = folderFor(client.name, linesFor(client.name, 1));
    client.script((_, response) => response.writeHead(200, { 'content-type': 'application/json' }).end('{"id":'));
    expect((await folder.run(['--max-wait', '3600'])).code).toBe(1);
    expect(folder.statuses()).toEqual({ 503: 1 });
    expect((await client.rows()).map(({ costMicros }) => costMicros > 0)).toEqual([true, true, true]);
  });

  scene.it(
    'Q7: does not count the drafts that are billed on the way to an outage',
    { backup: {}, target: { cheap: true }, alias: { cascade: {} } },
    async (client) => {
      const folder = folderFor(client.name, linesFor(client.name, 1));
      client.script(answer({ text: '' }));
      client.scriptBackup(inTurn(failWith(429), failWith(429), failWith(429), answer()));
      expect((await folder.run(['--max-wait', '3600'])).code).toBe(0);
      expect(client.seenByBackup).toHaveLength(4);
    },
  );

  scene.it(
    'never passes a budget',
    { price: FREE_INPUT, limits: [{ window: 'total', usd: 0.003 }] },
    async (client) => {
      const folder = folderFor(client.name, linesFor(client.name, 6, { max_tokens: 100 }));
      expect((await folder.run()).stderr).toContain('429 budget_exceeded');
      expect(folder.statuses()).toEqual({ 200: 3, 429: 3 });
    },
  );

  scene.it('keeps the running calls when it is interrupted', {}, async (client) => {
    const held = gate();
    const folder = folderFor(client.name, linesFor(client.name, 6));
    client.script(after(held.opened));
    const running = folder.start(['--concurrency', '2']);
    await until('two calls', () => client.seen.length === 2);
    running.child.kill('SIGINT');
    await until('the notice', () => running.stderr().includes('Finishing'));
    held.open();
    expect((await running.finished).code).toBe(130);
    expect(folder.statuses()).toEqual({ 200: 2 });
  });

  scene.it('stops before any call or change when it is set up wrongly', {}, async (client) => {
    const folder = folderFor(client.name, linesFor(client.name, 1));
    const refusing = createServer((socket) => socket.destroy());
    const failure = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });
    expect(await folder.run([], { TOLLGATE_API_KEY: 'wrong' })).toMatchObject(failure('refused the key'));
    expect(await folder.run([], { TOLLGATE_URL: await listen(refusing) })).toMatchObject(failure('Cannot reach'));
    refusing.close();
    expect(existsSync(folder.output)).toBe(false);
    expect(await folder.run(['-o', 'in.jsonl'])).toMatchObject(failure('is the input'));
    writeFileSync(folder.output, 'My notes\n');
    expect(await folder.run()).toMatchObject(failure('out.jsonl:1: is not a result'));
    expect(readFileSync(folder.output, 'utf8')).toBe('My notes\n');
    expect(await folderFor(client.name, ['[', '{}', ']']).run()).toMatchObject(failure('No line is a request'));
    expect(client.seen).toEqual([]);
  });
});

describe('The configuration of intakes', () => {
  const intake = { topic: 'in', results: 'out', tenant: 'acme', key: 'app' };
  function folderWith(intakes: object[]) {
    const cwd = tempFolder();
    writeFileSync(
      join(cwd, 'tollgate.yaml'),
      JSON.stringify({ tenants: { acme: { keys: { app: { secret: keyOf('acme') } } } }, intakes }),
    );
    return { cwd };
  }

  it('needs Kafka', async () => {
    const { code, stderr } = await runCommand(['serve', '--port', '0'], folderWith([intake]));
    expect([code, stderr]).toEqual([1, expect.stringContaining('TOLLGATE_KAFKA_BROKERS is not set')]);
  });

  it("must name a key, and none of the gateway's topics", async () => {
    const { stderr } = await runCommand(['check'], folderWith([{ ...intake, key: 'ap', results: 'tollgate.events' }]));
    expect(stderr).toContain('unknown key "ap"');
    expect(stderr).toContain("gateway's own topics");
  });

  it('must not read a topic twice, or its own results', async () => {
    const { stderr } = await runCommand(['check'], folderWith([intake, { ...intake, results: 'in' }]));
    expect(stderr).toContain('already read');
    expect(stderr).toContain('results would be read as requests');
  });
});
