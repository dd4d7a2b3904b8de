import { z } from 'zod';
import { ENCODED_SECRET_PREFIX, signingKeyOf } from '../../base/signatures.ts';
import { httpUrl, secret } from './values.ts';

const MIN_SIGNING_KEY_BYTES = 16;

/** A value, or a list of them, read as a list. */
export function oneOrMore<Item>(item: z.ZodType<Item>, most: number): z.ZodType<Item[], unknown> {
  // A missing value stays missing, so that the error says so.
  const asList = (value: unknown): unknown => (value === undefined || value === null ? value : [value].flat());
  return z.preprocess(asList, z.array(item).min(1).max(most));
}

/** An address that the gateway calls. */
export const endpointUrl = httpUrl.refine((url) => {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  return !parsed?.username && !parsed?.password;
}, 'must not hold a user name or a password');

/** What a webhook is signed with: one secret, or several while rotating. */
export const signingSecrets = oneOrMore(
  secret
    .refine(
      (written) => !written.startsWith(ENCODED_SECRET_PREFIX) || /^whsec_[A-Za-z0-9+/]+={0,2}$/.test(written),
      `starts with ${ENCODED_SECRET_PREFIX}, so the rest must be base64`,
    )
    .refine(
      (written) => signingKeyOf(written).length >= MIN_SIGNING_KEY_BYTES,
      `must hold at least ${MIN_SIGNING_KEY_BYTES} bytes`,
    ),
  4,
);
