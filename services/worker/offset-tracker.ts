import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { CommittedOffset } from '../../packages/kafka/group-member.ts';

/** The brokers' default `offset.metadata.max.bytes`. */
const MAX_METADATA_LENGTH = 4_096;
const METADATA = /^tollgate:1:(\d*):([\w-]*)$/;

function unpack(packed: string): number[] {
  try {
    return String(inflateRawSync(Buffer.from(packed, 'base64url')))
      .split(',')
      .map(Number);
  } catch {
    return [];
  }
}

/** Tracks which offsets of a partition need no more work. Old and new builds read each other's checkpoints. */
export class OffsetTracker {
  /** Offsets in ascending order. Everything below the first is done; after it, open and done ranges alternate. */
  readonly #edges: number[];

  constructor(offset: number) {
    this.#edges = [offset];
  }

  /** Metadata that is not ours, as after a reset of the offsets, says nothing. */
  static restore({ offset, metadata }: CommittedOffset): { tracker: OffsetTracker; sinceMs?: number } {
    const tracker = new OffsetTracker(offset);
    const [, since, packed = ''] = METADATA.exec(metadata) ?? [];
    for (const length of unpack(packed)) tracker.#edges.push((tracker.#edges.at(-1) as number) + length);
    return { tracker, sinceMs: since ? Number(since) : undefined };
  }

  /** The first offset that is not done. */
  get offset(): number {
    return this.#edges[0] as number;
  }

  isDone(offset: number): boolean {
    return this.#edgesUpTo(offset) % 2 === 0;
  }

  /** `end` is exclusive. */
  finish(start: number, end = start + 1): void {
    if (end <= start) return;
    const first = this.#edgesUpTo(start - 1);
    const last = this.#edgesUpTo(end);
    this.#edges.splice(first, last - first, ...(first % 2 === 1 ? [start] : []), ...(last % 2 === 1 ? [end] : []));
  }

  /**
   * What to commit: the offset, what is done beyond it, and the time from which results that it does not list may
   * have been published. Undefined while that is too much for a commit, which leaves the last one standing.
   */
  checkpoint(sinceMs?: number): CommittedOffset | undefined {
    const lengths = this.#edges.slice(1).map((edge, index) => edge - (this.#edges[index] as number));
    const packed = lengths.length === 0 ? '' : deflateRawSync(lengths.join()).toString('base64url');
    const metadata = `tollgate:1:${sinceMs ?? ''}:${packed}`;
    return metadata.length > MAX_METADATA_LENGTH ? undefined : { offset: this.offset, metadata };
  }

  #edgesUpTo(offset: number): number {
    return this.#edges.findLastIndex((edge) => edge <= offset) + 1;
  }
}
