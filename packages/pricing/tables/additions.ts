/** The prices of the models that the pinned library lacks, or that have become dearer since. Drop each once the library has it. */
import type { ModelPrice, PriceVariant } from '@pydantic/genai-prices';
import { exactRate } from '../tariff.ts';
import type { ListedModel, TableOrigin, Vendor } from './table.ts';

/** Dollars per million tokens. */
type Row = [id: string, input: number, cacheRead: number, output: number];
type Rater = (row: Row, factor: number) => ModelPrice;

const CLAUDE: Row[] = [
  ['claude-opus-5-6', 4, 0.2, 20],
  ['claude-sonnet-5-6', 2, 0.1, 10],
  ['claude-fable-5-2', 8, 0.2, 40],
  ['claude-mythos-5-2', 8, 0.2, 40],
];

const GPT: Row[] = [
  ['gpt-6.3-astra', 8, 0.4, 40],
  ['gpt-6.2-astra', 8, 0.4, 40],
  ['gpt-6.2-sol', 2, 0.1, 10],
  ['gpt-6.1-terra', 1, 0.05, 5],
  ['gpt-5.6-sol', 5, 0.5, 30],
  ['gpt-5.6', 5, 0.5, 30],
];

const GROQ: Row[] = [
  ['openai/gpt-oss-120b', 0.33, 0.17, 0.71],
  ['openai/gpt-oss-20b', 0.17, 0.09, 0.36],
  ['openai/gpt-oss-safeguard-20b', 0.17, 0.09, 0.36],
];

const GEMINI: Row[] = [
  ['gemini-4-carbon', 4, 0.2, 20],
  ['gemini-4-neon', 3, 0.15, 15],
  ['gemini-4-hydrogen', 1.5, 0.075, 7.5],
];

const GPT_LONG_CONTEXT_TOKENS = 272_000;
const BEDROCK_REGIONAL_FACTOR = 1.1;

/** Multiples of the standard rates, the latest first. */
type Tier = [name: string, factor: number, from?: string];
const PRIORITY: Tier[] = [
  ['priority', 2],
  ['fast', 2],
];
const ULTRAFAST: Tier[] = [
  ['ultrafast', 6, '2027-03-01'],
  ['ultrafast', 3],
];
const GPT_TIERS: Record<string, Tier[]> = {
  'gpt-6.3-astra': PRIORITY,
  'gpt-6.2-astra': [...PRIORITY, ...ULTRAFAST],
  'gpt-6.2-sol': [...PRIORITY, ...ULTRAFAST],
  'gpt-6.1-terra': [...PRIORITY, ['flex', 0.5]],
  'gpt-5.6-sol': [...PRIORITY, ['flex', 0.5]],
  'gpt-5.6': [...PRIORITY, ['flex', 0.5]],
};

const plainRates: Rater = ([, input, cacheRead, output], factor) => ({
  input_mtok: exactRate(input * factor),
  cache_read_mtok: exactRate(cacheRead * factor),
  output_mtok: exactRate(output * factor),
});

const claudeRates: Rater = (row, factor) => ({
  ...plainRates(row, factor),
  cache_write_mtok: exactRate(row[1] * factor * 1.25),
  cache_write_1h_mtok: exactRate(row[1] * factor * 2),
});

const gptRates: Rater = ([, input, cacheRead, output], factor) => {
  const tiered = (rate: number, longFactor: number): ModelPrice[string] => ({
    base: exactRate(rate * factor),
    tiers: [{ start: GPT_LONG_CONTEXT_TOKENS, price: exactRate(rate * factor * longFactor) }],
  });
  return {
    input_mtok: tiered(input, 2),
    cache_read_mtok: tiered(cacheRead, 2),
    cache_write_mtok: tiered(input * 1.25, 2),
    output_mtok: tiered(output, 1.5),
  };
};

/** `prefix` is a regular expression. A snapshot's suffix is matched by whoever looks the model up. */
function listed(id: string, prices: ModelPrice, prefix = ''): ListedModel {
  return { id, match: { regex: `^${prefix}${id.replaceAll('.', '\\.')}` }, prices };
}

function gptModel(row: Row): ListedModel {
  const variants = (GPT_TIERS[row[0]] ?? []).map(([name, factor, from]): PriceVariant => {
    const constraint = from === undefined ? undefined : ({ type: 'start_date', start_date: from } as const);
    return { when: { service_tier: name }, prices: gptRates(row, factor), constraint };
  });
  const prices = { ...gptRates(row, 1), web_searches_kcount: 10, storage_searches_kcount: 2.5 };
  return { ...listed(row[0], prices), price_variants: variants };
}

function atBedrock(rows: Row[], maker: string, ratesOf: Rater): ListedModel[] {
  return rows.flatMap((row) => [
    listed(row[0], ratesOf(row, 1), `global\\.${maker}\\.`),
    listed(row[0], ratesOf(row, BEDROCK_REGIONAL_FACTOR), `(?:(?:us|eu|au|jp)\\.)?${maker}\\.`),
  ]);
}

const OPENAI_OTHERS = [
  ...['gpt-image-2.6-flare', 'gpt-image-2.6-sunburst'].map((id) =>
    listed(id, { input_mtok: 5, cache_read_mtok: 1.25, input_image_mtok: 8, output_mtok: 30 }),
  ),
  ...['gpt-realtime-whisper', 'gpt-live-transcribe'].map((id) => listed(id, { input_audio_hours: 1.02 })),
  listed('tts-1', { input_mchars: 15 }),
  listed('tts-1-hd', { input_mchars: 30 }),
  // The library lists moderation without rates, which would mean unknown.
  {
    id: 'omni-moderation-latest',
    match: { regex: '^(?:omni|text)-moderation(?:-stable)?' },
    prices: { input_mtok: 0 },
  },
];

const COHERE_RERANKERS = [
  ...['rerank-english-v3.0', 'rerank-multilingual-v3.0', 'rerank-v3.5', 'rerank-v4.0-fast'].map((id) =>
    listed(id, { rerank_searches_kcount: 2 }),
  ),
  listed('rerank-v4.0-pro', { rerank_searches_kcount: 2.5 }),
];

const VENDORS: Vendor[] = [
  { id: 'anthropic', models: CLAUDE.map((row) => listed(row[0], { ...claudeRates(row, 1), web_searches_kcount: 10 })) },
  { id: 'openai', models: [...GPT.map(gptModel), ...OPENAI_OTHERS] },
  {
    id: 'google',
    fallback_model_providers: ['anthropic'],
    models: GEMINI.map((row) => listed(row[0], { ...plainRates(row, 1), web_searches_kcount: 14 })),
  },
  { id: 'groq', models: GROQ.map((row) => listed(row[0], plainRates(row, 1))) },
  { id: 'cohere', models: COHERE_RERANKERS },
  { id: 'azure', fallback_model_providers: ['openai', 'anthropic'], models: [] },
  { id: 'aws', models: [...atBedrock(CLAUDE, 'anthropic', claudeRates), ...atBedrock(GPT, 'openai', gptRates)] },
];

export const ADDITIONS: TableOrigin & { vendors: Vendor[] } = {
  source: "Tollgate's additions",
  asOf: '2026-12-30',
  vendors: VENDORS,
};

/** The models behind Google's floating names on that day. The library prices those models, and lacks the names. */
export const FLOATING_NAMES = new Map([
  ['gemini-pro-latest', 'gemini-3.1-pro-preview'],
  ['gemini-flash-latest', 'gemini-3.8-flash'],
  ['gemini-flash-lite-latest', 'gemini-3.5-flash-lite'],
]);
