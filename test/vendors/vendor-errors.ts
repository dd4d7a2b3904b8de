/** Errors as vendors send them, from recordings, their SDKs and their users' bug reports, with made-up account names. */
import type { ContextOverflow } from '../../packages/base/errors.ts';
import type { Cause } from '../../packages/dialects/shared/causes.ts';

export interface VendorError {
  api: 'openai' | 'openai-compatible' | 'anthropic' | 'gemini' | 'bedrock';
  status: number;
  body: unknown;
  headers?: Record<string, string>;
}

export function openAi(status: number, code: unknown, message = 'No.', more: object = {}): VendorError {
  return { api: 'openai', status, body: { error: { message, code, ...more } } };
}

export function anthropic(status: number, type: string, message: string, details?: object): VendorError {
  return { api: 'anthropic', status, body: { type: 'error', error: { type, message, details } } };
}

export function google(code: number, status: string, message: string, reason?: string): VendorError {
  return { api: 'gemini', status: code, body: { error: { code, status, message, details: [{ reason }] } } };
}

export function bedrock(status: number, type: string, message: string): VendorError {
  return {
    api: 'bedrock',
    status,
    body: { message },
    headers: { 'x-amzn-errortype': `${type}Exception:http://internal` },
  };
}

function other(status: number, body: unknown): VendorError {
  return { api: 'openai-compatible', status, body };
}

function typed(status: number, type: string, message: string, more: object = {}): VendorError {
  return other(status, { error: { message, type, ...more } });
}

export function openRouter(status: number, upstream: unknown, more: object = {}): VendorError {
  const raw = typeof upstream === 'string' ? upstream : JSON.stringify(upstream);
  const metadata = { raw, provider_name: 'Upstream', is_byok: false, ...more };
  return other(status, {
    error: { message: 'Provider returned error', code: status, metadata },
    user_id: 'user_2pkpWX',
  });
}

const INVALID = 'invalid_request_error';
const invalid = (message: string): VendorError => typed(400, INVALID, message);

export const LOW_BALANCE = anthropic(
  400,
  INVALID,
  'Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits.',
);
export const SPEND_LIMIT = anthropic(400, INVALID, 'You have reached your specified workspace API usage limits.');
export const RETIRED = anthropic(404, 'not_found_error', 'model: claude-2.1');
export const MODEL_ERROR = bedrock(424, 'ModelError', 'The model produced an invalid sequence.');
export const OVERLOADED = anthropic(529, 'overloaded_error', 'Overloaded');
export const CLAUDE_TOO_LONG = anthropic(400, INVALID, 'prompt is too long: 3333404 tokens > 200000 maximum');
export const OPENAI_TOO_LONG = openAi(
  400,
  'context_length_exceeded',
  'Your input exceeds the context window of this model. Please adjust your input and try again.',
  { param: 'input' },
);

type Figures = [ContextOverflow['inputTokens'], ContextOverflow['contextTokens'], ContextOverflow['outputTokens']?];

/** Each way to say "too long", with the input, the context and the output limit that it states. */
export const TOO_LONG: Record<string, [VendorError, Figures]> = {
  Anthropic: [CLAUDE_TOO_LONG, [3_333_404, 200_000]],
  'Anthropic, with the output': [
    anthropic(
      400,
      INVALID,
      'input length and `max_tokens` exceed context limit: 188059 + 20000 > 200000, decrease input length or `max_tokens` and try again',
    ),
    [188_059, 200_000, 20_000],
  ],
  'OpenAI Chat': [
    openAi(
      400,
      'context_length_exceeded',
      "This model's maximum context length is 128000 tokens. However, your messages resulted in 130531 tokens. Please reduce the length of the messages.",
    ),
    [130_531, 128_000],
  ],
  'OpenAI Chat, newer': [
    openAi(
      400,
      'context_length_exceeded',
      'Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 297006 tokens.',
    ),
    [297_006, 272_000],
  ],
  'OpenAI Responses': [OPENAI_TOO_LONG, [undefined, undefined]],
  Vertex: [
    google(
      400,
      'INVALID_ARGUMENT',
      'The input token count (1250074) exceeds the maximum number of tokens allowed (1048576).',
    ),
    [1_250_074, 1_048_576],
  ],
  Gemini: [
    google(400, 'INVALID_ARGUMENT', 'The input token count exceeds the maximum number of tokens allowed (1048576).'),
    [undefined, 1_048_576],
  ],
  'Claude on Bedrock': [bedrock(400, 'Validation', 'Input is too long for requested model.'), [undefined, undefined]],
  'Nova on Bedrock': [
    bedrock(
      400,
      'Validation',
      'The model returned the following errors: Input Tokens Exceeded: Number of input tokens exceeds maximum length. Please update the input to try again.',
    ),
    [undefined, undefined],
  ],
  DeepSeek: [
    invalid(
      "This model's maximum context length is 1048565 tokens. However, you requested 1250025 tokens (1250025 in the messages, 0 in the completion). Please reduce the length of the messages or completion.",
    ),
    [1_250_025, 1_048_565, 0],
  ],
  Groq: [invalid('Please reduce the length of the messages or completion.'), [undefined, undefined]],
  Mistral: [
    other(400, {
      object: 'error',
      type: INVALID,
      message:
        'Prompt contains 140000 tokens and 0 draft tokens, too large for model with 131072 maximum context length',
    }),
    [140_000, 131_072],
  ],
  xAI: [
    other(400, {
      code: 'Client specified an invalid argument',
      error: "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
    }),
    [537_812, 131_072],
  ],
  OpenRouter: [
    other(400, {
      error: {
        code: 400,
        message:
          "This endpoint's maximum context length is 200000 tokens. However, you requested about 232000 tokens (190000 of text input, 10000 of tool input, 32000 in the output).",
      },
    }),
    [200_000, 200_000, 32_000],
  ],
  'Claude behind OpenRouter': [openRouter(400, CLAUDE_TOO_LONG.body), [3_333_404, 200_000]],
  Together: [
    invalid("The input (516368 tokens) is longer than the model's context length (262144 tokens)."),
    [516_368, 262_144],
  ],
  Fireworks: [invalid('The prompt is too long: 140000, model maximum context length: 131071'), [140_000, 131_071]],
  Qwen: [
    invalid('<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 30720]'),
    [undefined, 30_720],
  ],
  Kimi: [
    invalid('Invalid request: Your request exceeded model token limit: 262144 (requested: 291351)'),
    [291_351, 262_144],
  ],
  vLLM: [
    typed(
      400,
      'BadRequestError',
      "This model's maximum context length is 16384 tokens. However, you requested 18000 tokens (8000 in the messages, 10000 in the completion).",
    ),
    [8_000, 16_384, 10_000],
  ],
  'vLLM, newer': [
    typed(
      400,
      'BadRequestError',
      "This model's maximum context length is 128000 tokens. However, you requested 65535 output tokens and your prompt contains at least 62466 input tokens, for a total of at least 128001 tokens.",
    ),
    [128_001, 128_000],
  ],
  Ollama: [invalid('prompt too long; exceeded max context length by 1119046 tokens'), [undefined, undefined]],
  'llama.cpp': [
    typed(400, 'exceed_context_size_error', 'the request exceeds the available context size, try increasing it', {
      n_prompt_tokens: 24_071,
      n_ctx: 8_192,
    }),
    [24_071, 8_192],
  ],
  'a server that writes commas': [
    typed(500, 'server_error', 'Prompt has 5,958,968 tokens, but the configured context size is 256,000 tokens'),
    [5_958_968, 256_000],
  ],
};

export const BY_CAUSE: Record<Cause, Record<string, VendorError>> = {
  request: {
    "OpenAI's policy, as a 500": openAi(500, 'bio_policy'),
    "OpenAI's policy, as a 429": openAi(429, 'cyber_policy'),
    "OpenAI's policy, as a 403": openAi(403, 'misalignment_policy_violation'),
    'an image that OpenAI cannot fetch': openAi(500, 'failed_to_download_image'),
    "a parameter named in an account's words": openAi(
      400,
      'unknown_parameter',
      "Unknown parameter: 'credit balance is too low'.",
      { param: 'x' },
    ),
    "Azure's content filter": openAi(400, 'content_filter', 'The response was filtered.'),
    'a file that Anthropic lacks': anthropic(404, 'not_found_error', 'File not found: file_011'),
    'a deprecated field on Bedrock': bedrock(
      400,
      'Validation',
      'The parameter textGenerationConfig is deprecated. Remove it and try again.',
    ),
    "Groq's failed tool call": typed(400, INVALID, 'Tool choice is required, but model did not call a tool', {
      code: 'tool_use_failed',
    }),
    "Mistral's list that quotes the caller": other(422, {
      detail: [
        {
          type: 'string_type',
          loc: ['body', 'messages', 0],
          msg: 'Input should be a valid string',
          input: ['credit balance is too low'],
        },
      ],
    }),
    'an unknown 404': openAi(404, 'mock'),
    'too long, as a 500': typed(500, 'exceed_context_size_error', 'Too long'),
    'too long': CLAUDE_TOO_LONG,
  },
  target: {
    'a schema that Claude cannot enforce, through OpenRouter': openRouter(400, {
      error: {
        message: "output_config.format.schema: For 'object' type, 'additionalProperties: object' is not supported",
      },
    }),
    'a 404 for a retired model, in other words': typed(404, INVALID, 'kimi-k2 was retired. Use a newer model.'),
    'a 410 for a model': typed(410, INVALID, 'This model has reached its end of life.'),
    'a Bedrock account that may not use the model': bedrock(400, 'Validation', 'Operation not allowed'),
    "Mistral's order of roles": typed(400, INVALID, "Unexpected role 'user' after role 'tool'"),
    'an image, at DeepSeek': typed(400, INVALID, 'messages[0]: unknown variant `image_url`, expected `text`'),
    "OpenAI's unknown model": openAi(
      404,
      'model_not_found',
      'The model `gpt-5.2-proo` does not exist or you do not have access to it.',
    ),
    "OpenAI's refused value": openAi(
      400,
      'unsupported_value',
      "'messages[0].role' does not support 'system' with this model.",
    ),
    "OpenAI's output limit": openAi(
      400,
      'invalid_value',
      'max_tokens is too large: 32000. This model supports at most 16384 completion tokens.',
    ),
    "more than OpenAI's quota": openAi(
      429,
      'rate_limit_exceeded',
      'Request too large for gpt-4o in organization org-a1b2c3 on tokens per min (TPM): Limit 30000, Requested 40000.',
    ),
    "more than Groq's quota": openAi(
      413,
      'rate_limit_exceeded',
      'Request too large for model `m` in organization `org_01k` on tokens per minute (TPM): Limit 6000',
    ),
    "Azure's unknown deployment": openAi(404, 'DeploymentNotFound'),
    "Anthropic's retired model": RETIRED,
    "Anthropic's output limit": anthropic(
      400,
      INVALID,
      'max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens for claude-haiku-4-5',
    ),
    "Gemini's retired model": google(
      404,
      'NOT_FOUND',
      'This model models/gemini-2.5-pro is no longer available to new users.',
    ),
    "Gemini's unknown model": google(404, 'NOT_FOUND', 'models/gemini-1.0-pro is not found for API version v1beta'),
    "Vertex's unknown model": google(
      404,
      'NOT_FOUND',
      'Publisher Model `projects/my-project/locations/us-central1/publishers/google/models/gemini-9` was not found or your project does not have access to it.',
    ),
    "Vertex's wrong region": google(
      400,
      'FAILED_PRECONDITION',
      'Publisher Model `projects/my-project/locations/us-central1/publishers/anthropic/models/claude-sonnet-4-6` is not servable in region us-central1.',
    ),
    "Bedrock's unknown model": bedrock(400, 'Validation', 'The provided model identifier is invalid.'),
    "Bedrock's retired model": bedrock(404, 'ResourceNotFound', 'This model version has reached the end of its life.'),
    "Bedrock's legacy model": bedrock(
      404,
      'ResourceNotFound',
      'This Model is marked by provider as Legacy and you have not been actively using the model.',
    ),
    "Bedrock's missing form": bedrock(
      404,
      'ResourceNotFound',
      'Model use case details have not been submitted for this account.',
    ),
    "Bedrock's closed model": bedrock(
      403,
      'AccessDenied',
      "You don't have access to the model with the specified model ID.",
    ),
    "Bedrock's withheld model": bedrock(
      403,
      'AccessDenied',
      'anthropic.claude-opus-5 is not available for this account.',
    ),
    "Bedrock's unknown beta": bedrock(400, 'Validation', 'invalid beta flag'),
    "Groq's retired model": typed(400, INVALID, 'The model `mixtral-8x7b-32768` has been decommissioned.', {
      code: 'model_decommissioned',
    }),
    "DeepSeek's unknown model": invalid('Model Not Exist'),
    "Mistral's unknown model": other(400, {
      object: 'error',
      message: 'Invalid model: mistral-tiny',
      type: 'invalid_model',
      code: '1500',
    }),
    "Mistral's refused field": other(422, {
      message: { detail: [{ type: 'extra_forbidden', loc: ['body', 'store'], msg: 'Extra inputs are not permitted' }] },
    }),
    "OpenRouter's unknown model": other(400, { error: { code: 400, message: 'acme/old is not a valid model ID' } }),
    "OpenRouter's lack of an endpoint": other(404, {
      error: { code: 404, message: 'No endpoints found that support tool use.' },
    }),
    'a retired model behind OpenRouter': openRouter(404, RETIRED.body),
    "Together's dedicated model": typed(
      400,
      INVALID,
      'Unable to access non-serverless model Qwen/Qwen3-VL-8B-Instruct.',
      { code: 'model_not_available' },
    ),
    "Fireworks' unknown model": typed(404, 'error', 'Model not found, inaccessible, and/or not deployed', {
      code: 'NOT_FOUND',
    }),
    "Kimi's unknown model": typed(404, 'resource_not_found_error', 'Not found the model kimi-k1 or Permission denied'),
    'vLLM without a tool parser': typed(
      400,
      'BadRequestError',
      '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
    ),
    "Ollama's unknown model": typed(404, 'api_error', 'model "llama9" not found, try pulling it first'),
    "Ollama's model without tools": typed(
      400,
      'api_error',
      'registry.ollama.ai/library/gemma:2b does not support tools',
    ),
    'llama.cpp without a template': typed(500, 'server_error', 'tools param requires --jinja flag'),
  },
  account: {
    "OpenAI's empty account": openAi(429, 'insufficient_quota'),
    "OpenAI's spend limit": openAi(429, 'project_spend_limit_exceeded'),
    "OpenAI's closed account": openAi(401, 'account_deactivated'),
    "OpenAI's ban on a country": openAi(403, 'unsupported_country_region_territory'),
    "Azure's blocked resource": openAi(
      403,
      'Forbidden',
      'Your resource has been temporarily blocked because we detected behavior that may violate our content policy.',
    ),
    "Anthropic's low balance": LOW_BALANCE,
    "Anthropic's spend limit": SPEND_LIMIT,
    "Anthropic's tier limit": anthropic(429, 'rate_limit_error', 'No.', { error_code: 'enforced_spend_limit_reached' }),
    "Anthropic's hold": anthropic(400, INVALID, 'No.', {
      error_code: 'organization_on_hold',
      appeal_url: 'https://example.test',
    }),
    "Gemini's spending cap": google(429, 'RESOURCE_EXHAUSTED', 'Your project has exceeded its monthly spending cap.'),
    "Gemini's suspension": google(403, 'PERMISSION_DENIED', 'Permission denied.', 'CONSUMER_SUSPENDED'),
    "Gemini's ban on a country": google(400, 'FAILED_PRECONDITION', 'User location is not supported for the API use.'),
    'Vertex without billing': google(403, 'PERMISSION_DENIED', 'This API method requires billing to be enabled.'),
    "Bedrock's bad card": bedrock(403, 'AccessDenied', 'Model access is denied due to INVALID_PAYMENT_INSTRUMENT'),
    "DeepSeek's empty account": typed(402, 'unknown_error', 'Insufficient Balance', { code: INVALID }),
    "Groq's spend limit": typed(400, INVALID, 'Blocked.', { code: 'blocked_api_access' }),
    "xAI's empty account": other(403, { error: "Your newly created team doesn't have any credits yet." }),
    "OpenRouter's empty account": other(402, {
      error: { code: 402, message: 'This request requires more credits, or fewer max_tokens.' },
    }),
    "OpenRouter's key limit": other(403, { error: { code: 403, message: 'Key limit exceeded (total limit).' } }),
    'a low balance behind OpenRouter': openRouter(400, LOW_BALANCE.body),
    "Fireworks' suspension": typed(
      412,
      'error',
      'Account acme is suspended, possibly due to reaching the monthly spending limit.',
      { code: 'PRECONDITION_FAILED' },
    ),
    "Qwen's arrears": typed(400, 'Arrearage', 'Access denied, please make sure your account is in good standing.', {
      code: 'Arrearage',
    }),
    "Kimi's empty account": typed(
      429,
      'exceeded_current_quota_error',
      'Your account is suspended due to insufficient balance',
    ),
  },
  credentials: {
    "OpenAI's": openAi(401, 'invalid_api_key'),
    "Gemini's": google(400, 'INVALID_ARGUMENT', 'API key not valid.', 'API_KEY_INVALID'),
    "Vertex's": google(403, 'PERMISSION_DENIED', "Permission 'aiplatform.endpoints.predict' denied on resource"),
    "Bedrock's": bedrock(403, 'UnrecognizedClient', 'The security token included in the request is invalid.'),
    "Mistral's": other(401, { detail: 'Invalid API Key' }),
    "xAI's": other(400, {
      code: 'Client specified an invalid argument',
      error: 'Incorrect API key provided: xa***23.',
    }),
  },
  rate_limit: {
    "OpenAI's": openAi(
      429,
      'rate_limit_exceeded',
      'Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000',
    ),
    "Gemini's": google(
      429,
      'RESOURCE_EXHAUSTED',
      'You exceeded your current quota, please check your plan and billing details.',
    ),
    "Anthropic's": anthropic(429, 'rate_limit_error', 'Reduce the prompt length or the maximum tokens requested.'),
    "Bedrock's": bedrock(429, 'Throttling', 'Too many tokens, please wait before trying again.'),
    "Bedrock's, as a 400": bedrock(
      400,
      'ServiceQuotaExceeded',
      'Your request exceeds the service quota for your account.',
    ),
    "Groq's flex tier": typed(498, 'capacity_exceeded', 'Flex tier capacity exceeded.'),
    "OpenRouter's": openRouter(429, 'acme/fast is temporarily rate-limited upstream. Please retry shortly.'),
  },
  outage: {
    'a call that Vertex cancelled': google(499, 'CANCELLED', 'The operation was cancelled.'),
    "OpenAI's": openAi(500, 'server_error', 'The model gpt-4o was not found in this shard'),
    "Anthropic's": OVERLOADED,
    "Bedrock's timeout": bedrock(408, 'ModelTimeout', 'The model timed out.'),
    "Bedrock's model error": MODEL_ERROR,
    'llama.cpp while it loads': typed(503, 'unavailable_error', 'Loading model'),
  },
};
