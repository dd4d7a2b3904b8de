import { expect, it } from 'vitest';
import { numbered } from '../../test/support/services-log.ts';
import { AppendQueue, MAX_QUEUED_BYTES } from './append-queue.ts';
import { proposeInstallation } from './installation.ts';
import { LogUnavailableError, MAX_VALUE_BYTES } from './log.ts';

const newQueue = () => new AppendQueue(proposeInstallation({ partitions: 1 }), () => {});

it('ends a wait while its records are being sent, and still counts them in later offsets', async () => {
  const queue = newQueue();
  const hasty = queue.add('commands', 0, numbered(2), 1);
  const patient = queue.add('commands', 0, numbered(1));
  const [backlog] = queue.ready;
  queue.take(backlog);
  await expect(hasty).rejects.toBeInstanceOf(LogUnavailableError);
  queue.acknowledge(backlog, 10, 99);
  expect(await patient).toEqual({ offset: 12, appendTime: 99 });
  await queue.close();
});

it('sends a failed batch again ahead of later appends, without those that gave up', async () => {
  const queue = newQueue();
  const hasty = queue.add('commands', 0, [{ key: '', value: 'hasty' }], 1);
  queue.add('commands', 0, [{ key: '', value: 'first' }]);
  const [backlog] = queue.ready;
  queue.take(backlog);
  queue.add('commands', 0, [{ key: '', value: 'second' }]);
  expect(queue.ready.size).toBe(0);
  queue.failure = 'no leader';
  await expect(hasty).rejects.toThrow('did not acknowledge in time: no leader');
  queue.giveBack(backlog);
  expect(queue.take(backlog).map(({ value }) => value)).toEqual(['first', 'second']);
  queue.acknowledge(backlog, 0, 0);
  await queue.close();
});

it('refuses appends while it is full, and rejects the rest when it closes', async () => {
  const queue = newQueue();
  const large = [{ key: '', value: 'x'.repeat(MAX_VALUE_BYTES) }];
  const fitting = Math.floor(MAX_QUEUED_BYTES / MAX_VALUE_BYTES);
  const queued = Array.from({ length: fitting }, () => queue.add('events', 0, large).catch((error) => error.message));
  await expect(queue.add('events', 0, large)).rejects.toThrow('queue is full');
  await queue.close();
  expect(new Set(await Promise.all(queued))).toEqual(new Set(['The log is closed']));
});
