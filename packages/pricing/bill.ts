import { cleanLabel } from '../base/text.ts';
import { type Line, MAX_EXTRA_LINES, MAX_LINE_RATE, MAX_TOKENS, type Rates, type Usage } from '../contracts/usage.ts';
import type { PricedUsage, Unpriced } from './price-sheet.ts';

/** The rest of a call's lines are for its advisor's tokens, and for the held fees of a stream that was cut. */
const MAX_BILL_LINES = MAX_EXTRA_LINES - 8;
const MAX_UNPRICED_NAMES = MAX_EXTRA_LINES - 1;

export const MICROS_PER_DOLLAR = 1_000_000;

/** One call's charge while it is worked out. The usage and rates that it starts from are replaced, never changed. */
export class Bill {
  usage: Usage;
  rates: Rates;
  readonly lines: Line[] = [];
  readonly unpriced: Unpriced[] = [];

  constructor(usage: Usage, rates: Rates) {
    this.usage = usage;
    this.rates = rates;
  }

  addUsage(count: keyof Usage, quantity: number): void {
    this.usage = { ...this.usage, [count]: Math.min((this.usage[count] ?? 0) + quantity, MAX_TOKENS) };
  }

  setRate(name: keyof Rates, rate: number): void {
    this.rates = { ...this.rates, [name]: rate };
  }

  /** `rate` is in micro-dollars for each unit. Without one, the meter is named as unpriced. */
  addLine(meter: string, quantity: number, rate: number | undefined, priceKey: string): void {
    if (quantity === 0) return;
    if (rate === undefined || this.lines.length >= MAX_BILL_LINES) {
      this.addUnpriced(meter, priceKey);
      return;
    }
    const exact = Math.min(Number(rate.toFixed(9)), MAX_LINE_RATE);
    this.lines.push({ meter: cleanLabel(meter), quantity: Math.min(quantity, MAX_TOKENS), rate: exact });
  }

  addUnpriced(name: string, priceKey = name): void {
    if (this.unpriced.length >= MAX_UNPRICED_NAMES) return;
    this.unpriced.push({ name: cleanLabel(name), priceKey: cleanLabel(priceKey) });
  }

  total(): PricedUsage {
    const priced: PricedUsage = { usage: this.usage, rates: this.rates };
    if (this.lines.length > 0) priced.extraLines = this.lines;
    if (this.unpriced.length > 0) priced.unpriced = this.unpriced.map(({ name }) => name);
    return priced;
  }
}
