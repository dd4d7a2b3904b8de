import type { Dispatcher } from 'undici';
import { messageOf } from '../../../packages/base/errors.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import type { Config } from '../../../packages/config/schema/config.ts';
import { baseUrlOf, type ProviderApi, type ProviderConfig } from '../../../packages/config/schema/providers.ts';
import { NoTokenError, type ProviderFailure, type WireTarget } from '../../../packages/dialects/wire.ts';
import { profileOf } from '../../../packages/profiles/index.ts';
import { servesClaude } from '../../../packages/providers/azure/serves-claude.ts';
import { type Finding, fail, ok, warn } from './findings.ts';
import { type Probed, probe } from './probes.ts';

/** This bounds the requests to a provider that must be asked about each model separately. */
const MAX_MODELS_ASKED = 32;

/** A provider that no alias uses is asked about this model. */
const NO_MODEL = 'tollgate-doctor';

/** This refusal means that the key is valid, but may only make calls. */
const LACKS_PERMISSION = /missing scopes|not authorized to perform/i;

interface ProviderUnderCheck {
  provider: ProviderConfig;
  address: string;
  models: string[];
  targetOf(model: string): WireTarget;
  ask(model?: string, changes?: Partial<ProviderConfig>): Promise<Probed>;
}

function reachedFinding({ provider, address }: ProviderUnderCheck, more: string): Finding {
  const withKey = (provider.apiKey ?? provider.accessKeyId) ? 'accepts the key' : 'answers';
  return ok(`${address} ${provider.auth ? 'accepts the ambient credentials' : withKey}${more && `; ${more}`}`);
}

/** What to look at when a provider refuses the gateway. */
function credentialSettings({ api, auth, accessKeyId }: ProviderConfig): string {
  const credential = auth ? "this process's cloud identity" : 'apiKey';
  if (api === 'vertex') return `${credential}, project and location`;
  return accessKeyId ? 'accessKeyId, secretAccessKey, sessionToken and awsRegion' : credential;
}

function describeModels(models: string[]): string {
  return models.length === 0 ? '' : `it has ${models.join(', ')}`;
}

function notAnApi({ address }: ProviderUnderCheck): Finding {
  return fail(`${address} does not answer as this kind of provider does. Check api and baseUrl`);
}

function explainFailure(
  { provider, address }: ProviderUnderCheck,
  { status, message, badCredentials }: ProviderFailure,
): Finding {
  const answered = `${address} answered ${status} (${cleanLabel(message)})`;
  const fields = credentialSettings(provider);
  if (LACKS_PERMISSION.test(message))
    return warn(`${answered}. The key is known, but only a call can prove its rights`);
  if (badCredentials) return fail(`${answered}. Check ${fields}`);
  if (status === 429) return warn(`${answered}. Check the account's quota and credit`);
  if (status < 400)
    return fail(`${address} redirects, and the gateway follows no redirect. Put the new address in baseUrl`);
  if (status >= 500) return fail(`${answered}. The provider is in trouble; try again later`);
  if (status === 404 && provider.api === 'openai-compatible' && /\/v\d\w*(?:\/|$)/.test(address))
    return warn(`${address} lists no models, so only a call can prove the address and the key`);
  const hint = provider.api.startsWith('openai') ? ', which usually ends in /v1' : '';
  return fail(`${answered}. Check ${status === 404 ? `baseUrl${hint}` : `baseUrl and the rights of ${fields}`}`);
}

/** Checks a provider that, like OpenAI, lists every model in one request. */
async function checkList(subject: ProviderUnderCheck): Promise<Finding[]> {
  const { provider, address } = subject;
  const answer = await subject.ask();
  if ('failure' in answer) return [explainFailure(subject, answer.failure)];
  const rows = answer.json?.get('data').asArray() ?? answer.json?.asArray();
  if (rows === undefined) return [notAnApi(subject)];
  if (provider.api === 'azure')
    return [reachedFinding(subject, 'deployments are not checked, as Azure lists none to a key')];
  const listed = new Set(
    rows.map((row) =>
      row
        .get('id')
        .asString()
        ?.replace(/:latest$/, ''),
    ),
  );
  const isListed = (model: string): boolean => listed.has(model.replace(/:latest$/, ''));
  // Other servers take names that they do not list, and some list to anyone.
  const isStrict = provider.api === 'openai';
  const isOpen = !isStrict && provider.apiKey && 'json' in (await subject.ask(undefined, { apiKey: undefined }));
  return [
    isOpen
      ? warn(`${address} lists its models without a key too, so only a call can prove the key`)
      : reachedFinding(subject, describeModels(subject.models.filter(isListed))),
    ...subject.models
      .filter((model) => !isListed(model))
      .map((model) =>
        (isStrict ? fail : warn)(`It does not list ${model}. Check the name, and the key's access to it`),
      ),
  ];
}

/** Asks whether the provider has the model. A finding in place of an answer means that the whole provider fails. */
async function askAbout(
  subject: ProviderUnderCheck,
  model: string,
): Promise<'known' | 'unknown' | 'inconclusive' | Finding> {
  const answer = await subject.ask(model);
  if ('json' in answer) return answer.json === undefined ? notAnApi(subject) : 'known';
  const { status, message, badCredentials } = answer.failure;
  if (!badCredentials && status === 400 && subject.provider.api === 'bedrock')
    return /identifier is invalid/i.test(message) ? 'unknown' : 'inconclusive';
  // Vertex need not count for a model that only embeds.
  const mayLackCount = subject.provider.api === 'vertex' && subject.targetOf(model).profile.embeddingFormat;
  if (mayLackCount && !badCredentials && (status === 400 || status === 404)) return 'inconclusive';
  const isAboutModel =
    (status === 404 || status === 403) && !badCredentials && /\b(?:model|deployment)s?\b/i.test(message);
  return isAboutModel ? 'unknown' : explainFailure(subject, answer.failure);
}

async function checkEachModel(subject: ProviderUnderCheck): Promise<Finding[]> {
  const models = subject.models.slice(0, MAX_MODELS_ASKED);
  // A bad key is tried only once.
  const first = await askAbout(subject, models[0] ?? NO_MODEL);
  if (typeof first !== 'string') return [first];
  const answers = [first, ...(await Promise.all(models.slice(1).map((model) => askAbout(subject, model))))];
  const those = (answer: string | undefined): string[] =>
    subject.models.filter((_, index) => answers[index] === answer);
  const unchecked = [...those('inconclusive'), ...those(undefined)];
  return [
    reachedFinding(subject, describeModels(those('known'))),
    ...those('unknown').map((model) => fail(`It does not offer ${model}. Check the name, and the key's access to it`)),
    ...(unchecked.length > 0 ? [warn(`Only a call can prove that it has ${unchecked.join(', ')}`)] : []),
    ...answers.filter((answer) => typeof answer !== 'string').slice(0, 1),
  ];
}

/** A resource lists no deployments, but Claude's answer a count. */
async function checkAzure(subject: ProviderUnderCheck): Promise<Finding[]> {
  const claude = subject.models.filter((model) => servesClaude(subject.targetOf(model)));
  if (claude.length === 0) return checkList(subject);
  const findings = await checkEachModel({ ...subject, models: claude });
  const isDone = claude.length === subject.models.length || findings[0]?.level === 'FAIL';
  return isDone ? findings : [...findings, ...(await checkList(subject))];
}

const CHECKS: Partial<Record<ProviderApi, typeof checkList>> = {
  anthropic: checkEachModel,
  azure: checkAzure,
  bedrock: checkEachModel,
  gemini: checkEachModel,
  vertex: checkEachModel,
};

function unreachable(address: string, error: unknown): Finding {
  if (error instanceof NoTokenError)
    return fail(`${error.message}. Run this with the gateway's environment and identity, and see docs/clouds.md`);
  const cause = cleanLabel(messageOf(error).trim());
  const advice = /certificate/i.test(cause)
    ? "Name your authority's certificate in NODE_EXTRA_CA_CERTS"
    : 'Check baseUrl and the network; behind a proxy, set TOLLGATE_USE_PROXY=true and HTTPS_PROXY';
  return fail(`Cannot reach ${address}: ${cause}. ${advice}`);
}

export async function checkProvider(config: Config, providerName: string, dispatcher: Dispatcher): Promise<Finding[]> {
  const provider = config.providers[providerName] as ProviderConfig;
  if (provider.api === 'demo') return [ok('Built in')];
  const targets = Object.values(config.models)
    .flatMap((alias) => alias.targets)
    .filter((target) => target.provider === providerName);
  const models = [...new Set(targets.map(({ model }) => model))];
  const targetOf = (model: string): WireTarget => {
    const target = targets.find((each) => each.model === model) ?? { provider: providerName, model };
    return { providerName, provider, target, profile: profileOf(provider, target) };
  };
  const ask: ProviderUnderCheck['ask'] = (model = NO_MODEL, changes = {}) =>
    probe({ ...targetOf(model), provider: { ...provider, ...changes } }, dispatcher);
  const subject = { provider, address: baseUrlOf(provider), models, targetOf, ask };
  return (CHECKS[provider.api] ?? checkList)(subject).catch((error) => [unreachable(subject.address, error)]);
}
