import { expect, it } from 'vitest';
import { startProcess } from '../../../test/support/processes.ts';
import { describeCluster, freshTopicPrefix, kafkaBrokers } from '../../../test/support/services.ts';
import { recordingLogger } from '../../../test/support/services-log.ts';
import { until } from '../../../test/support/waiting.ts';
import { openKafkaLog } from './index.ts';

describeCluster('a group on Kafka', () => {
  it('shares partitions, takes over from a silent member, lets it back in, and takes over when it leaves', async () => {
    const options = { brokers: kafkaBrokers.split(','), prefix: freshTopicPrefix(), partitions: 4 };
    const log = await openKafkaLog({ ...options, logger: recordingLogger() });
    const shares = [];
    await log.join('deciders', (partitions) => shares.push(partitions.join()));
    const program = `
      import { openKafkaLog } from '${new URL('../../../dist/packages/log/kafka/index.js', import.meta.url)}';
      const logger = { debug() {}, info() {}, warn() {} };
      const log = await openKafkaLog({ ...${JSON.stringify(options)}, logger });
      process.on('SIGTERM', () => log.close());
      await log.join('deciders', (partitions) => console.log(partitions.join()));`;
    const other = startProcess(process.execPath, ['--input-type=module', '-e', program]);
    await until('both shares', () => shares.length === 2 && other.stdout() !== '');

    other.child.kill('SIGSTOP');
    await until('the takeover', () => shares.length === 3);
    other.child.kill('SIGCONT');
    await until('the return', () => shares.length === 4);
    other.child.kill('SIGTERM');
    // It ends by itself, so closing leaves no socket or timer behind; and it never gave up its share meanwhile.
    expect(await other.finished).toEqual({ code: 0, stdout: '2,3\n', stderr: '' });
    await until('the handover', () => shares.length === 5);
    expect(shares).toEqual(['0,1,2,3', '0,1', '0,1,2,3', '0,1', '0,1,2,3']);
    await log.close();
  });
});
