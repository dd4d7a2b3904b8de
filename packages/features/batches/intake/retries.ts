/** An SDK sends a create call again when it gets no answer. The batch that the first call made must not be run twice. */
import { gatewayError } from '../../../base/errors.ts';
import { sleep } from '../../../base/waiting.ts';
import type { Services } from '../../../pipeline/call.ts';
import { CancelledError } from '../../../pipeline/cancellation.ts';
import type { RouteCall } from '../../caller-api.ts';
import type { Batch } from '../batch.ts';
import type { BatchStore } from '../store.ts';

/** The official SDKs number their tries in this header, from 0. */
const RETRY_HEADER = 'x-stainless-retry-count';

/** They wait ten minutes for each of three tries. */
const RETRIES_WITHIN_MS = 30 * 60_000;

/** A process that died in mid-submission is relieved within seconds. */
const WAIT_FOR_FIRST_MS = 30_000;
const LOOK_EVERY_MS = 250;

/** The same for two calls that would make the same batch. `input` stands for the body. */
export function fingerprintOf({ digests }: Services, { caller }: RouteCall, input: unknown): Promise<string> {
  return digests.ofRequest(Buffer.from(JSON.stringify([caller.key, caller.user, input])));
}

/** The batch that an earlier try of this call made and never showed. Throws `conflict` while that is in doubt. */
export async function batchOfEarlierTry(
  { jobs, clock }: Services,
  store: BatchStore,
  { headers, caller: { tenant }, cancellation }: RouteCall,
  fingerprint: string,
): Promise<Batch | undefined> {
  if (!(Number(headers[RETRY_HEADER]) > 0)) return undefined;
  const look = (): Promise<Batch | undefined> => store.unanswered(tenant, fingerprint, clock() - RETRIES_WITHIN_MS);
  for (const startedAt = performance.now(); performance.now() - startedAt < WAIT_FOR_FIRST_MS; ) {
    const found = await look();
    if (found === undefined) return undefined;
    const isOpen = (await jobs.find(tenant, found.jobId)) !== undefined;
    // It may have got its id just before its job closed.
    const batch = await look();
    if (batch?.publicId !== undefined) return (await store.takeAnswer(batch.id)) ? batch : undefined;
    if (!isOpen) return undefined;
    await sleep(LOOK_EVERY_MS);
    if (cancellation.isCancelled) throw new CancelledError();
  }
  const message =
    'An earlier try of this call may have made the batch. Look for it in the list before you send it again.';
  throw gatewayError('conflict', message, { shouldRetry: true });
}
