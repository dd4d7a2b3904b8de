import type { Logger } from '../../packages/base/logger.ts';
import { type Log, type LogRecord, type NewRecord, readToEnd, type Topic } from '../../packages/log/log.ts';

/** Keeps everything but debug messages. */
export function recordingLogger(): Logger & { messages: string[] } {
  const messages: string[] = [];
  const keep = (_fields: unknown, message: string): void => void messages.push(message);
  return { messages, debug: () => {}, info: keep, warn: keep, error: keep };
}

/** Records with the values '0', '1' and so on. */
export function numbered(count: number): NewRecord[] {
  return Array.from({ length: count }, (_, index) => ({ key: 'key', value: String(index) }));
}

export async function readAll(log: Log, topic: Topic, partition: number, from = 0): Promise<LogRecord[]> {
  const records: LogRecord[] = [];
  for await (const batch of readToEnd(log, topic, partition, from)) records.push(...batch);
  return records;
}

/** A tail that keeps what it is given. */
export function watch(log: Log, topic: Topic) {
  const batches: [number, LogRecord[]][] = [];
  const errors: [number, Error][] = [];
  const tail = log.tail(topic, {
    onRecords: (partition, batch) => batches.push([partition, batch]),
    onError: (partition, error) => errors.push([partition, error]),
  });
  const records = (wanted: number) => batches.flatMap(([partition, batch]) => (partition === wanted ? batch : []));
  return { tail, errors, records, values: (partition: number) => records(partition).map(({ value }) => value) };
}
