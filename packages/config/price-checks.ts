import type { Catalogue } from '../pricing/catalogue.ts';
import { CATALOGUE_VERSION, pricedEntry, priceSheetFor } from '../pricing/index.ts';
import { likelyTask, taskByName } from '../pricing/likely-task.ts';
import { isReadingModel } from '../pricing/model-ids.ts';
import { LOWEST_LIKELY_RATE } from '../pricing/tariff.ts';
import type { Task } from '../profiles/fields/tasks.ts';
import { profileOf } from '../profiles/index.ts';
import { type Checked, targetsOf } from './checks.ts';
import type { Path, Problem } from './problems.ts';
import type { Config } from './schema/config.ts';
import type { TargetConfig } from './schema/models.ts';
import type { ProviderConfig } from './schema/providers.ts';

const TOKENS_IN_A_RATE = 1_000_000;

const TOKEN_PRICE_FORM =
  '{ input: N, output: N, cacheRead: N, cacheWrite: N } in dollars per million tokens (0 if it is free); ' +
  'a cache rate that is left out is the input rate';
const INPUT_PRICE_FORM = '{ input: N } in dollars per million tokens (0 if it is free)';

const PRICE_FORMS: Record<Task, string> = {
  chat: TOKEN_PRICE_FORM,
  completions: TOKEN_PRICE_FORM,
  realtime:
    '{ input: N, output: N, cacheRead: N, audioInput: N, audioOutput: N, imageInput: N } in dollars per million tokens',
  embeddings: INPUT_PRICE_FORM,
  moderation: INPUT_PRICE_FORM,
  rerank: `{ perSearch: N } in dollars, or ${INPUT_PRICE_FORM}`,
  images: '{ perImage: N } in dollars, or { input: N, imageInput: N, output: N } in dollars per million tokens',
  speech: '{ perMillionCharacters: N } in dollars, or { input: N, output: N } in dollars per million tokens',
  transcription: '{ perMinute: N } in dollars, or { input: N, audioInput: N, output: N } in dollars per million tokens',
};

/** The model, or its alias, is named as one that has no output to bill. */
function onlyReads(path: Path, target: TargetConfig): boolean {
  return isReadingModel(target.model) || isReadingModel(String(path[1]));
}

/** Claude bills every cache write above its input rate. Other models may not, so only their reads are certain. */
function cacheRatesOf(provider: ProviderConfig, target: TargetConfig): ('cacheRead' | 'cacheWrite')[] {
  return provider.api === 'anthropic' || profileOf(provider, target).family === 'claude'
    ? ['cacheRead', 'cacheWrite']
    : ['cacheRead'];
}

export function* targetsHavePrices(config: Config, catalogue: Catalogue): Iterable<Problem> {
  for (const { path, target, provider } of targetsOf(config)) {
    if (provider === undefined || (target.price ?? pricedEntry(provider, target.model, catalogue))) continue;
    const task = profileOf(provider, target).tasks?.[0] ?? taskByName(target.model);
    const fix = `add price: ${PRICE_FORMS[task ?? (onlyReads(path, target) ? 'embeddings' : 'chat')]}`;
    const tables = [CATALOGUE_VERSION, ...catalogue.loaded.slice(0, 1).map(({ source }) => source)].join(', and ');
    const cause = `no price for "${target.model}" at ${target.provider} in the catalogue (${tables}); ${fix}; or load a table that has it with "tollgate prices update"`;
    yield { path: [...path, 'model'], cause };
  }
}

/** Only a server that is not a chat vendor's own can have a reranker or a moderator of any name. */
function mayServeAnything({ api, baseUrl }: ProviderConfig): boolean {
  return api === 'openai-compatible' || api === 'azure' || (api === 'openai' && baseUrl !== undefined);
}

type Gap = Problem & { isCertain: boolean };

/** What a written price lacks for its model's task. Where nothing tells the task, it is taken for chat. */
function gapIn(path: Path, target: TargetConfig, provider: ProviderConfig): Gap | undefined {
  const prices = priceSheetFor(provider, target);
  if (prices === undefined) return undefined;
  const profile = profileOf(provider, target);
  const task = likelyTask(target.model, profile, prices) ?? 'chat';
  if (prices.measureOf(task) !== undefined) return undefined;
  if (task !== 'chat' || target.price?.input === undefined) {
    const cause = `has no rate for ${task}, which "${target.model}" is for; add ${prices.keysToAdd(task)}`;
    return { path: [...path, 'price'], cause, isCertain: task === 'chat' || task === 'completions' };
  }
  if (onlyReads(path, target)) return undefined;
  const isCertain = profile.tasks !== undefined || !mayServeAnything(provider);
  const need = isCertain ? `is required for "${target.model}"` : `is missing, so "${target.model}" takes no chat calls`;
  const cause = `${need}; write 0 if it is an embeddings model, a reranker or a moderator`;
  return { path: [...path, 'price', 'output'], cause, isCertain };
}

function gapsOf(config: Config): Gap[] {
  return [...targetsOf(config)].flatMap(
    ({ path, target, provider }) => (target.price && provider && gapIn(path, target, provider)) ?? [],
  );
}

/** A target is skipped on a route that its price has no rate for, so a forgotten rate would fail every call. */
export function* pricesFitTasks({ config }: Checked): Iterable<Problem> {
  for (const { isCertain, ...problem } of gapsOf(config)) if (isCertain) yield problem;
}

/** A target that may be meant for another route still loads. */
export function* pricesMayLackRates({ config }: Checked): Iterable<Problem> {
  for (const { isCertain, ...problem } of gapsOf(config)) if (!isCertain) yield problem;
}

export function* searchesHaveOnePrice({ config }: Checked): Iterable<Problem> {
  for (const { path, target } of targetsOf(config)) {
    if (target.price?.perSearch === undefined || target.price.webSearch === undefined) continue;
    const cause = 'prices the same searches as webSearch, which is for a thousand; keep one of the two';
    yield { path: [...path, 'price', 'perSearch'], cause };
  }
}

/** Most of an agent's input is read from the cache, at about a tenth of the input rate. */
export function* pricesHaveCacheRates({ config }: Checked): Iterable<Problem> {
  for (const { path, target, provider } of targetsOf(config)) {
    const { price } = target;
    if (!price?.input || !price.output || provider === undefined || provider.api === 'demo') continue;
    const missing = cacheRatesOf(provider, target).filter((name) => price[name] === undefined);
    const byPrice = price.imageInput === undefined ? 'chat' : 'images';
    const task = profileOf(provider, target).tasks?.[0] ?? taskByName(target.model) ?? byPrice;
    if (missing.length === 0 || task !== 'chat' || onlyReads(path, target)) continue;
    const cause =
      `has no ${missing.join(' or ')}, so cached input is charged at the input rate, where vendors bill about 0.1 times ` +
      `that for a read and up to 1.25 times for a write; add the vendor's cacheRead and cacheWrite, or ${price.input} if it has none`;
    yield { path: [...path, 'price'], cause };
  }
}

export function* pricesArePerMillion({ config }: Checked): Iterable<Problem> {
  for (const { path, target } of targetsOf(config)) {
    for (const name of ['input', 'output', 'cacheWrite', 'imageInput', 'perMillionCharacters'] as const) {
      const rate = target.price?.[name];
      if (!rate || rate >= LOWEST_LIKELY_RATE) continue;
      const meant = Number((rate * TOKENS_IN_A_RATE).toFixed(3));
      const unit = name === 'perMillionCharacters' ? 'character' : 'token';
      const cause = `looks like a price per ${unit}, but rates are dollars per million ${unit}s; did you mean ${meant}?`;
      yield { path: [...path, 'price', name], cause };
    }
  }
}
