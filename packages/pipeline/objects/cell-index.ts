// Asks the cells whose objects are, and says how much of the log only the ledger can speak for.
import type { CellClient } from '../../cell-client/client.ts';
import { PARTITION_CELL, partitionOf, tenantCell } from '../../contracts/cell-ids.ts';
import { type FoundObjects, groupOfKind, MAX_KEYS_IN_A_READ, UNSTORED } from '../../contracts/objects.ts';
import { FIRST_RULES } from '../../contracts/rules.ts';
import { type Installation, LogUnavailableError } from '../../log/log.ts';

/** What one partition said. */
export interface Reading extends FoundObjects {
  partition: number;
  /** It did not answer, so nothing is known of it. */
  isDown?: true;
}

/** The record that the ledger must have read before it can say that there is no such object. It is 0 if the cells can. */
export function ledgerSeqFor({ droppedThrough, unindexedThrough = 0 }: Reading, kind: string): number {
  // A batch needs rules that keep objects, so none is older than they are.
  return Math.max(droppedThrough[groupOfKind(kind)] ?? 0, kind === 'batch' ? 0 : unindexedThrough);
}

/** Whether the ledger may know an object of this kind that the reading lacks. */
export function mayLack(reading: Reading, kind: string): boolean {
  const hasLostUnstored = groupOfKind(kind) === 'response' && reading.droppedThrough[UNSTORED] !== undefined;
  return reading.isDown === true || hasLostUnstored || ledgerSeqFor(reading, kind) > 0;
}

function slicesOf(keys: string[]): string[][] {
  const count = Math.max(1, Math.ceil(keys.length / MAX_KEYS_IN_A_READ));
  return Array.from({ length: count }, (_, at) => keys.slice(at * MAX_KEYS_IN_A_READ, (at + 1) * MAX_KEYS_IN_A_READ));
}

export class CellIndex {
  readonly #client: CellClient;
  readonly #partitions: number;
  /** A log that was made for rules which keep objects switches to them before any call can end. */
  readonly #hasOlderObjects: boolean;
  #running: Promise<unknown> = Promise.resolve();
  #next: { keys: Set<string>; readings: Promise<Reading[]> } | undefined;

  constructor(client: CellClient, { partitions, rules = FIRST_RULES.version }: Installation) {
    this.#client = client;
    this.#partitions = partitions;
    this.#hasOlderObjects = rules === FIRST_RULES.version;
  }

  /** The tenant's own objects among these. */
  ofTenant(tenant: string, keys: string[]): Promise<Reading> {
    const cell = tenantCell(tenant);
    return this.#read(partitionOf(cell, this.#partitions), cell, keys);
  }

  /**
   * It asks every partition, so the requests that arrive during one round share the next, and see each other's objects.
   * One that does not fit in that round goes alone, so that nobody waits behind another tenant's thousands of ids.
   */
  ofEveryone(keys: string[]): Promise<Reading[]> {
    if ((this.#next?.keys.size ?? 0) + keys.length > MAX_KEYS_IN_A_READ) return this.#readAll(keys);
    if (this.#next === undefined) {
      const shared = new Set<string>();
      const readings = this.#running.then(() => {
        this.#next = undefined;
        return this.#readAll([...shared]);
      });
      this.#running = readings.catch(() => {});
      this.#next = { keys: shared, readings };
    }
    for (const key of keys) this.#next.keys.add(key);
    return this.#next.readings;
  }

  #readAll(keys: string[]): Promise<Reading[]> {
    const partitions = Array.from({ length: this.#partitions }, (_, partition) => partition);
    return Promise.all(partitions.map((partition) => this.#read(partition, PARTITION_CELL, keys)));
  }

  async #read(partition: number, cell: string, keys: string[]): Promise<Reading> {
    const nothing = { partition, objects: [], droppedThrough: {} };
    try {
      if (this.#client.rulesAt(partition).keepsObjects) return await this.#readIndex(partition, cell, keys);
      return {
        ...nothing,
        unindexedThrough: (await this.#client.readAt<'head'>(partition, cell, { kind: 'head' })).seq,
      };
    } catch (error) {
      if (error instanceof LogUnavailableError) return { ...nothing, isDown: true };
      throw error;
    }
  }

  /** The slices go one after another, so that other commands get their turn and the last reply knows of every drop. */
  async #readIndex(partition: number, cell: string, keys: string[]): Promise<Reading> {
    let reading: Reading = { partition, objects: [], droppedThrough: {} };
    for (const slice of slicesOf(keys)) {
      const found = await this.#client.readAt<'objects'>(partition, cell, { kind: 'objects', keys: slice });
      reading = { ...found, partition, objects: reading.objects.concat(found.objects) };
    }
    return this.#hasOlderObjects ? reading : { ...reading, unindexedThrough: undefined };
  }
}
