import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { OperatorError } from '../../../packages/base/errors.ts';
import { type Log, type LogRecord, readToEnd, type Topic } from '../../../packages/log/log.ts';

const APPEND_WAIT_MS = 60_000;

/** A batch whose acknowledgement was lost is stored twice. This many records cover several batches. */
const REMEMBERED_RECORDS = 50_000;

async function* recordsOf(log: Log, topic: Topic, partition: number): AsyncGenerator<LogRecord, undefined> {
  for await (const records of readToEnd(log, topic, partition, 0)) yield* records;
}

/** How many of the source's records the target holds, byte for byte. It may hold repeats, and nothing else. */
async function countCopied(source: Log, target: Log, topic: Topic, partition: number): Promise<number> {
  const originals = recordsOf(source, topic, partition);
  const recent = new LRUCache<string, true>({ max: REMEMBERED_RECORDS });
  let { value: wanted } = await originals.next();
  let count = 0;
  for await (const { key, value, offset } of recordsOf(target, topic, partition)) {
    const digest = hash('sha256', value, 'base64');
    if (key === wanted?.key && value === wanted.value) {
      recent.set(digest, true);
      count += 1;
      wanted = (await originals.next()).value;
    } else if (!recent.has(digest)) {
      throw new OperatorError(
        `Kafka holds another history than this folder (${topic}, partition ${partition}, offset ${offset}). Choose another TOLLGATE_TOPIC_PREFIX`,
      );
    }
  }
  return count;
}

async function copyPartition(source: Log, target: Log, topic: Topic, partition: number): Promise<void> {
  for await (const records of readToEnd(
    source,
    topic,
    partition,
    await countCopied(source, target, topic, partition),
  )) {
    const copies = records.map(({ key, value }) => ({ key, value }));
    await target.append(topic, partition, copies, APPEND_WAIT_MS);
  }
  const copied = await countCopied(source, target, topic, partition);
  const { end } = await source.bounds(topic, partition);
  if (copied === end) return;
  throw new OperatorError(`Kafka kept ${copied} of ${end} records of ${topic}, partition ${partition}. Run this again`);
}

/** Copies what the target lacks of `events` and `directory`, and reads it all back. */
export async function copyHistory(source: Log, target: Log): Promise<void> {
  for (let partition = 0; partition < source.installation.partitions; partition++) {
    await copyPartition(source, target, 'events', partition);
  }
  await copyPartition(source, target, 'directory', 0);
}
