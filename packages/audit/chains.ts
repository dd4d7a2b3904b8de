import { OperatorError } from '../base/errors.ts';
import { ChainError, ChainReader } from '../contracts/chain.ts';
import type { EventRecord } from '../contracts/events.ts';
import { type Log, readToEnd } from '../log/log.ts';

/** The newest record of each partition, or undefined for an empty partition. */
export type ChainEnds = (EventRecord | undefined)[];

async function verifyChain(log: Log, partition: number): Promise<EventRecord | undefined> {
  const chain = new ChainReader(partition);
  let newest: EventRecord | undefined;
  for await (const records of readToEnd(log, 'events', partition, 0)) {
    for (const { value } of records) newest = chain.accept(value) ?? newest;
  }
  return newest;
}

/** Checks every record of `events` against its hash and the one before it. */
export async function verifyChains(log: Log): Promise<ChainEnds> {
  const ends: ChainEnds = [];
  try {
    while (ends.length < log.installation.partitions) ends.push(await verifyChain(log, ends.length));
  } catch (error) {
    throw error instanceof ChainError ? new OperatorError(`The event log is damaged: ${error.message}`) : error;
  }
  return ends;
}

export function countRecords(ends: ChainEnds): number {
  return ends.reduce((count, end) => count + (end?.seq ?? 0), 0);
}
