import { hash } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { sleep } from '../../packages/base/waiting.ts';
import { decodeState } from '../../packages/cells/snapshot.ts';
import type { PartitionState } from '../../packages/cells/state.ts';
import { KNOWN_RULES, type Rules } from '../../packages/contracts/rules.ts';
import { type Log, MAX_VALUE_BYTES, MissingOffsetError, readToEnd } from '../../packages/log/log.ts';

/** How far back from the end of `snapshots` to look for a whole one. */
const MAX_RECORDS_SEARCHED = 200;

/** Encoding gives way to calls after this much text. */
const CHARACTERS_PER_TURN = 128 * 1024;

const MANIFEST_KEY = 'manifest';

export interface Snapshot {
  state: PartitionState;
  /** Where in `events` the records after it begin, unless another owner wrote them first. */
  eventsOffset: number;
}

/** Written last, so that a snapshot counts only when it is complete. Its parts are keyed `SHA256:INDEX`. */
interface Manifest {
  version: number;
  logId: string;
  epoch: number;
  sha256: string;
  firstOffset: number;
  eventsOffset: number;
}

/** A simulation replaces this, since zlib finishes on real time. */
export interface Packing {
  pack(bytes: Buffer): Promise<Buffer>;
  unpack(bytes: Buffer): Promise<Buffer>;
}

export const GZIP: Packing = { pack: (bytes) => promisify(gzip)(bytes, { level: 1 }), unpack: promisify(gunzip) };

async function bytesOf(lines: Iterable<string>): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let characters = 0;
  for (const line of lines) {
    pieces.push(Buffer.from(`${line}\n`));
    characters += line.length;
    if (characters < CHARACTERS_PER_TURN) continue;
    characters = 0;
    await sleep(0);
  }
  return Buffer.concat(pieces);
}

function* linesOf(bytes: Buffer): Generator<string> {
  for (let start = 0, end = bytes.indexOf('\n'); end >= 0; start = end + 1, end = bytes.indexOf('\n', start)) {
    yield bytes.toString('utf8', start, end);
  }
}

export class SnapshotStore {
  readonly #log: Log;
  readonly #partition: number;
  readonly #packing: Packing;

  constructor(log: Log, partition: number, packing: Packing) {
    this.#log = log;
    this.#partition = partition;
    this.#packing = packing;
  }

  /** `rules` are those of the state that the lines encode. */
  async save(lines: Iterable<string>, eventsOffset: number, rules: Rules): Promise<void> {
    const packed = await this.#packing.pack(await bytesOf(lines));
    const text = packed.toString('base64');
    const sha256 = hash('sha256', packed);
    let firstOffset = Infinity;
    for (let index = 0; index * MAX_VALUE_BYTES < text.length; index++) {
      const value = text.slice(index * MAX_VALUE_BYTES, (index + 1) * MAX_VALUE_BYTES);
      const { offset } = await this.#log.append('snapshots', this.#partition, [{ key: `${sha256}:${index}`, value }]);
      firstOffset = Math.min(firstOffset, offset);
    }
    const { logId, epoch } = this.#log.installation;
    const manifest: Manifest = { version: rules.snapshotVersion, logId, epoch, sha256, firstOffset, eventsOffset };
    await this.#log.append('snapshots', this.#partition, [{ key: MANIFEST_KEY, value: JSON.stringify(manifest) }]);
    await this.#log.trim('snapshots', this.#partition, firstOffset);
  }

  /** The newest snapshot that is whole. A damaged one is passed over: it is only ever a short cut. */
  async newest(): Promise<Snapshot | undefined> {
    const { start, end } = await this.#log.bounds('snapshots', this.#partition);
    try {
      for (let offset = end - 1; offset >= Math.max(start, end - MAX_RECORDS_SEARCHED); offset--) {
        const [record] = await this.#log.read('snapshots', this.#partition, offset);
        const snapshot = record?.key === MANIFEST_KEY ? await this.#load(record.value, offset) : undefined;
        if (snapshot !== undefined) return snapshot;
      }
    } catch (error) {
      if (!(error instanceof MissingOffsetError || error instanceof SyntaxError)) throw error;
    }
    return undefined;
  }

  async #load(manifestText: string, manifestOffset: number): Promise<Snapshot | undefined> {
    const { version, logId, epoch, sha256, firstOffset, eventsOffset }: Manifest = JSON.parse(manifestText) ?? {};
    const { installation } = this.#log;
    const isKnown = KNOWN_RULES.some(({ snapshotVersion }) => snapshotVersion === version);
    if (!isKnown || logId !== installation.logId || epoch !== installation.epoch) return undefined;
    const parts: string[] = [];
    for await (const records of readToEnd(this.#log, 'snapshots', this.#partition, firstOffset)) {
      for (const { key, value } of records) if (key === `${sha256}:${parts.length}`) parts.push(value);
      if (records.some(({ offset }) => offset >= manifestOffset)) break;
    }
    const packed = Buffer.from(parts.join(''), 'base64');
    if (hash('sha256', packed) !== sha256) return undefined;
    return { state: decodeState(linesOf(await this.#packing.unpack(packed))), eventsOffset };
  }
}
