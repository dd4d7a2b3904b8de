/** Decides, line by line, whether one account's batch API can run a batch. */
import { policyOf } from '../../../config/schema/policy.ts';
import type { UpstreamRequest } from '../../../dialects/wire.ts';
import type { ModelCall } from '../../../pipeline/call.ts';
import type { Target } from '../../../pipeline/resolve/routes.ts';
import { type AccountApi, accountApiOf } from '../../../providers/accounts.ts';
import type { Endpoint } from '../batch.ts';
import type { SizedLine } from './sizing.ts';

/** Why the gateway must run a batch itself. The caller is told in a header. */
export type LocalReason =
  | 'output-guardrail'
  | 'cascade'
  | 'classifier'
  | 'no-batch-api'
  | 'translated'
  | 'several-providers'
  | 'several-models';

const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const SPACE = 0x20;

/** A line break in JSON can only be white space. */
export function onOneLine(json: Buffer | string): Buffer {
  const bytes = typeof json === 'string' ? Buffer.from(json) : json;
  if (!bytes.includes(LINE_FEED) && !bytes.includes(CARRIAGE_RETURN)) return bytes;
  const copy = Buffer.from(bytes);
  for (let at = 0; at < copy.length; at++) if (copy[at] === LINE_FEED || copy[at] === CARRIAGE_RETURN) copy[at] = SPACE;
  return copy;
}

function hasBatchApi({ provider, profile }: Target): boolean {
  const api = accountApiOf(provider);
  return api !== undefined && (profile.batches ?? provider.batches ?? provider.api === api);
}

/** These act on each call as it is made, or on its answer. */
function whyInTheLoop({ incoming, alias, isPinned, targets }: ModelCall): LocalReason | undefined {
  if (policyOf(incoming.caller.tenantSettings).guardrail?.check.includes('output')) return 'output-guardrail';
  if (alias.config.cascade !== undefined && !isPinned) return 'cascade';
  return alias.config.classifier !== undefined && targets.length > 1 ? 'classifier' : undefined;
}

export class VendorFit {
  readonly #api: AccountApi;
  /** The end of the URL of a request that passes through. */
  readonly #route: string;
  /** The id of the target that each alias's first line went to. */
  readonly #firstTargets = new Map<string, string>();
  readonly #betas = new Set<string>();
  #version: string | undefined;
  #first: Target | undefined;

  constructor(api: AccountApi, endpoint: Endpoint) {
    this.#api = api;
    this.#route = endpoint.slice('/v1'.length);
  }

  /** What the call that creates the batch must send. */
  get headers(): Record<string, string> {
    return {
      ...(this.#version && { 'anthropic-version': this.#version }),
      ...(this.#betas.size > 0 && { 'anthropic-beta': [...this.#betas].join(',') }),
    };
  }

  /** Weights would deal the lines' users out to several targets, so the first line's draw stands for its alias. */
  targetsOf({ alias, targets }: ModelCall): Target[] {
    const drawn = targets.find(({ id }) => id === this.#firstTargets.get(alias.name));
    if (!drawn?.target.weight || !targets[0]?.target.weight) return targets;
    return [drawn, ...targets.filter((target) => target !== drawn)];
  }

  /** The line as the vendor will get it, or why no vendor can have the batch. */
  async take({ call, target, exchange, outputLimit }: SizedLine): Promise<Buffer | LocalReason> {
    const reason = whyInTheLoop(call) ?? this.#whyNotAt(target);
    if (reason !== undefined) return reason;
    const request = await exchange.request(outputLimit);
    if (!request.url.split('?')[0]?.endsWith(this.#route)) return 'translated';
    this.#first ??= target;
    if (!this.#firstTargets.has(call.alias.name)) this.#firstTargets.set(call.alias.name, target.id);
    this.#noteHeaders(request);
    return onOneLine(request.body);
  }

  #whyNotAt(target: Target): LocalReason | undefined {
    const first = this.#first ?? target;
    if (!hasBatchApi(target)) return 'no-batch-api';
    if (accountApiOf(target.provider) !== this.#api) return 'translated';
    if (target.providerName !== first.providerName) return 'several-providers';
    return this.#api === 'openai' && target.target.model !== first.target.model ? 'several-models' : undefined;
  }

  #noteHeaders({ headers }: UpstreamRequest): void {
    this.#version ??= headers['anthropic-version'];
    for (const flag of headers['anthropic-beta']?.split(',') ?? []) this.#betas.add(flag);
  }
}
