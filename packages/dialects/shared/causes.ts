/** Tells why a provider failed. A status alone does not: vendors send 400 for an empty account, and 500 for a bad prompt. */
import type { ProviderFailure } from '../wire.ts';
import { isOverflow } from './overflow.ts';
import { anyOf } from './patterns.ts';

/** `target` means that this model cannot take the request, though another may. */
export type Cause = 'request' | 'target' | 'account' | 'credentials' | 'rate_limit' | 'outage';

const POLICY_NAME = /_policy$|policy_?violation|^content_filter|^moderation_blocked$|^invalid_prompt$/i;

const REQUEST_NAME = anyOf(
  POLICY_NAME,
  /^string_above_max_length$|^data_?inspection_?failed$/,
  /^(?:invalid|empty|unsupported|failed_to_download)_(?:base64_)?image|^image_(?:too_|parse_|file_)/,
);

const ACCOUNT_NAME = anyOf(
  /^insufficient_(?:quota|balance|credits?)$|^credit_(?:balance_|limit$)|^billing_|_billing_(?:unavailable|required)$/,
  /(?:spend|usage)_limit_(?:reached|exceeded)$|^exceeded_current_quota_error$|^blocked_api_access$|^Arrearage$/,
  /^(?:account_deactivated|access_terminated|organization_(?:on_hold|restricted)|consumer_suspended)$|^cmek_/,
  /^unsupported_country_region_territory$|^claude_code_key_creator_not_member$|^AllocationQuota\.FreeTierOnly$/,
);

/** These are the vendors' words where they give no code. A ban on the gateway's country is the operator's matter too. */
const ACCOUNT_MESSAGE = anyOf(
  /credit balance is too low|reached your (?:specified )?(?:workspace )?API usage limits|organization has been disabled/,
  /exceeded its (?:monthly )?spending cap|prepayment credits are depleted|requires billing to be enabled/,
  /doesn't have any credits|used all available credits|INVALID_PAYMENT_INSTRUMENT|^Key limit exceeded/,
  /^Account \S+ is suspended|^Your (?:account|resource) (?:is not active|has been (?:flagged|temporarily blocked))/,
  /^User location is not supported|is not available in your country|not allowed from unsupported countries/,
);

/** xAI answers a wrong key with 400, and Azure a missing role with 403. */
const CREDENTIALS_MESSAGE =
  /^Incorrect API key provided|^(?:The principal .{0,100} lacks the required|Principal does not have access)/;

const TARGET_NAME = anyOf(
  /^model_(?:not_found|not_available|decommissioned|deprecated|retired)$|^Deployment(?:NotFound|Error)$|^ModelDeprecated$/,
  /^unsupported_(?:parameter|value|model)$|^OperationNotSupported$|^data_residency_mismatch$/,
  /^(?:invalid|unknown)_model$|^extra_forbidden$|^streaming_required$|^AccessDenied\.Unpurchased$/,
);

const MODEL_GONE = anyOf(
  /^model: \S+$|^No endpoints found|is not a valid model ID|model identifier is invalid|on-demand throughput isn.t supported/,
  /^(?:the |this |publisher )?models?\b.{0,200}(?:not found|not exist|no longer available|end of its life|been (?:deprecated|retired)|not servable in)/,
  /(?:not|n't) have access to (?:the )?model|^model access is denied|^Not found the model|is not available for this account/,
  /use case details have not been submitted|marked by provider as Legacy|Could not resolve the foundation model/,
  /Marketplace subscription for this model cannot be completed|^Operation not allowed$/,
);

const REFUSED_PARAMETER = anyOf(
  /\bmodel (?:does not|doesn.t) support|(?:not supported|deprecated) (?:for|with|by|on) this model/,
  /does not support (?:tools|thinking)$|tool choice requires --|is not a multimodal model/,
  /maximum allowed number of output tokens|^max_tokens is too large|^Invalid max_tokens value/,
  /^Unexpected role '\w+' after role|unknown variant `(?:developer|image_url|file)`/,
  /^output_(?:config\.)?format\.schema: .{0,300}not supported/,
  /invalid beta flag|^Unexpected value\(s\) .{0,300} for the `anthropic-beta` header/,
);

/** llama.cpp answers these with 500, though it is healthy. */
const LACKING_SERVER = /^(?:tools|tool_choice) param requires --jinja|^(?:image|audio) input is not supported/;

/** Bedrock sends the first as a 400, and Groq the second as a 498. */
const RATE_LIMIT_NAME = /^(?:ServiceQuotaExceededException|capacity_exceeded)$/;

/** What OpenRouter and Bedrock put before the words of the model's own vendor. */
const RESELLER_PREFIX = /^(?:Provider returned error|The model returned the following errors): /;

/** OpenAI sends this as a 429 and Groq as a 413. No wait would help. */
const PAST_QUOTA = /^Request too large for .{0,300}\b(?:per min|per day|TPM|Limit)/;

/** Bedrock's status for a model that failed on a request that it had accepted. */
const MODEL_ERROR = 424;

/** Vertex's status for a call that it gave up itself. */
const CANCELLED = 499;

/** A 404 may also be about a file or a stored answer, so it must speak of a model. */
const ABOUT_MODEL = /\b(?:models?|retired|deprecated|decommissioned)\b/i;

/** Anthropic's status. */
const OVERLOADED = 529;

export function isPastQuota({ message, original = message }: ProviderFailure): boolean {
  return PAST_QUOTA.test(original);
}

function causeByStatus(status: number): Cause {
  if (status === 429) return 'rate_limit';
  return status < 400 || status >= 500 || [408, MODEL_ERROR, CANCELLED].includes(status) ? 'outage' : 'request';
}

function isModelGone({ status, param }: ProviderFailure, words: string): boolean {
  const isMissing = (status === 404 || status === 410) && (!param || param === 'model');
  return MODEL_GONE.test(words) || (isMissing && ABOUT_MODEL.test(words));
}

function isNamed({ code = '', names = [] }: ProviderFailure, pattern: RegExp): boolean {
  return [code, ...names].some((name) => pattern.test(name));
}

export function isPolicyRefusal(failure: ProviderFailure): boolean {
  return isNamed(failure, POLICY_NAME);
}

export function isOverloaded(failure: ProviderFailure): boolean {
  return failure.status === OVERLOADED || isNamed(failure, /overloaded/i);
}

/** A 4xx that is not recognised is taken to be about the request. */
export function causeOf(failure: ProviderFailure): Cause {
  const { status, param, badCredentials, knownCause } = failure;
  const words = (failure.original ?? failure.message).replace(RESELLER_PREFIX, '');
  if (knownCause !== undefined) return knownCause === 'too_long' ? 'request' : knownCause;
  if (isNamed(failure, REQUEST_NAME) || isOverflow(failure)) return 'request';
  // An error about a parameter may quote the caller's own words.
  if (status === 402 || isNamed(failure, ACCOUNT_NAME) || (!param && ACCOUNT_MESSAGE.test(words))) return 'account';
  if (badCredentials || CREDENTIALS_MESSAGE.test(words)) return 'credentials';
  if (isNamed(failure, TARGET_NAME) || isPastQuota(failure) || LACKING_SERVER.test(words)) return 'target';
  if (isNamed(failure, RATE_LIMIT_NAME)) return 'rate_limit';
  const byStatus = causeByStatus(status);
  return byStatus === 'request' && (isModelGone(failure, words) || REFUSED_PARAMETER.test(words)) ? 'target' : byStatus;
}
