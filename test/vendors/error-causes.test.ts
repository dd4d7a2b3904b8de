import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { providerSchema } from '../../packages/config/schema/providers.ts';
import { errorBody } from '../../packages/dialects/errors.ts';
import { causeOf } from '../../packages/dialects/shared/causes.ts';
import { readFailure, scrubFailure } from '../../packages/dialects/shared/failures.ts';
import type { ProviderFailure } from '../../packages/dialects/wire.ts';
import { failureOf } from '../../packages/pipeline/attempt/failure.ts';
import { profileOf } from '../../packages/profiles/index.ts';
import { PROVIDERS } from '../../packages/providers/registry.ts';
import { anthropic, BY_CAUSE, openAi, openRouter, TOO_LONG, type VendorError } from './vendor-errors.ts';

const SECRET = 'f3a9c1d27be84455a0c6';
const provider = providerSchema.parse({ api: 'openai', apiKey: SECRET });

function read({ api, status, headers = {}, body }: VendorError, profile = {}): ProviderFailure {
  const failure = (PROVIDERS[api].readFailure ?? readFailure)(status, headers, Buffer.from(JSON.stringify(body)));
  return scrubFailure(failure, { provider, profile });
}

function shown(error: VendorError, dialect: 'chat' | 'messages' | 'responses') {
  return JSON.parse(errorBody(dialect, failureOf('first', read(error)).final)).error;
}

describe.each(Object.entries(BY_CAUSE))('V1: the cause %s', (cause, errors) => {
  it.each(Object.entries(errors))('%s', (_, error) => expect(causeOf(read(error))).toBe(cause));
});

it("V1: a preset's rule beats the general ones", () => {
  const qwen = profileOf({ api: 'openai-compatible', preset: 'qwen' }, { model: 'qwen-plus' });
  const error = openAi(429, 'insufficient_quota');
  expect([causeOf(read(error)), causeOf(read(error, qwen))]).toEqual(['account', 'rate_limit']);
  const own = { errors: [{ status: 422, match: 'OUT OF ROOM', cause: 'too_long' }] };
  const { final } = failureOf('first', read(openAi(422, 'full', 'Out of room.'), own));
  expect([final.status, JSON.parse(errorBody('chat', final)).error.code]).toEqual([400, 'context_length_exceeded']);
});

describe('V11: "too long"', () => {
  it.each(Object.entries(TOO_LONG))('from %s', (_, [error, [inputTokens, contextTokens, outputTokens]]) => {
    const { cause, final } = failureOf('first', read(error));
    expect([cause, final.status]).toEqual(['request', 400]);
    expect(final.details.overflow).toEqual({ inputTokens, contextTokens, outputTokens });
    for (const dialect of ['chat', 'responses'] as const)
      expect(shown(error, dialect).code).toBe('context_length_exceeded');
    expect(shown(error, 'messages').message).toMatch(/^prompt is too long: |^input length and `max_tokens` exceed/);
  });

  it.each([
    ['Vertex', 'prompt is too long: 1250074 tokens > 1048576 maximum'],
    ['OpenRouter', 'prompt is too long: 232000 tokens > 200000 maximum'],
    ['Claude on Bedrock', 'prompt is too long: Input is too long for requested model.'],
    [
      'vLLM',
      'input length and `max_tokens` exceed context limit: 8000 + 10000 > 16384, decrease input length or `max_tokens` and try again',
    ],
  ])("from %s has Anthropic's words in Messages", (vendor, message) => {
    expect(shown(TOO_LONG[vendor][0], 'messages').message).toBe(message);
  });
});

describe("V12: a vendor's fields", () => {
  it("keep OpenRouter's enclosed error as JSON, without the account", () => {
    const message = 'At most 1 image for organization org-Zx81kQ.';
    const error = shown(openRouter(400, { error: { message, param: 'input' }, organization: 'Blue Sky' }), 'chat');
    const clean = 'At most 1 image for organization [redacted].';
    expect(error).toMatchObject({ message: `Provider returned error: ${clean}`, param: 'input' });
    expect(error.metadata).toEqual({
      raw: JSON.stringify({ error: { message: clean, param: 'input' } }),
      provider_name: 'Upstream',
    });
  });

  it('are bounded and hold no credential, whatever their shape', () => {
    const text = fc.oneof(fc.string(), fc.constant(`a ${SECRET} b`), fc.constant('long '.repeat(2_000)));
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 7 },
        text,
        fc.double(),
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(text, tie('value'), { maxKeys: 3 }),
      ),
    }));
    const isSafe = fc.property(value, (inner) => {
      for (const error of [anthropic(400, 'invalid_request_error', 'No.', { inner }), openRouter(400, { inner })]) {
        const written = JSON.stringify(read(error).fields ?? {});
        expect(written).not.toContain(SECRET);
        expect(written.length).toBeLessThan(16_000);
      }
    });
    fc.assert(isSafe, { seed: 12, numRuns: 60 });
  });
});
