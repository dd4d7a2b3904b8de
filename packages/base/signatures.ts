import { createHmac } from 'node:crypto';

/** Standard Webhooks writes a secret as this prefix and the key in base64. */
export const ENCODED_SECRET_PREFIX = 'whsec_';

export function signingKeyOf(written: string): Buffer {
  const isEncoded = written.startsWith(ENCODED_SECRET_PREFIX);
  return isEncoded ? Buffer.from(written.slice(ENCODED_SECRET_PREFIX.length), 'base64') : Buffer.from(written);
}

/** The headers of the Standard Webhooks scheme. Sign again for each attempt, since receivers refuse old timestamps. */
export function signatureHeaders(secrets: string[], id: string, body: string): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1_000));
  const signatures = secrets.map((secret) =>
    createHmac('sha256', signingKeyOf(secret)).update(`${id}.${timestamp}.${body}`).digest('base64'),
  );
  return {
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': signatures.map((signature) => `v1,${signature}`).join(' '),
  };
}
