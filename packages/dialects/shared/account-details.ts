/** Takes what is the operator's out of a provider's words: credentials, and the details of the account. */
import { credentialsOf, type ProviderConfig } from '../../config/schema/providers.ts';

const REDACTED = '[redacted]';

/** A shorter value is a placeholder, and removing it would only garble the text. */
const MIN_SECRET_LENGTH = 4;

/** Vendors' key formats, and the masked echo of a key (`sk-ab***yz`, `ab...yz`, `ending in wxyz`). */
const KEY_LIKE =
  /\b(?:sk-|AIza|AKIA|ASIA|ABSK|gsk_|xai-)[\w*.-]{8,}|[\w-]{0,32}\*{3,}[\w-]*|\bBearer [\w.~+/=-]{16,}|(?<=key\W{1,3})[\w-]{0,32}(?:\.{3}|…)[\w-]+|(?<=key (?:ending|starting) (?:in|with) \W?)[\w-]+/g;

/** A word that could be a piece of a key, and not of prose. */
const KEY_PIECE = /\b(?=[\w-]{0,64}\d)[\w-]{6,}/g;

const OWNERS = 'organi[sz]ation|project|account|workspace|subscription|team|consumer|resource|deployment|principal';

const ACCOUNT_DETAILS = new RegExp(
  [
    /\barn:aws[\w-]*:[^\s"'`,)]+/,
    /\b(?:projects|organizations|billingAccounts|accounts|subscriptions|resourceGroups)\/[^\s"'`,)]+/,
    /\b(?:org|proj|wrkspc|acct|apikey)[-_][\w-]{3,}|\buser[-_][a-z\d]{20,}/,
    // These are Anthropic's organisations, Azure's subscriptions and principals, and the accounts of AWS and Google.
    /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b\d{12,13}\b/,
    /\b[\w.+-]{1,64}@[\w-]{1,64}\.[\w.-]+/,
    /\b[\w.-]{1,128}\.(?:azure\.com|amazonaws\.com|internal|local)\b|\b\d{1,3}(?:\.\d{1,3}){3}\b/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gi',
);

/** A name after a word such as "project": in quotes or brackets, or with a digit or a hyphen that prose would lack. */
const NAMED_OWNER = new RegExp(
  `\\b((?:${OWNERS})(?:[ _](?:id|name|number|group))?(?::? |[:=]))` +
    `(?:(["'\`(<])[^"'\`)>\\n]{1,128}(?=["'\`)>])|(?=[\\w.-]{0,64}[\\d_-])\\w[\\w.-]*\\w)`,
  'gi',
);

const ACCOUNT_HEADER = /org|project|account|workspace|subscription|team|billing/;
const ABOUT_QUOTA =
  /quota|rate.?limit|\bper.(?:sec|min|hour|day|month)|\b[io]?[rt]p[md]\b|credit|balance\b|\bspend|billing|afford|\btier\b|\$\d|\blimit:? \d+, (?:used|requested)/i;
const FIGURE = /(?<![\w.-])\d[\d,.]*(?<![,.])/g;

function without(text: string, values: string[]): string {
  return values
    .filter((value) => value.length >= MIN_SECRET_LENGTH)
    .reduce((rest, value) => rest.replaceAll(value, REDACTED), text);
}

/** The start of a text, without the provider's credentials or whatever looks like a key. That much may be logged. */
export function withoutCredentials(text: string, provider: ProviderConfig, maxLength: number): string {
  const secrets = credentialsOf(provider);
  return without(text, secrets)
    .slice(0, maxLength)
    .replace(KEY_LIKE, REDACTED)
    .replace(KEY_PIECE, (word) => (secrets.some((secret) => secret.includes(word)) ? REDACTED : word));
}

function configuredDetails({ api, baseUrl, project = '', headers = {} }: ProviderConfig): string[] {
  const host = baseUrl === undefined ? '' : new URL(baseUrl).hostname;
  const resource = api === 'azure' ? host.split('.', 1) : [];
  const named = Object.entries(headers).filter(([name]) => ACCOUNT_HEADER.test(name));
  return [host, project, ...resource, ...named.map(([, value]) => value)];
}

/** The start of a provider's words, as a tenant may read them. */
export function scrubForTenant(text: string, provider: ProviderConfig, maxLength: number): string {
  const nameless = without(withoutCredentials(text, provider, maxLength), configuredDetails(provider))
    .replace(ACCOUNT_DETAILS, REDACTED)
    .replace(NAMED_OWNER, `$1$2${REDACTED}`);
  return ABOUT_QUOTA.test(nameless) ? nameless.replace(FIGURE, REDACTED) : nameless;
}

/** A target's model as a tenant sees it. An ARN loses its region and account. */
export function shownModel(model: string): string {
  return model.startsWith('arn:') ? model.split(':').slice(5).join(':') : model;
}
