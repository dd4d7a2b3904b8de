import type { Dispatcher } from 'undici';
import { boundedRequest } from '../../../packages/base/bounded-request.ts';
import type { Clock } from '../../../packages/base/clock.ts';
import { messageOf } from '../../../packages/base/errors.ts';
import { signatureHeaders } from '../../../packages/base/signatures.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import type { WebhookConfig } from '../../../packages/config/schema/alerts.ts';
import type { Delivery, DeliveryResult } from './outbox.ts';

const SEND_TIMEOUT_MS = 10_000;
const MAX_ANSWER_BYTES = 4_096;
const FIRST_RETRY_MS = 1_000;
const MAX_RETRY_MS = 900_000;

function bodyOf({ id, at, tenant, budget }: Delivery): string {
  return JSON.stringify({ id, type: `budget.${budget.state}`, timestamp: at.toISOString(), data: { tenant, budget } });
}

/** Posts the alert, and returns the cause of its failure, if any. */
async function post(delivery: Delivery, webhook: WebhookConfig, dispatcher?: Dispatcher): Promise<string | undefined> {
  const body = bodyOf(delivery);
  const headers = signatureHeaders(webhook.secret, delivery.id, body);
  const bounds = { timeoutMs: SEND_TIMEOUT_MS, maxBytes: MAX_ANSWER_BYTES };
  return boundedRequest({ url: webhook.url, headers, body, dispatcher, ...bounds }).then(
    ({ status }) => (status >= 200 && status < 300 ? undefined : `the receiver answered ${status}`),
    (error) => cleanLabel(messageOf(error)),
  );
}

/** Makes one attempt at a delivery, and decides whether to retry it. */
export async function send(
  delivery: Delivery,
  webhook: WebhookConfig,
  clock: Clock,
  dispatcher?: Dispatcher,
): Promise<DeliveryResult> {
  const failure = await post(delivery, webhook, dispatcher);
  if (failure === undefined) return { status: 'delivered' };
  const dueMs = clock() + Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 2 ** (delivery.attempts - 1));
  const isOutOfTime = dueMs > delivery.at.getTime() + webhook.retryFor;
  return isOutOfTime ? { status: 'abandoned', failure } : { status: 'pending', failure, dueMs };
}
