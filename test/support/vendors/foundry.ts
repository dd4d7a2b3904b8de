import { anthropic } from './anthropic.ts';
import { flagsIn } from './cloud-claude.ts';
import { azure } from './openai.ts';
import { demand, VENDOR_KEY, type Vendor } from './vendor.ts';

const KEY_HEADERS = { anthropic: 'x-api-key', openai: 'api-key' };

/** What the token mocks issue begins so. */
export const TOKEN_PREFIX = 'mock-token-';

export const hasMockToken = (authorization = '') => authorization.startsWith(`Bearer ${TOKEN_PREFIX}`);

/** A Foundry resource, which has Anthropic's routes beside Azure OpenAI's. A bearer must be a token from Entra. */
export const foundry: Vendor = {
  authenticate({ headers, path }) {
    const key = headers[KEY_HEADERS[path.split('/')[1]]];
    const isValid = headers.authorization ? hasMockToken(headers.authorization) && !key : key === VENDOR_KEY;
    demand(isValid, 'Access denied due to invalid subscription key or wrong API endpoint.', 401);
  },
  route(request) {
    if (!request.path.startsWith('/anthropic/')) return azure.route(request);
    demand(request.headers['anthropic-version'], 'anthropic-version: header is required');
    const unknown = flagsIn(request).find((flag) => flag.startsWith('advisor-tool-'));
    demand(!unknown, `Unexpected value(s) \`${unknown}\` for the \`anthropic-beta\` header.`);
    return anthropic.route({ ...request, path: request.path.slice('/anthropic'.length) });
  },
  error: (rejection) => (rejection.status === 401 ? azure : anthropic).error(rejection),
};
