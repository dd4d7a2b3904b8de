/** The ways in which this build differs from the release on purpose. Each is taken out of both sides before they are compared. */

/** Advice on a refusal, and the list of known names in an error, may grow. */
const GROWING_TEXT = [
  / (?:A lower output limit|A shorter prompt) [a-z ]*needs less\./g,
  / An operator can [^.]+\./g,
  /(?<=providerModel, )client, /g,
  /(?<=must be worst-case), rolling/g,
];

/** A vendor's words about a rate limit describe the operator's account. */
const RATE_LIMIT_WORDS = /(?<=is rate limited: \S+=429) \(.*\)/g;

export function withoutAdvice(text: string): string {
  return [...GROWING_TEXT, RATE_LIMIT_WORDS].reduce((rest, pattern) => rest.replace(pattern, ''), text);
}

/** Default timeouts now leave a model time to reason. */
const RAISED_DEFAULT =
  /timeouts > (?:(?:firstToken: was 120000|betweenTokens: was 60000), is 300000|properties > \w+ > default: was "(?:120|60)s", is absent)$/;

export function isRaisedDefault(difference: string): boolean {
  return RAISED_DEFAULT.test(difference);
}

/** A provider may name a `preset` in place of its `api`. */
export const API_IS_OPTIONAL = 'properties > providers > additionalProperties > required: was ["api"], is []';

/** What a call without usage costs, and so what its limits have left. */
export const ESTIMATED_HEADERS = ['x-tollgate-cost-micros', 'x-ratelimit-remaining-tokens'];
