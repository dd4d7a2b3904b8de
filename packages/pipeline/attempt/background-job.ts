/** What a job needs to charge a background response, long after the request and perhaps in another process. */
import { hash } from 'node:crypto';
import { cleanLabel } from '../../base/text.ts';
import type { Ending } from '../../contracts/calls.ts';
import type { PriceFactors } from '../../pricing/price-sheet.ts';
import type { Services } from '../call.ts';
import { askAccount } from '../upstream/account.ts';

export const BACKGROUND_JOB = 'response';

/** An answer that shows a response's end waits this long for its charge, and then goes out all the same. */
export const SETTLE_WAIT_MS = 5_000;

const CANCEL_WAIT_MS = 10_000;
/** A job's data is small. A container beyond these is charged as a new one. */
const MAX_CONTAINER_IDS = 8;

interface StoredFactors extends Omit<PriceFactors, 'containerIds' | 'fees' | 'advisor'> {
  containerIds?: string[];
  fees?: [name: string, quantity: number][];
}

export interface BackgroundData {
  provider: string;
  providerModel: string;
  responseId: string;
  alias: string;
  targetId: string;
  factors: StoredFactors;
  /** The hold's rates, which apply if the target has since left the configuration. */
  rates: { input: number; output: number };
  /** For a response that ends without saying what it used. */
  estimate: { inputTokens: number; outputLimit: number; tokensPerSecond: number };
  ending: Pick<Ending, 'providerRequestId' | 'requestDigest'>;
  /** The conversation that it adds to. */
  conversationId?: string;
}

/** Whoever has a response's id can find its job. */
export function jobIdOf(responseId: string): string {
  return `r_${hash('sha256', responseId, 'base64url')}`;
}

/** The caller chose some of these strings, so each is bounded. */
export function storedFactors({ advisor, containerIds, fees, ...factors }: PriceFactors): StoredFactors {
  const { serviceTier, imageTool } = factors;
  return {
    ...factors,
    serviceTier: serviceTier && cleanLabel(serviceTier),
    imageTool: imageTool && { ...imageTool, model: imageTool.model && cleanLabel(imageTool.model) },
    containerIds: containerIds && [...containerIds].slice(-MAX_CONTAINER_IDS).map((id) => cleanLabel(id)),
    fees: fees && [...fees],
  };
}

export function factorsOf({ containerIds, fees, ...factors }: StoredFactors): PriceFactors {
  return { ...factors, containerIds: containerIds && new Set(containerIds), fees: fees && new Map(fees) };
}

/** Asks the provider to stop a response, and says whether it agreed. One that has ended already may be refused. */
export function tryToCancel(services: Services, provider: string, responseId: string): Promise<boolean> {
  const path = `responses/${encodeURIComponent(responseId)}/cancel`;
  return askAccount(services, { provider, method: 'POST', path, signal: AbortSignal.timeout(CANCEL_WAIT_MS) }).then(
    () => true,
    () => false,
  );
}
