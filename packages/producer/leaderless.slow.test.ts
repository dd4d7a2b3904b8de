import { mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import kafkajs from 'kafkajs';
import { expect, it } from 'vitest';
import { startKafka } from '../../infra/local/kafka.ts';
import { describeOwnKafka } from '../../test/support/services.ts';
import { recordingLogger } from '../../test/support/services-log.ts';
import { until } from '../../test/support/waiting.ts';
import { DisposableClient, protocolErrorOf } from '../kafka/client.ts';
import { Producer } from './index.ts';

const TOPICS = { topic: 'requests', results: 'results' };

function keyFor(partition: number): string {
  const partitioner = kafkajs.Partitioners.DefaultPartitioner();
  const partitionOf = (key: string) =>
    partitioner({ topic: '', partitionMetadata: new Array(2), message: { key, value: '' } });
  return [...'abcdefgh'].find((key) => partitionOf(key) === partition);
}

// A failed disk leaves its partitions without a leader, and takes one broker where a failed broker would take three.
describeOwnKafka('The producer, when one partition of each topic has no leader', () => {
  it('publishes to the other partitions and reads from them, also if it connects meanwhile', async ({
    onTestFinished,
  }) => {
    const folder = await mkdtemp(join(tmpdir(), 'tollgate-disks-'));
    onTestFinished(() => rm(folder, { recursive: true, force: true }));
    const healthyDisk = join(folder, 'healthy');
    const failingDisk = join(folder, 'failing');
    const properties = {
      'log.dirs': `${healthyDisk},${failingDisk}`,
      'num.partitions': 2,
      // The broker notices a failed disk when it next writes this checkpoint.
      'replica.high.watermark.checkpoint.interval.ms': 200,
      'broker.heartbeat.interval.ms': 200,
    };
    const { brokers, close } = await startKafka({ isShortLived: true, properties });
    onTestFinished(close);
    const producer = await Producer.connect({ brokers, ...TOPICS });
    onTestFinished(() => producer.close());
    const gateway = new DisposableClient({ brokers }, recordingLogger());
    onTestFinished(() => gateway.destroy(new Error('The test is over')));
    const cluster = await gateway.connect();
    await cluster.addMultipleTargetTopics(Object.values(TOPICS));
    const broker = await cluster.findBroker({ nodeId: '1' });
    const healthyPartitionOf = (topic: string) =>
      until(`a partition of ${topic}`, async () =>
        (await readdir(healthyDisk)).find((name) => name.startsWith(topic)),
      ).then((name) => Number(name.at(-1)));
    const requestsPartition = await healthyPartitionOf(TOPICS.topic);
    const resultsPartition = await healthyPartitionOf(TOPICS.results);

    await rename(failingDisk, join(folder, 'failed'));
    for (const topic of Object.values(TOPICS)) {
      const fault = () => broker.metadata([topic]).then(() => undefined, protocolErrorOf);
      await until(`${topic} to lose a leader`, async () => (await fault()) === 'LEADER_NOT_AVAILABLE');
    }

    const stuck = producer.request({}, { customId: keyFor(1 - requestsPartition) }).catch(String);
    const key = keyFor(requestsPartition);
    const result = producer.request({}, { customId: key, timeoutMs: 20_000 });
    const requestAt = (offset: number) =>
      until('the request', async () => {
        const partitions = [{ partition: requestsPartition, fetchOffset: String(offset), maxBytes: 1024 }];
        const { responses } = await broker.fetch({ maxWaitTime: 0, topics: [{ topic: TOPICS.topic, partitions }] });
        return responses[0].partitions[0].messages[0];
      });
    const request = await requestAt(0);
    const messages = [{ key, value: request.value }];
    await broker.produce({
      topicData: [{ topic: TOPICS.results, partitions: [{ partition: resultsPartition, messages }] }],
    });
    expect(await result).toMatchObject({ custom_id: key });
    producer.close();
    expect(await stuck).toBe('Error: The producer is closed');

    // This topic is created on the disk that is left.
    const late = await Producer.connect({ brokers, ...TOPICS, results: 'later-results' });
    onTestFinished(() => late.close());
    late.request({ isLate: true }, { customId: key }).catch(() => {});
    expect(String((await requestAt(1)).value)).toContain('isLate');
    await expect(Producer.connect({ brokers, ...TOPICS })).rejects.toThrow('A partition of results has no leader');
  });
});
