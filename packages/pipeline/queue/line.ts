import { PRIORITIES, type Priority } from '../../contracts/settings.ts';

/** What decides an entry's place in a line. It must not change while the entry is in one. */
export interface Standing {
  priority: Priority;
  user: string;
  /** A user's entries go in the order of this number. */
  arrival: number;
}

/**
 * Entries that wait for the same thing, in a line that can be paused. A higher priority always goes first, and within
 * one the users take turns. The call queue and the intakes' scheduler are both made of these.
 */
export class Line<Entry extends Standing> {
  /** For each priority, the users' entries. The first user in the map has the turn. */
  readonly #classes = PRIORITIES.map(() => new Map<string, Entry[]>());
  readonly #onResume: () => void;
  #size = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(onResume: () => void) {
    this.#onResume = onResume;
  }

  get size(): number {
    return this.#size;
  }

  get isPaused(): boolean {
    return this.#timer !== undefined;
  }

  get head(): Entry | undefined {
    return this.first(1)[0];
  }

  /** The first entries, in the order in which they will be served. */
  first(count: number): Entry[] {
    const found: Entry[] = [];
    for (const users of this.#classes) {
      let lists: Iterable<Entry[]> = users.values();
      for (let round = 0, hasMore = users.size > 0; hasMore; round++) {
        const longer: Entry[][] = [];
        for (const entries of lists) {
          if (found.push(entries[round] as Entry) === count) return found;
          if (entries.length > round + 1) longer.push(entries);
        }
        lists = longer;
        hasMore = longer.length > 0;
      }
    }
    return found;
  }

  add(entry: Entry): void {
    const users = this.#usersLike(entry);
    const entries = users.get(entry.user) ?? [];
    entries.splice(entries.findLastIndex(({ arrival }) => arrival <= entry.arrival) + 1, 0, entry);
    users.set(entry.user, entries);
    this.#size++;
  }

  /** A user's turn ends when its first entry leaves, served or not, so calls that never fit cannot keep the head. */
  remove(entry: Entry): void {
    const users = this.#usersLike(entry);
    const entries = users.get(entry.user) ?? [];
    const index = entries.indexOf(entry);
    if (index < 0) return;
    entries.splice(index, 1);
    this.#size--;
    if (index > 0) return;
    users.delete(entry.user);
    if (entries.length > 0) users.set(entry.user, entries);
  }

  /** The line resumes by itself after this long. */
  pauseFor(ms: number): void {
    this.close();
    this.#timer = setTimeout(() => this.resume(), ms);
  }

  resume(): void {
    this.close();
    this.#onResume();
  }

  /** Ends a pause without resuming, so that no timer is left. */
  close(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #usersLike({ priority }: Entry): Map<string, Entry[]> {
    return this.#classes[PRIORITIES.indexOf(priority)] as Map<string, Entry[]>;
  }
}
