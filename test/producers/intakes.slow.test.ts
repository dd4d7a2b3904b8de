import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import kafkajs from 'kafkajs';
import { beforeAll, describe, expect, it } from 'vitest';
import { Cluster } from '../../packages/kafka/cluster.ts';
import { READ_UNCOMMITTED } from '../../packages/kafka/fetch.ts';
import { PartitionReader } from '../../packages/kafka/partition-reader.ts';
import { type BatchUrl, Producer } from '../../packages/producer/index.ts';
import { chatBody, FREE_INPUT } from '../support/cases.ts';
import { tally } from '../support/json.ts';
import { after, answer, failWith, inTurn, sendJson, stall, usage } from '../support/mock-provider.ts';
import { startProcess } from '../support/processes.ts';
import { describePython, PYTHON_TIMEOUT_MS, runPython } from '../support/python.ts';
import { describeCluster } from '../support/services.ts';
import { lacks, program } from '../support/tiers.ts';
import { gate, until } from '../support/waiting.ts';
import { COMPRESSORS } from './codecs.ts';
import { Site } from './site.ts';
import { idsOf, requestLine, SILENT, statusesOf } from './topics.ts';

const CODECS = Object.keys(COMPRESSORS);
const PRODUCE_PY = fileURLToPath(new URL('produce.py', import.meta.url));
const lacksKcat = lacks('Intakes answer kcat', program('kcat'));

// Every file of this process shares kafkajs's table, and these codecs cannot read.
beforeAll(() => {
  const original = { ...kafkajs.CompressionCodecs };
  for (const [number, compress] of Object.values(COMPRESSORS).entries()) {
    if (number > 1) kafkajs.CompressionCodecs[number] = () => ({ compress: async ({ buffer }) => compress(buffer) });
  }
  return () => void Object.assign(kafkajs.CompressionCodecs, original);
});

/** A call holds and costs 1,000 µ$. */
const SMALL = { max_tokens: 100 };
const capped = (usd: number, scope = 'tenant') => ({ price: FREE_INPUT, limits: [{ scope, window: 'total', usd }] });

describeCluster('Intakes', () => {
  const site = new Site({
    clients: {},
    transactions: {},
    plain: { maxResultBytes: 20_000 },
    bomb: {},
    slow: { intake: { concurrency: 4 } },
    budget: { ...capped(0.02), intake: { concurrency: 8 } },
    failing: { ...capped(0.002), intake: { onBudgetExceeded: 'fail', concurrency: 1 } },
    credited: capped(0.001),
    users: capped(0.001, 'user'),
    rate: { limits: [{ rate: 'second', calls: 10 }] },
    outage: { provider: { breaker: { openFor: '1s' } }, intake: { concurrency: 4 } },
    helper: { partitions: 3 },
    media: {
      partitions: 3,
      maxResultBytes: 200_000,
      price: { ...FREE_INPUT, perImage: 0.01, perMillionCharacters: 15 },
    },
  });

  /** A client may quietly send a batch as it is, so this asks the broker what it holds. */
  async function expectServed(
    client: string,
    codec: string,
    publish: (lines: string[], topic: string) => Promise<unknown>,
  ) {
    const { topic } = site.topics.intake('clients');
    const cluster = new Cluster({ brokers: site.cluster.brokers.split(',') }, [topic], SILENT);
    await cluster.refresh();
    const reader = new PartitionReader(cluster, { topic, partition: 0 }, cluster.closed);
    const start = await reader.endOffset();
    const ids = idsOf(`${client}-${codec}-é`, 8);
    // Together they fill several of snappy's and LZ4's blocks.
    const padding = 'compressible '.repeat(1_500);
    await publish(
      ids.map((id) => requestLine('clients', id, { padding })),
      topic,
    );
    expect(tally(statusesOf(await site.topics.resultsFor('clients', ids)))).toEqual({ 200: 8 });
    expect(
      site.mock
        .seen('clients')
        .slice(-8)
        .map(({ body }) => body.padding),
    ).toEqual(Array(8).fill(padding));
    const stored = (await reader.fetch(start, READ_UNCOMMITTED)).filter(({ isVoid }) => !isVoid);
    cluster.close();
    expect([...new Set(stored.map((batch) => CODECS[batch.codec]))]).toEqual([codec]);
  }

  it.each(CODECS)('answer kafkajs with %s', (codec) =>
    expectServed('kafkajs', codec, (lines) => site.topics.send('clients', lines, CODECS.indexOf(codec))),
  );

  it.skipIf(lacksKcat).each(CODECS)('answer kcat with %s', (codec) =>
    expectServed('kcat', codec, async (lines, topic) => {
      const args = ['-P', '-b', site.cluster.brokers, '-t', topic, '-z', codec];
      expect(await startProcess('kcat', args, { input: lines.join('\n') }).finished).toMatchObject({ code: 0 });
    }),
  );

  describePython("with Python's confluent-kafka", () => {
    it.each([...CODECS, 'zstd transaction'])(
      'answer %s',
      (mode) =>
        expectServed(`python ${mode}`, mode.split(' ')[0], (lines, topic) =>
          runPython([PRODUCE_PY, site.cluster.brokers, topic, ...mode.split(' ')], lines.join('\n')),
        ),
      PYTHON_TIMEOUT_MS,
    );
  });

  it('serve committed transactions only, and commit past their markers', async () => {
    const { topic } = site.topics.intake('transactions');
    const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
    const producer = site.topics.kafka.producer({
      transactionalId: topic,
      idempotent: true,
      maxInFlightRequests: 1,
      createPartitioner,
    });
    await producer.connect();
    for (const [index, ending] of (['commit', 'abort', 'commit', 'abort'] as const).entries()) {
      const transaction = await producer.transaction();
      await transaction.send({ topic, messages: [{ value: requestLine('transactions', `${ending}-${index}`) }] });
      await transaction[ending]();
    }
    await producer.disconnect();
    await until('the commit', async () => (await site.topics.committed('transactions')) === 8);
    expect(site.seen('transactions').sort()).toEqual(['commit-0', 'commit-2']);
  });

  it('pass bodies through unchanged, mirror headers, and keep the books', async () => {
    const body =
      '{"z":1, "seed":12345678901234567890,"model":"plain","max_tokens":5,"messages":[{"role":"user","content":"é\\u00e9"}]}';
    const answered =
      '{"z":1.0,"big":98765432109876543210,"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":100}}';
    site.mock.on('plain', (_, response) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end(`${answered}\n`),
    );
    const headers = { 'X-Tollgate-User': 'zoë', 'x-tollgate-tags': 'job=a', authorization: 'Bearer other' };
    await site.topics.send('plain', [{ value: `{"body":${body},"method":"POST","custom_id":"é1"}`, headers }]);
    const [result] = await site.topics.resultsFor('plain', ['é1']);
    const requestId = result.value.response.request_id;
    expect(site.mock.seen('plain')[0].raw).toBe(body);
    expect(result.text).toBe(
      `{"custom_id":"é1","response":{"status_code":200,"request_id":"${requestId}","body":${answered}},"error":null}`,
    );
    expect(result.headers).toMatchObject({
      'x-tollgate-request-id': requestId,
      'x-tollgate-user': 'zoë',
      'x-tollgate-provider': 'plain',
      'x-tollgate-cost-micros': '3000',
    });
    expect(result.headers).not.toHaveProperty('authorization');
    expect(await site.gateway.calls({ requestId })).toMatchObject([
      { tenant: 'plain', key: 'app', user: 'zoë', tags: { job: 'a' }, status: 'ok', costMicros: 3_000 },
    ]);
  });

  it('give each bad record an error result, and go on', async () => {
    const { topic } = site.topics.intake('plain');
    const scripts = { huge: answer({ text: 'x'.repeat(30_000) }), refused: failWith(422) };
    site.mock.on('plain', (request, response) =>
      (scripts[request.body.messages[0].content] ?? answer())(request, response),
    );
    const start = Number((await site.topics.admin.fetchTopicOffsets(topic))[0].offset);
    const unnamed = [
      '{"custom_id":',
      { value: null },
      { value: Buffer.from([0xff]) },
      '[]',
      '{"custom_id":7,"body":{}}',
    ];
    await site.topics.send('plain', [
      ...unnamed,
      '{"custom_id":"bodiless"}',
      '{"custom_id":"elsewhere","url":"constructor","body":{}}',
      requestLine('plain', 'streamed', { stream: true }),
      requestLine('nothing', 'unknown'),
      ...['huge', 'refused', 'good'].map((id) => requestLine('plain', id)),
    ]);
    const places = unnamed.map((_, index) => `${topic}/0/${start + index}`);
    const named = ['bodiless', 'elsewhere', 'streamed', 'unknown', 'huge', 'refused', 'good'];
    const results = await site.topics.resultsFor('plain', [...places, ...named]);
    const unread = [...Array(3).fill('invalid_json'), ...Array(3).fill('invalid_record')];
    expect(statusesOf(results)).toEqual([...unread, 404, 400, 400, 413, 422, 200]);
    expect(results[0].value).toMatchObject({
      custom_id: null,
      response: null,
      error: { source: { topic, partition: 0, offset: start } },
    });
    expect(results[9].value.response.body.error.code).toBe('result_too_large');
    await until('the commit', async () => (await site.topics.committed('plain')) === start + 12);
  });

  it('answer each record of a batch that inflates too far, and go on', async () => {
    await site.topics.send('bomb', Array(65).fill('a'.repeat(1024 * 1024)), CODECS.indexOf('zstd'));
    await site.topics.request('bomb', ['after']);
    await until('every result', () => site.topics.results('bomb').length === 66);
    expect(tally(statusesOf(site.topics.results('bomb')))).toEqual({ unreadable_batch: 65, 200: 1 });
  });

  it('work past a slow call, within the concurrency, and commit only behind it', async () => {
    const first = gate();
    const others = gate();
    const ids = idsOf('slow', 30);
    site.mock.on('slow', (request, response) =>
      after(request.body.messages[0].content === ids[2] ? first.opened : others.opened)(request, response),
    );
    await site.topics.request('slow', ids);
    await until('four calls', () => site.seen('slow').length >= 4);
    await sleep(200);
    expect(site.seen('slow')).toHaveLength(4);
    others.open();
    await site.topics.resultsFor('slow', ids.toSpliced(2, 1));
    await sleep(700);
    await until('the commit up to it', async () => (await site.topics.committed('slow')) === 2);
    first.open();
    await until('the commit past it', async () => (await site.topics.committed('slow')) === 30);
  });

  describe.concurrent('under pressure', () => {
    it('pause at an exhausted budget with no overspend, and finish when it is raised', async () => {
      const ids = idsOf('budget', 40);
      await site.topics.request('budget', ['never'], { max_tokens: 3_000 });
      const [never] = await site.topics.resultsFor('budget', ['never']);
      expect(never.value.response).toMatchObject({ status_code: 429, body: { error: { code: 'budget_exceeded' } } });
      await site.topics.request('budget', ids, SMALL);
      await until('half of the results', () => site.topics.results('budget').length === 21);
      await site.topics.request('clients', ['meanwhile']);
      await site.topics.resultsFor('clients', ['meanwhile']);
      await sleep(3_000);
      const rows = await site.gateway.calls({ tenant: 'budget' });
      expect(site.seen('budget')).toHaveLength(20);
      expect(site.topics.results('budget')).toHaveLength(21);
      expect(rows.reduce((sum, row) => sum + row.costMicros, 0)).toBe(20_000);
      expect(tally(rows.map(({ status }) => status)).refused).toBeLessThan(20);

      site.change('budget', capped(0.04));
      expect(tally(statusesOf(await site.topics.resultsFor('budget', ids)))).toEqual({ 200: 40 });
      expect(site.seen('budget').sort()).toEqual(ids.toSorted());
    });

    it('go on after a credit', async () => {
      await site.topics.request('credited', ['first', 'second'], SMALL);
      const isRefused = async () =>
        (await site.gateway.calls({ tenant: 'credited' })).some(({ errorCode }) => errorCode === 'budget_exceeded');
      await until('the refusal', isRefused);
      const body = { tenant: 'credited', at: new Date().toISOString(), usd: -0.001, reason: 'goodwill' };
      expect((await site.gateway.admin('/admin/adjustments', { body })).status).toBeLessThan(300);
      expect(statusesOf(await site.topics.resultsFor('credited', ['first', 'second']))).toEqual([200, 200]);
    });

    it('fail at an exhausted budget if so configured', async () => {
      await site.topics.request('failing', idsOf('failing', 4), SMALL);
      expect(statusesOf(await site.topics.resultsFor('failing', idsOf('failing', 4)))).toEqual([200, 200, 429, 429]);
    });

    it('hold back only the user whose budget is spent', async () => {
      await site.topics.request('users', ['ann-1'], { ...SMALL, user: 'ann' });
      await site.topics.resultsFor('users', ['ann-1']);
      await site.topics.request('users', ['ann-2'], { ...SMALL, user: 'ann' });
      await until('the refusal', async () => (await site.gateway.calls({ tenant: 'users' })).length === 2);
      await site.topics.request('users', ['bob'], { ...SMALL, user: 'bob' });
      await site.topics.resultsFor('users', ['bob']);
      expect(site.topics.results('users').map(({ key }) => key)).toEqual(['ann-1', 'bob']);
    });

    it('slow down to a rate limit', async () => {
      await site.topics.request('rate', idsOf('rate', 30));
      expect(tally(statusesOf(await site.topics.resultsFor('rate', idsOf('rate', 30))))).toEqual({ 200: 30 });
      expect(site.seen('rate')).toHaveLength(30);
      expect((await site.gateway.calls({ tenant: 'rate' })).some(({ errorCode }) => errorCode === 'rate_limited')).toBe(
        true,
      );
    });

    it('wait out an outage, probing with one record', async () => {
      const ids = idsOf('outage', 20);
      site.mock.on('outage', inTurn(...Array(4).fill(failWith(503)), failWith(429), answer({ usage: usage(1, 1) })));
      await site.topics.request('outage', ids);
      expect(tally(statusesOf(await site.topics.resultsFor('outage', ids)))).toEqual({ 200: 20 });
      expect(site.seen('outage')).toHaveLength(25);
    });
  });

  it('let the helper await results, time out, and close', async () => {
    const { topic, results } = site.topics.intake('helper');
    site.mock.on('helper', (request, response) => {
      const text = request.body.messages[0].content;
      return (text === 'stall' ? stall : answer({ text }))(request, response);
    });
    const producer = await Producer.connect({ brokers: site.cluster.brokers.split(','), topic, results });
    const ask = (content: string, options = {}) =>
      producer.request(chatBody('helper', { messages: [{ role: 'user', content }] }), options);
    const answers = await Promise.all(
      idsOf('echo', 12).map((text) => ask(text, { headers: { 'x-tollgate-run': text } })),
    );
    expect(answers.map(({ response }) => response.body.choices[0].message.content)).toEqual(idsOf('echo', 12));
    expect(answers.map(({ headers }) => headers['x-tollgate-run'])).toEqual(idsOf('echo', 12));
    await expect(ask('x'.repeat(2_000_000))).rejects.toThrow('max.message.bytes');
    await expect(ask('stall', { timeoutMs: 50, customId: 'late' })).rejects.toThrow('No result for "late" in 50 ms');
    const awaited = ask('stall', { customId: 'late' });
    await expect(ask('again', { customId: 'late' })).rejects.toThrow('already awaited');
    producer.close();
    await expect(awaited).rejects.toThrow('closed');
  });

  it('take the routes beside chat, and deliver a picture that no record can hold', async () => {
    const media = randomBytes(300_000);
    const picture = { created: 1, data: [{ b64_json: media.toString('base64') }] };
    site.mock.on('media', (request, response) => {
      if (request.path.endsWith('generations')) return sendJson(response, 200, picture);
      if (request.path.endsWith('moderations')) return sendJson(response, 200, { results: [] });
      if (!request.path.endsWith('speech')) return answer()(request, response);
      response.writeHead(200, { 'content-type': 'audio/wav' });
      response.write(media.subarray(0, 999), () =>
        request.body.input === 'Cut' ? response.socket.end() : response.end(),
      );
    });
    const { topic, results } = site.topics.intake('media');
    const producer = await Producer.connect({ brokers: site.cluster.brokers.split(','), topic, results });
    const ask = (url: BatchUrl, body: object) => producer.request({ model: 'media', ...body }, { url });
    const [drawn, spoken, cut, moderated, generated] = await Promise.all([
      ask('/v1/images/generations', { prompt: 'An owl' }),
      ask('/v1/audio/speech', { input: 'Hello', voice: 'alloy' }),
      ask('/v1/audio/speech', { input: 'Cut', voice: 'alloy' }),
      ask('/v1/moderations', { input: 'Hello' }),
      ask('/v1beta/models/media:generateContent', { model: undefined, contents: [{ parts: [{ text: 'Hello' }] }] }),
    ]).finally(() => producer.close());
    expect(drawn.response).toMatchObject({ status_code: 200, body: picture });
    expect(spoken.response.body).toEqual({ content_type: 'audio/wav', b64_data: media.toString('base64', 0, 999) });
    expect([drawn, spoken].map(({ headers }) => headers['x-tollgate-cost-micros'])).toEqual(['10000', '75']);
    expect(cut.response.body.error.code).toBe('provider_stream_failed');
    expect([moderated.response.body, generated.response.body]).toMatchObject([{ results: [] }, { candidates: [{}] }]);
    expect(site.mock.seen('media')).toHaveLength(5);

    // Any other client finds an error under its id, and the parts by the keys that this names.
    const [notice] = await site.topics.resultsFor('media', [drawn.custom_id]);
    expect(notice.value.response.body.error.code).toBe('result_too_large');
    const [id, count] = notice.headers['x-tollgate-parts'].split('/');
    const parts = await site.topics.resultsFor(
      'media',
      Array.from({ length: Number(count) }, (_, index) => `${id}/${index}`),
    );
    const line = Buffer.concat(parts.map(({ value }) => Buffer.from(value.part.b64_data, 'base64')));
    expect(JSON.parse(String(line)).response).toEqual(drawn.response);
  });

  it('start an intake that a reload adds, and make its topics', async () => {
    site.change('added', {});
    const { topic, results } = site.topics.intake('added');
    await until('its topics', async () => (await site.topics.admin.listTopics()).includes(results));
    const producer = await Producer.connect({ brokers: site.cluster.brokers.split(','), topic, results });
    const { response } = await producer.request(chatBody('added')).finally(() => producer.close());
    expect(response?.status_code).toBe(200);
  });

  it('answer 401 once their key is revoked', async () => {
    expect((await site.gateway.admin('/admin/tenants/rate/keys/app/revoke', { method: 'POST' })).status).toBe(200);
    await site.topics.request('rate', ['revoked']);
    expect(statusesOf(await site.topics.resultsFor('rate', ['revoked']))).toEqual([401]);
  });
});
