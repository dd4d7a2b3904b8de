import { endOfTurn } from '../../../base/waiting.ts';

interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Lets the items that arrive while one statement runs share the next, since a statement costs far more than a row. */
export class Grouped<Item, Result> {
  readonly #write: (items: Item[]) => Promise<Result>;
  readonly #sizeOf: (item: Item) => number;
  readonly #maxSize: number;
  /** Whoever adds items bounds their number. */
  readonly #waiting: Waiting<Item, Result>[] = [];
  #isWriting = false;

  /** A group ends with the item that takes it past `maxSize`. */
  constructor(write: (items: Item[]) => Promise<Result>, sizeOf: (item: Item) => number, maxSize: number) {
    this.#write = write;
    this.#sizeOf = sizeOf;
    this.#maxSize = maxSize;
  }

  /** Gives the result of the item's whole group. */
  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, resolve, reject });
      if (!this.#isWriting) void this.#writeAll();
    });
  }

  async #writeAll(): Promise<void> {
    this.#isWriting = true;
    while (this.#waiting.length > 0) {
      await endOfTurn();
      const group = this.#takeGroup();
      try {
        const result = await this.#write(group.map(({ item }) => item));
        for (const { resolve } of group) resolve(result);
      } catch (error) {
        for (const { reject } of group) reject(error);
      }
    }
    this.#isWriting = false;
  }

  #takeGroup(): Waiting<Item, Result>[] {
    let count = 0;
    let size = 0;
    for (const { item } of this.#waiting) {
      if (size >= this.#maxSize) break;
      size += this.#sizeOf(item);
      count += 1;
    }
    return this.#waiting.splice(0, count);
  }
}
