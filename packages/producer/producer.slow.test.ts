import net from 'node:net';
import { fileURLToPath } from 'node:url';
import kafkajs from 'kafkajs';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { freePorts } from '../../infra/local/host.ts';
import { startProcess } from '../../test/support/processes.ts';
import { freshTopicPrefix, KAFKA, kafkaBrokers } from '../../test/support/services.ts';
import { recordingLogger } from '../../test/support/services-log.ts';
import { describeSlow } from '../../test/support/tiers.ts';
import { until } from '../../test/support/waiting.ts';
import { createKafka } from '../kafka/client.ts';
import { Producer } from './index.ts';

const BUILT = new URL('../../dist/packages/producer/index.js', import.meta.url);
const BYSTANDER = fileURLToPath(new URL('../../test/producers/bystander.mjs', import.meta.url));

// test/producers has the producer against a gateway. Here the test writes the results itself.
describeSlow(KAFKA)('The producer', { concurrent: true }, () => {
  const brokers = kafkaBrokers?.split(',');
  const kafka = createKafka({ brokers }, recordingLogger());
  const admin = kafka.admin();
  const gateway = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });

  beforeAll(() => Promise.all([admin.connect(), gateway.connect()]));
  afterAll(() => Promise.all([admin.disconnect(), gateway.disconnect()]));

  function freshTopics() {
    const prefix = freshTopicPrefix();
    return { topic: `${prefix}.in`, results: `${prefix}.out` };
  }

  function publishResult(results: string, customId: string, fields = {}) {
    const message = { key: customId, value: JSON.stringify({ custom_id: customId }), ...fields };
    return gateway.send({ topic: results, messages: [message] });
  }

  it.for(['gzip', 'snappy', 'lz4', 'zstd'])('reads results that the broker stores in %s', async (codec, test) => {
    const topics = freshTopics();
    const configEntries = [{ name: 'compression.type', value: codec }];
    await admin.createTopics({ topics: [{ topic: topics.results, configEntries }], waitForLeaders: false });
    const producer = await Producer.connect({ brokers, ...topics });
    test.onTestFinished(() => producer.close());
    const result = producer.request({}, { customId: 'one' });
    await publishResult(topics.results, 'one', { headers: { 'X-Name': ['first', 'last'] } });
    expect(await result).toEqual({ custom_id: 'one', headers: { 'x-name': 'last' } });
  });

  it('reads a partition that is added, past a broker that is down, and joins no group', async (test) => {
    const topics = freshTopics();
    const down = `127.0.0.1:${(await freePorts(1))[0]}`;
    const producer = await Producer.connect({ brokers: [down, ...brokers], ...topics });
    test.onTestFinished(() => producer.close());
    const result = producer.request({}, { customId: 'late' });
    await admin.createPartitions({ topicPartitions: [{ topic: topics.results, count: 2 }] });
    const partitionCount = async () =>
      (await admin.fetchTopicMetadata({ topics: [topics.results] })).topics[0].partitions.length;
    await until('the partition', async () => (await partitionCount()) === 2);
    // A new client, since the other keeps its count of partitions for minutes.
    const sender = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    await sender.connect();
    await sender.send({
      topic: topics.results,
      messages: [{ key: 'late', value: '{"custom_id":"late"}', partition: 1 }],
    });
    await sender.disconnect();
    expect(await result).toMatchObject({ custom_id: 'late' });
    expect((await admin.listGroups()).groups.map(({ groupId }) => groupId)).not.toContain('never-joined');
  });

  it('names the cause when no broker answers', async () => {
    const topics = freshTopics();
    const connecting = Producer.connect({ brokers: [`127.0.0.1:${(await freePorts(1))[0]}`], ...topics });
    await expect(connecting).rejects.toThrow(
      new RegExp(`^Cannot use ${topics.topic} and ${topics.results}: .*ECONNREFUSED`),
    );
  });

  it('publishes and reads again after its connections are cut', { concurrent: false }, async (test) => {
    const topics = freshTopics();
    const connect = vi.spyOn(net, 'connect');
    const producer = await Producer.connect({ brokers, ...topics });
    test.onTestFinished(() => producer.close());
    const first = producer.request({}, { customId: 'first' });
    await publishResult(topics.results, 'first');
    await first;
    const sockets = connect.mock.results.map(({ value }) => value);
    connect.mockRestore();
    for (const socket of sockets) socket.destroy(new Error('The connection was cut'));
    const second = producer.request({}, { customId: 'second' });
    await until('the request', async () => Number((await admin.fetchTopicOffsets(topics.topic))[0].offset) >= 2);
    await publishResult(topics.results, 'second');
    expect(await second).toMatchObject({ custom_id: 'second' });
  });

  it("does not run kafkajs's timer for an empty queue", async () => {
    // That timer has no delay, and kafkajs would arm it after every answer.
    const program = `
      import { Producer } from '${BUILT}';
      const delays = [];
      const arm = setTimeout;
      globalThis.setTimeout = (callback, delay) => (delays.push(delay), arm(callback, delay));
      const producer = await Producer.connect(${JSON.stringify({ brokers, ...freshTopics() })});
      await producer.request({}, { timeoutMs: 300 }).catch(() => producer.close());
      console.log(delays.includes(300), delays.filter((delay) => delay <= 1).length);`;
    const { finished } = startProcess(process.execPath, ['--input-type=module', '-e', program]);
    expect(await finished).toMatchObject({ code: 0, stdout: 'true 0\n' });
  });

  it("I14: leaves the program's own kafkajs, globals and environment as they were", async () => {
    const topics = freshTopics();
    const configEntries = [{ name: 'compression.type', value: 'snappy' }];
    await admin.createTopics({ topics: [{ topic: topics.results, configEntries }], waitForLeaders: false });
    const running = startProcess(process.execPath, [BYSTANDER, JSON.stringify({ brokers, ...topics })]);
    await until('the program to connect', () => running.stdout() !== '' || !running.alive());
    await publishResult(topics.results, 'one');
    const { stdout, stderr } = await running.finished;
    expect(stderr).toBe('');
    const { watched, ...report } = JSON.parse(stdout.replace('connected', ''));
    expect(watched).toBeGreaterThan(1_000);
    expect(report).toEqual({ customId: 'one', changedByImport: [], changedByUse: [] });
  });

  it('loads no library but kafkajs, and lets the process end once it is closed', async () => {
    const program = `
      import { createRequire } from 'node:module';
      import { Producer } from '${BUILT}';
      const producer = await Producer.connect(${JSON.stringify({ brokers, ...freshTopics() })});
      await producer.request({}, { timeoutMs: 300 }).catch(() => producer.close());
      const files = Object.keys(createRequire('${BUILT}').cache).filter((file) => !file.includes('metadata-guard'));
      console.log([...new Set(files.map((file) => /.*node_modules.([^/]+)/.exec(file)?.[1]))].join());`;
    const { finished } = startProcess(process.execPath, ['--input-type=module', '-e', program]);
    expect(await finished).toMatchObject({ code: 0, stdout: 'kafkajs\n' });
  });
});
