import { type Clock, systemClock } from '../../base/clock.ts';
import { gatewayError, OperatorError } from '../../base/errors.ts';
import { cleanLabel, MAX_LABEL_LENGTH } from '../../base/text.ts';
import type { Config } from '../../config/schema/config.ts';
import type { AliasConfig, TargetConfig } from '../../config/schema/models.ts';
import type { DialectName, WireTarget } from '../../dialects/wire.ts';
import { BUNDLED_CATALOGUE, type Catalogue } from '../../pricing/catalogue.ts';
import { priceSheetFor, targetProfile } from '../../pricing/index.ts';
import { isAnsweredAs, isSameModel } from '../../pricing/model-ids.ts';
import type { PriceSheet } from '../../pricing/price-sheet.ts';
import type { Tokenizer } from '../../profiles/fields/sizes.ts';
import { knownName } from '../../profiles/index.ts';
import type { Caller } from '../callers/caller.ts';
import { Pace } from '../meter/pace.ts';

const MAX_NAMES_LISTED = 100;

/** Claude Code resumes a conversation by asking for the model that its last answer named, which is the vendor's. */
const RESUMES_BY_ANSWERED_NAME: Partial<Record<DialectName, true>> = { messages: true };

export interface Target extends WireTarget {
  /** `provider/model`, with `#2` and so on where an alias repeats that. */
  id: string;
  prices: PriceSheet;
  /** The price of another model at the same provider, which a request may name as its advisor. */
  pricesOfModel(model: string): PriceSheet | undefined;
  maxOutputTokens: number | undefined;
  tokenizer: Tokenizer;
  pace: Pace;
}

export interface Alias {
  name: string;
  config: AliasConfig;
  targets: Target[];
  /** Some target has a `weight` or a `retiresAt`, so the order to try them in varies. */
  isReordered: boolean;
  /** Some target has `supports` or `contextTokens`. */
  hasRequirements: boolean;
}

/** A configuration, ready for calls. A request keeps the one that it began with through a reload. */
export interface Routes {
  config: Config;
  aliases: Map<string, Alias>;
}

/** What targets are made from. */
export interface Sources {
  config: Config;
  clock: Clock;
  catalogue: Catalogue;
}

function idOf(target: TargetConfig, earlier: TargetConfig[]): string {
  const repeats = earlier.filter(({ provider, model }) => provider === target.provider && model === target.model);
  return `${target.provider}/${target.model}${repeats.length > 0 ? `#${repeats.length + 1}` : ''}`;
}

/** A target for the model at this provider decides, then the catalogue, then a target at a provider of the same API. */
function pricesOfModel(
  { config, clock, catalogue }: Sources,
  providerName: string,
  model: string,
): PriceSheet | undefined {
  const provider = config.providers[providerName];
  if (provider === undefined) return undefined;
  const configured = Object.values(config.models)
    .flatMap(({ targets }) => targets)
    .filter((target) => config.providers[target.provider]?.api === provider.api && isSameModel(target.model, model));
  const here = configured.find((target) => target.provider === providerName);
  return (
    priceSheetFor(provider, here ?? { model }, clock, catalogue) ??
    (configured[0] && priceSheetFor(provider, configured[0], clock, catalogue))
  );
}

export function targetOf(sources: Sources, target: TargetConfig, id: string): Target {
  const { config, clock, catalogue } = sources;
  const provider = config.providers[target.provider];
  const prices = provider && priceSheetFor(provider, target, clock, catalogue);
  if (provider === undefined || prices === undefined) {
    throw new OperatorError(`${target.provider}/${target.model} needs a known provider and a price`);
  }
  const profile = targetProfile(provider, target, catalogue);
  return {
    id,
    providerName: target.provider,
    provider,
    target,
    profile,
    prices,
    pricesOfModel: (model) => pricesOfModel(sources, target.provider, model),
    maxOutputTokens: profile.maxOutputTokens,
    tokenizer: profile.tokenizer ?? 'none',
    pace: new Pace(profile.tokensPerSecond),
  };
}

function aliasOf(sources: Sources, name: string, alias: AliasConfig): Alias {
  const { targets } = alias;
  return {
    name,
    config: alias,
    targets: targets.map((target, index) => targetOf(sources, target, idOf(target, targets.slice(0, index)))),
    isReordered: targets.some(({ weight, retiresAt }) => (weight ?? retiresAt) !== undefined),
    hasRequirements: targets.some(({ supports, contextTokens }) => (supports ?? contextTokens) !== undefined),
  };
}

export function routesOf(config: Config, clock: Clock = systemClock, catalogue: Catalogue = BUNDLED_CATALOGUE): Routes {
  const aliases = Object.entries(config.models).map(([name, alias]) =>
    aliasOf({ config, clock, catalogue }, name, alias),
  );
  return { config, aliases: new Map(aliases.map((alias) => [alias.name, alias])) };
}

/** The target's own `retiresAt`, or the start of the day on which its vendor retires the model, if that is sooner. */
export function retirementOf({ target, profile }: Target): number | undefined {
  if (profile.retiresAt === undefined) return target.retiresAt;
  return Math.min(target.retiresAt ?? Infinity, Date.parse(profile.retiresAt));
}

/** `*` stands for any text. No regular expression is built, so no pattern can take long. */
export function matchesPattern(pattern: string, text: string): boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return text === first;
  let position = first.length;
  for (const part of rest) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && text.length - last.length >= position;
}

export function aliasesFor({ aliases }: Routes, { keySettings: { models } }: Caller): Alias[] {
  return [...aliases.values()].filter(({ name }) => models === undefined || models.includes(name));
}

function listed(aliases: Alias[]): string {
  const names = aliases.slice(0, MAX_NAMES_LISTED).map(({ name }) => name);
  return `${names.join(', ') || 'none'}${aliases.length > names.length ? ' and more (see /v1/models)' : ''}`;
}

/** An alias that leads with the model comes before one that only falls back to it. */
function aliasAnsweringAs(aliases: Alias[], model: string): Alias | undefined {
  const answersAs = ({ target }: Target): boolean =>
    isAnsweredAs(target.model, model) || isAnsweredAs(knownName(target), model);
  const answering = aliases.filter(({ targets }) => targets.some(answersAs));
  return answering.find(({ targets: [first] }) => first !== undefined && answersAs(first)) ?? answering[0];
}

/** Only an alias that the key may use is found by its targets, so that no other's targets can be probed. */
function aliasByOtherName(routes: Routes, caller: Caller, model: string, dialect?: DialectName): Alias | undefined {
  if (model.length > MAX_LABEL_LENGTH) return undefined;
  const optsIn = ({ config }: Alias): boolean => config.alsoMatches.some((pattern) => matchesPattern(pattern, model));
  const allowed = aliasesFor(routes, caller);
  return (
    allowed.find(optsIn) ??
    (dialect && RESUMES_BY_ANSWERED_NAME[dialect] ? aliasAnsweringAs(allowed, model) : undefined) ??
    [...routes.aliases.values()].find(optsIn)
  );
}

/** The alias of that name, or else the first that is also known by it. There is never a default. */
export function findAlias(routes: Routes, caller: Caller, model: string, dialect?: DialectName): Alias {
  const alias = routes.aliases.get(model) ?? aliasByOtherName(routes, caller, model, dialect);
  if (alias !== undefined) return alias;
  const known = listed(aliasesFor(routes, caller));
  throw gatewayError('unknown_model', `There is no model "${cleanLabel(model)}". Known models: ${known}.`, {
    param: 'model',
  });
}

export function checkAllowed(routes: Routes, caller: Caller, { name }: Alias): void {
  if (caller.keySettings.models?.includes(name) !== false) return;
  const message = `This key may not use the model "${name}". It may use: ${listed(aliasesFor(routes, caller))}.`;
  throw gatewayError('model_not_allowed', message, { param: 'model' });
}
