import type { Rates } from '../contracts/usage.ts';
import type { Encoding } from './count-tokens.ts';

/* What pricing needs to know about a provider and a target. The configuration's entries satisfy these types. */

export interface PricedProvider {
  api: string;
  baseUrl?: string;
}

type TokenRates = Omit<Rates, 'output' | 'webSearch' | 'fileSearch'> & { output?: number };

/** A price as the operator writes it. */
export interface WrittenPrice extends TokenRates, Pick<Rates, 'webSearch' | 'fileSearch'> {
  longContext?: Rates & { above: number };
  tiers?: Record<string, number | Rates>;
  regions?: Record<string, number>;
  cacheWrite12h?: number;
  imageInput?: number;
  perImage?: number;
  perSearch?: number;
  fees?: Record<string, number>;
}

export type Tokenizer = Encoding | 'endpoint' | 'none';

export interface PricedTarget {
  model: string;
  price?: WrittenPrice;
  maxOutputTokens?: number;
  tokenizer?: Tokenizer;
}
