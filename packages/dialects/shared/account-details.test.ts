import { describe, expect, it } from 'vitest';
import { providerSchema } from '../../config/schema/providers.ts';
import { scrubForTenant, shownModel } from './account-details.ts';

const provider = providerSchema.parse({
  api: 'azure',
  baseUrl: 'https://contoso-prod.example.test',
  apiKey: 'f3a9c1d27be84455a0c6',
  headers: { 'OpenAI-Project': 'skunkworks' },
});

describe("I10: a provider's words", () => {
  const scrub = (text) => scrubForTenant(text, provider, 2_000);

  // What stands between the bars must go, and the rest must stay.
  it.each([
    'Your organization |org-Zx81kQ| must be verified',
    'Project `|proj_a1B2c3|` has no such file',
    "Project '|Blue Sky|' is archived",
    'Not allowed for your organization (|0f1e2d3c-4b5a-6978-8a9b-0c1d2e3f4a5b|)',
    'User: |arn:aws:sts::111122223333:assumed-role/Gateway/i-0a| may not read the guardrail',
    'The bucket is not owned by |111122223333|.',
    'Denied on `|projects/acme-prod/locations/us/models/m|`',
    "Denied for consumer '|project_number:48151623|'",
    'The API is off in project |acme-prod-17|.',
    'Ask |ops@acme.example| for access',
    'No route at https://|contoso-prod.example.test|/openai',
    '|contoso-prod| has no such tool, nor has |skunkworks|',
    'No backend at |10.0.3.17|:8000',
    'The key ending in |55a0| may not do that',
    'The credential |f3a9c1d2| may not do that',
    'The key |sk-proj-ab...yz| may not do that',
    'Your quota for gpt-4o is |30,000| tokens per minute, and |29000| are used.',
    'You can only afford $|12.50|.',
  ])('lose the account: %s', (marked) => {
    expect(scrub(marked.replaceAll('|', ''))).toBe(marked.replace(/\|.*?\|/g, '[redacted]'));
  });

  it.each([
    'prompt is too long: 3333404 tokens > 200000 maximum',
    'max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens for claude-sonnet-4-5-20250929',
    'input length and `max_tokens` exceed context limit: 188059 + 20000 > 200000',
    "Invalid 'messages[12].tool_calls[0].id': string too long. Expected at most 40, but got 51.",
    'Your organization must be verified to stream this model.',
    'messages.3: `tool_use` ids were found without `tool_result` blocks: toolu_01A09q90qw90lq917835lq9',
  ])('keep what a caller acts on: %s', (text) => {
    expect(scrub(text)).toBe(text);
  });

  it("keep no account number in a target's name", () => {
    expect(shownModel('arn:aws:bedrock:eu-west-1:111122223333:inference-profile/eu.nova-v1:0')).toBe(
      'inference-profile/eu.nova-v1:0',
    );
  });
});
