import { MAX_CONCURRENCY } from '../../contracts/batch.ts';
import type { Standing } from '../queue/line.ts';
import { isNarrowLimit, type RetryableRefusal } from './retryable-refusals.ts';
import { ThrottledQueue } from './throttled-queue.ts';

/** Items held beyond those that run. They let other models and other users go on past records that wait. */
const MAX_WAITING_ITEMS = 1_000;
/** The most that any scheduler holds, whatever its concurrency. */
export const MAX_HELD_ITEMS = MAX_CONCURRENCY + MAX_WAITING_ITEMS;
const MAX_HELD_BYTES = 64 * 1024 * 1024;
/** A record that fails this often while others of its model succeed is itself at fault. */
const MAX_LONE_FAILURES = 10;
/** A record's failure is its result once this many of its attempts have been charged. */
const MAX_BILLED_ATTEMPTS = 3;

export interface Attempt {
  isSuccess: boolean;
  /** The attempt was charged, whatever came of it. */
  isBilled?: boolean;
  refusal?: RetryableRefusal;
  /** Makes this attempt the item's result. */
  publish(): Promise<void>;
}

export interface Item {
  model: string;
  /** Users take turns among the items that wait. */
  user?: string;
  sizeBytes: number;
  attempt(): Promise<Attempt>;
}

export interface SchedulerOptions {
  concurrency: number;
  /** After an outage this long, failures are results until something succeeds. By default, never. */
  maxOutageMs?: number;
  /** The most bytes of items that it holds before it has no room for more. */
  maxHeldBytes?: number;
  onPause?(refusal: RetryableRefusal): void;
}

interface Entry extends Standing {
  item: Item;
  withdrawn: AbortSignal;
  loneFailures: number;
  billedAttempts: number;
  /** The queue's count of successes at this item's last failure. */
  successesSeen?: number;
  resolve(isPublished: boolean): void;
  reject(error: unknown): void;
}

/** Runs items side by side, and holds back those that would only be refused. Intakes, batches and evals share it. */
export class Scheduler {
  readonly #options: SchedulerOptions;
  readonly #queues = new Map<string, ThrottledQueue<Entry>>();
  readonly #watched = new WeakSet<AbortSignal>();
  #waitingForRoom: (() => void)[] = [];
  #arrivals = 0;
  #running = 0;
  #held = 0;
  #heldBytes = 0;

  constructor(options: SchedulerOptions) {
    this.#options = options;
  }

  /** The refusals that have paused a queue. */
  get refusals(): RetryableRefusal[] {
    return [...this.#queues.values()].flatMap(({ refusal }) => refusal ?? []);
  }

  /** Resolves when another item may be added, or on the signal. */
  async waitForRoom(withdrawn: AbortSignal): Promise<void> {
    this.#dropItemsOnAbort(withdrawn);
    while (!this.#hasRoom && !withdrawn.aborted)
      await new Promise<void>((resolve) => this.#waitingForRoom.push(resolve));
  }

  /** Resolves with true once the item's result is published. After the signal it starts no attempt, and gives false. */
  run(item: Item, withdrawn: AbortSignal): Promise<boolean> {
    this.#dropItemsOnAbort(withdrawn);
    this.#held++;
    this.#heldBytes += item.sizeBytes;
    return new Promise<boolean>((resolve, reject) => {
      const standing: Standing = { priority: 'normal', user: item.user ?? '', arrival: 0 };
      const entry = { item, withdrawn, loneFailures: 0, billedAttempts: 0, resolve, reject, ...standing };
      this.#enqueue(this.#queueNamed(`model ${item.model}`), entry);
      this.#startItems();
    }).finally(() => {
      this.#held--;
      this.#heldBytes -= item.sizeBytes;
      this.#notifyRoom();
    });
  }

  /** Ends the pauses whose refusal may have gone. */
  wake(mayBeGone: (refusal: RetryableRefusal) => boolean): void {
    for (const queue of [...this.#queues.values()]) if (queue.refusal && mayBeGone(queue.refusal)) queue.resume();
  }

  get #hasRoom(): boolean {
    const { concurrency, maxHeldBytes = MAX_HELD_BYTES } = this.#options;
    return this.#held < concurrency + MAX_WAITING_ITEMS && this.#heldBytes < maxHeldBytes;
  }

  #notifyRoom(): void {
    for (const resolve of this.#waitingForRoom.splice(0)) resolve();
  }

  #dropItemsOnAbort(withdrawn: AbortSignal): void {
    if (this.#watched.has(withdrawn)) return;
    this.#watched.add(withdrawn);
    withdrawn.addEventListener('abort', () => {
      for (const queue of this.#queues.values()) {
        for (const entry of queue.first(Infinity)) {
          if (!entry.withdrawn.aborted) continue;
          queue.remove(entry);
          entry.resolve(false);
        }
      }
      this.#notifyRoom();
      this.#startItems();
    });
  }

  #queueNamed(name: string): ThrottledQueue<Entry> {
    const queue = this.#queues.get(name) ?? new ThrottledQueue(this.#options.concurrency, () => this.#startItems());
    this.#queues.set(name, queue);
    return queue;
  }

  #enqueue(queue: ThrottledQueue<Entry>, entry: Entry): void {
    entry.arrival = this.#arrivals++;
    if (entry.withdrawn.aborted) entry.resolve(false);
    else queue.add(entry);
  }

  /** A queue that starts an item goes to the end of the map, so the loop meets it again after the others. */
  #startItems(): void {
    for (const [name, queue] of this.#queues) {
      if (queue.size === 0 && queue.running === 0) {
        queue.close();
        this.#queues.delete(name);
      } else if (queue.canStart && this.#running < this.#options.concurrency) {
        this.#queues.delete(name);
        this.#queues.set(name, queue);
        void this.#start(queue, queue.head as Entry);
      }
    }
  }

  /** An item keeps its place until its result is published, which bounds what a crash can repeat. */
  async #start(queue: ThrottledQueue<Entry>, entry: Entry): Promise<void> {
    queue.remove(entry);
    this.#running++;
    queue.running++;
    try {
      const { isSuccess, isBilled, refusal, publish } = await entry.item.attempt().finally(() => queue.running--);
      if (isBilled) entry.billedAttempts++;
      if (refusal !== undefined && !this.#shouldGiveUp(queue, entry, refusal))
        return this.#holdBack(queue, entry, refusal);
      queue.recordResult(isSuccess);
      await publish();
      entry.resolve(true);
    } catch (error) {
      entry.reject(error);
    } finally {
      this.#running--;
      this.#startItems();
    }
  }

  #shouldGiveUp(queue: ThrottledQueue<Entry>, entry: Entry, { kind, code }: RetryableRefusal): boolean {
    if (entry.billedAttempts >= MAX_BILLED_ATTEMPTS) return true;
    if (kind !== 'outage') return false;
    if (code === 'no_provider_available' && queue.successes > (entry.successesSeen ?? Infinity)) entry.loneFailures++;
    entry.successesSeen = queue.successes;
    queue.outageSince ??= performance.now();
    return (
      entry.loneFailures >= MAX_LONE_FAILURES ||
      performance.now() - queue.outageSince >= (this.#options.maxOutageMs ?? Infinity)
    );
  }

  /** The item goes to the back of the queue, so that the next probe is another record. */
  #holdBack(from: ThrottledQueue<Entry>, entry: Entry, refusal: RetryableRefusal): void {
    const { limit } = refusal;
    const queue = isNarrowLimit(limit) ? this.#queueNamed(JSON.stringify([limit.id, limit.subject])) : from;
    this.#enqueue(queue, entry);
    if (queue.pause(refusal)) this.#options.onPause?.(refusal);
  }
}
