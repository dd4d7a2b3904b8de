import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { tempFolder } from '../../test/support/processes.ts';
import { describeCluster, freshTopicPrefix, kafkaBrokers } from '../../test/support/services.ts';
import { numbered, readAll, recordingLogger, watch } from '../../test/support/services-log.ts';
import { describeQuick } from '../../test/support/tiers.ts';
import { times, until } from '../../test/support/waiting.ts';
import { openEmbeddedLog } from './embedded/index.ts';
import { openKafkaLog } from './kafka/index.ts';
import { type Log, LogUnavailableError, MAX_VALUE_BYTES, MissingOffsetError } from './log.ts';

const logger = recordingLogger();

describeQuick('the embedded log', () => {
  contract(() => {
    const dataDir = tempFolder();
    return (options) => openEmbeddedLog({ dataDir, logger, ...options });
  });
});

describeCluster('the Kafka log', () => {
  contract(() => {
    const prefix = freshTopicPrefix();
    return (options) => openKafkaLog({ brokers: kafkaBrokers.split(','), prefix, logger, ...options });
  });
});

/** `newPlace` returns a function that opens the same, new, log each time. */
function contract(newPlace: () => (options?: object) => Promise<Log>) {
  let log: Log;
  const endOf = async (topic, partition) => (await log.bounds(topic, partition)).end;

  beforeAll(async () => {
    log = await newPlace()({ partitions: 3 });
  });
  afterAll(() => log.close());

  it('numbers each partition of each topic from zero, and reads back what the append reported', async () => {
    expect(await log.bounds('events', 0)).toEqual({ start: 0, end: 0 });
    const first = await log.append('events', 0, numbered(2));
    const second = await log.append('events', 0, [{ key: 'b', value: 'last' }]);
    expect([first.offset, second.offset]).toEqual([0, 2]);
    expect(Math.abs(first.appendTime - Date.now())).toBeLessThan(60_000);
    expect((await log.append('events', 1, numbered(1))).offset).toBe(0);
    expect((await log.append('directory', 0, numbered(1))).offset).toBe(0);
    expect(await readAll(log, 'events', 0, 1)).toEqual([
      { key: 'key', value: '1', offset: 1, appendTime: first.appendTime },
      { key: 'b', value: 'last', offset: 2, appendTime: second.appendTime },
    ]);
    expect(await log.bounds('events', 0)).toEqual({ start: 0, end: 3 });
    expect(await log.read('events', 0, 3)).toEqual([]);
  });

  it('keeps the order of appends that are not awaited', async () => {
    const from = await endOf('commands', 0);
    const appends = [];
    for (const record of numbered(2000)) {
      appends.push(log.append('commands', 0, [record]));
      if (appends.length % 100 === 0) await sleep(1);
    }
    expect((await Promise.all(appends)).map(({ offset }) => offset - from)).toEqual([...appends.keys()]);
    expect(await readAll(log, 'commands', 0, from)).toMatchObject(numbered(2000));
  });

  it('returns any text unchanged', async () => {
    const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', '\0', '1,2,', '\ufeffa', '😀\n'));
    const records = fc.array(fc.record({ key: text, value: text }), { minLength: 1 });
    const roundTrip = fc.asyncProperty(records, async (written) => {
      const { offset } = await log.append('events', 2, written);
      expect(await readAll(log, 'events', 2, offset)).toMatchObject(written);
    });
    await fc.assert(roundTrip, { seed: 1, numRuns: 40 });
  });

  it('takes an append of many of the largest values, and reads it a part at a time', async () => {
    const records = ['a', 'b', 'c', 'é'].map((key) => {
      return { key, value: key.repeat(MAX_VALUE_BYTES / Buffer.byteLength(key)) };
    });
    const { offset } = await log.append('snapshots', 0, records);
    expect(await log.read('snapshots', 0, offset)).toHaveLength(1);
    const read = await readAll(log, 'snapshots', 0, offset);
    expect(read.map(({ value }, index) => value === records[index].value)).toEqual([true, true, true, true]);
  });

  it('refuses an oversized value, an empty append and an unknown partition, and stores none of it', async () => {
    const oversized = { key: 'k', value: 'é'.repeat(MAX_VALUE_BYTES / 2 + 1) };
    await expect(log.append('snapshots', 1, [...numbered(1), oversized])).rejects.toThrow(/900002 bytes is over/);
    await expect(log.append('snapshots', 1, [])).rejects.toThrow(/at least one record/);
    await expect(log.append('snapshots', 3, numbered(1))).rejects.toThrow('snapshots has no partition 3');
    await expect(log.read('directory', 1, 0)).rejects.toThrow('directory has no partition 1');
    expect((await log.append('snapshots', 1, numbered(1))).offset).toBe(0);
  });

  it('reports an offset past the end, to a read and to a tail', async () => {
    await expect(log.read('replies', 0, 1_000_000)).rejects.toBeInstanceOf(MissingOffsetError);
    const watcher = watch(log, 'replies');
    watcher.tail.follow(0, 1_000_000);
    watcher.tail.follow(1, await endOf('replies', 1));
    await until('the error', () => watcher.errors.length > 0);
    await log.append('replies', 1, numbered(1));
    await until('the other partition', () => watcher.values(1).length === 1);
    expect(watcher.errors).toEqual([[0, expect.any(MissingOffsetError)]]);
    await watcher.tail.close();
  });

  it('tails old records and then new ones, each once, while appends go on', async () => {
    const { offset } = await log.append('commands', 1, numbered(50));
    const watcher = watch(log, 'commands');
    const appending = times(300, (index) => log.append('commands', 1, [{ key: 'key', value: String(50 + index) }]), 4);
    watcher.tail.follow(1, offset + 20);
    await appending;
    await until('every record', () => watcher.values(1).length >= 330);
    expect(watcher.records(1)).toEqual(await readAll(log, 'commands', 1, offset + 20));
    await watcher.tail.close();
  });

  it('lets an appender hear its acknowledgement before a tail gets the record', async () => {
    const heard = new Set();
    const early = [];
    let tailed = 0;
    const tail = log.tail('commands', {
      onRecords(_, records) {
        tailed += records.length;
        early.push(...records.filter(({ offset }) => !heard.has(offset)));
      },
      onError: (_, error) => early.push(error),
    });
    tail.follow(2, await endOf('commands', 2));
    const append = async () => {
      const { offset } = await log.append('commands', 2, numbered(1));
      for (let hop = 0; hop < 20; hop++) await null;
      heard.add(offset);
    };
    await times(400, append, 3);
    await until('every record', () => tailed === 400);
    expect(early).toEqual([]);
    await tail.close();
  });

  it('follows, unfollows and rewinds partitions of a running tail', async () => {
    const watcher = watch(log, 'replies');
    const from0 = await endOf('replies', 0);
    const from2 = await endOf('replies', 2);
    watcher.tail.follow(0, from0);
    await log.append('replies', 0, numbered(1));
    await until('partition 0', () => watcher.values(0).length === 1);
    watcher.tail.follow(2, from2);
    watcher.tail.unfollow(0);
    await log.append('replies', 0, [{ key: 'key', value: 'later' }]);
    await log.append('replies', 2, numbered(1));
    await until('partition 2', () => watcher.values(2).length === 1);
    expect(watcher.values(0)).toEqual(['0']);
    watcher.tail.follow(0, from0);
    await until('partition 0 again', () => watcher.values(0).length === 3);
    expect(watcher.values(0)).toEqual(['0', '0', 'later']);
    await watcher.tail.close();
  });

  it('gives a lone member every partition', async () => {
    const shares = [];
    const membership = await log.join('deciders', (partitions) => shares.push(partitions));
    await until('a share', () => shares.length > 0);
    await membership.leave();
    expect(shares).toEqual([[0, 1, 2]]);
  });

  it('keeps what comes after a trim', async () => {
    const { offset } = await log.append('snapshots', 2, numbered(3));
    await log.trim('snapshots', 2, offset + 2);
    expect(await log.read('snapshots', 2, offset + 2)).toMatchObject([{ value: '2' }]);
  });

  it('flushes on close, refuses work afterwards, and opens again with its seeded installation', async () => {
    const open = newPlace();
    const installation = { logId: 'moved', partitions: 1, epoch: 4, digestKey: { id: 'k1', secret: 'hush' } };
    const first = await open({ installation });
    const queued = first.append('events', 0, numbered(2));
    await first.close();
    expect((await queued).offset).toBe(0);
    await expect(first.append('events', 0, numbered(1))).rejects.toBeInstanceOf(LogUnavailableError);
    await expect(first.read('events', 0, 0)).rejects.toBeInstanceOf(LogUnavailableError);

    await expect(open({ partitions: 5 })).rejects.toThrow(/made with 1 partitions, not 5/);
    const second = await open({ installation: { ...installation, logId: 'too late' } });
    expect(second.installation).toEqual(installation);
    expect((await second.append('events', 0, numbered(1))).offset).toBe(2);
    await second.close();
  });
}
