/**
 * Calls through `auth: ambient`, and prints what it saw as JSON. The clouds' own libraries run here, so the test
 * starts this in a network namespace.
 */
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Cloud } from '../../packages/config/schema/providers.ts';
import { assertIsolated } from '../clients/namespace.ts';
import { CHAT, chatBody, keyOf, outcomeOf, STANDARD_PRICE } from '../support/cases.ts';
import { startGateway, tollgate } from '../support/gateway.ts';
import { sendJson } from '../support/mock-provider.ts';
import { tempFolder } from '../support/processes.ts';
import { AWS_KEYS, AWS_REGION } from '../support/vendors/aws.ts';
import { TOKEN_PREFIX } from '../support/vendors/foundry.ts';
import { Vendors } from '../support/vendors/server.ts';
import { jsonWire } from '../support/vendors/vendor.ts';
import { times, until } from '../support/waiting.ts';
import { OWN_SECRETS, startTokenServices } from './token-services.ts';

assertIsolated();
const { services, origin, env } = await startTokenServices();
Object.assign(process.env, env);

const KEY = keyOf('ambient');
const CLOUDS = ['aws', 'google', 'azure'] as const;
const LIBRARIES = { aws: '@aws-sdk/credential-providers', google: 'google-auth-library', azure: '@azure/identity' };
const CLAUDES = { aws: 'eu.anthropic.claude-opus-5-5', google: 'claude-opus-5-5', azure: 'claude-opus-5-5' };
const OTHERS = { aws: 'eu.amazon.nova-2-lite-v1:0', google: 'gemini-3.5-flash', azure: 'my-deployment' };

const vendors = await Vendors.start();
const { compatible, bedrock, vertex, foundry } = vendors.providers;
const ambient = { apiKey: undefined, auth: 'ambient', breaker: { window: 1_000, minCalls: 1_000 } };
const target = (provider: string, model: string) => ({ provider, model, price: STANDARD_PRICE, maxOutputTokens: 99 });
const aliasesOf = (cloud: Cloud) => [
  [cloud, { targets: [target(cloud, CLAUDES[cloud])] }],
  [`${cloud}-other`, { targets: [target(cloud, OTHERS[cloud])] }],
  [`${cloud}+backup`, { targets: [target(cloud, CLAUDES[cloud]), target('compatible', 'qwen3')] }],
];
const config = {
  providers: {
    compatible,
    aws: { api: 'bedrock', baseUrl: bedrock.baseUrl, awsRegion: AWS_REGION, ...ambient },
    google: { ...vertex, ...ambient },
    azure: { ...foundry, ...ambient },
  },
  models: {
    ...Object.fromEntries(CLOUDS.flatMap(aliasesOf)),
    plain: { targets: [target('compatible', 'qwen3')] },
    titan: { targets: [target('aws', 'amazon.titan-embed-text-v2:0')] },
  },
  tenants: { acme: { keys: { app: { secret: KEY } }, limits: [{ window: 'total', usd: 100 }] } },
};
const gateway = await startGateway({ config });

const loaded = (): string[] => {
  const files = Object.keys(createRequire(import.meta.url).cache);
  return CLOUDS.filter((cloud) => files.some((file) => file.includes(`/${LIBRARIES[cloud]}/`)));
};

/** Every reply's headers and body. */
const shown: string[] = [];
async function call(model: string, path = CHAT, body = chatBody(model, { max_tokens: 64 })) {
  const reply = await gateway.post(path, KEY, body);
  shown.push([...reply.headers].join(), reply.text);
  return reply;
}

async function rowsOf(requestId: string, count: number) {
  const rows = await until('the ledger', async () => {
    const found = await gateway.calls({ requestId });
    return found.length === count ? found : undefined;
  });
  return rows.map(({ provider, errorCode, costMicros }) => [provider, errorCode, costMicros]).sort();
}

async function whileRefused(cloud: Cloud) {
  const failedOver = await call(`${cloud}+backup`);
  return {
    loaded: loaded(),
    failedOver: outcomeOf(failedOver),
    rows: await rowsOf(failedOver.headers.get('x-tollgate-request-id'), 2),
    alone: (await call(cloud)).status,
    count: (await call(cloud, '/v1/messages/count_tokens', chatBody(cloud))).headers.get('x-tollgate-adjusted'),
  };
}

/** A caller leaves while the fetch hangs. Later callers fail over without starting another. */
async function whileHanging(cloud: Cloud) {
  const service = services[cloud];
  service.mode = 'hang';
  await until('a fetch that hangs', async () => {
    const leaving = new AbortController();
    let isOver = false;
    const over = () => {
      isOver = true;
    };
    gateway.send(CHAT, { key: KEY, body: chatBody(cloud), signal: leaving.signal }).then(over, over);
    await until('the call or the fetch', () => isOver || service.hanging.length > 0);
    leaving.abort();
    return service.hanging.length > 0;
  });
  const outcomes = await times(3, async () => outcomeOf(await call(`${cloud}+backup`)));
  const left = await until('the call that was left', async () =>
    (await gateway.calls({ provider: cloud, status: 'aborted' })).at(0),
  );
  service.mode = 'refuse';
  for (const response of service.hanging) sendJson(response, 400, {});
  return { outcomes, leavingCostMicros: left.costMicros, mostOpen: service.mostOpen };
}

async function whileIssuing(cloud: Cloud) {
  const service = Object.assign(services[cloud], { mode: 'issue', lifeSeconds: 4 });
  await until('a token', async () => (await call(cloud)).status === 200);
  const [scope] = service.scopes;
  service.lifeSeconds = 3_600;
  const before = service.scopes.length;
  const whileRenewing = new Set<number>();
  await until('a renewal', async () => whileRenewing.add((await call(cloud)).status) && service.scopes.length > before);
  await call(cloud);
  const renewed = service.scopes.length;
  const paths = [CHAT, '/v1/messages'];
  const outcomes = await times(8, async (index) =>
    outcomeOf(await call(index < 4 ? cloud : `${cloud}-other`, paths[index % 2])),
  );
  const count = (await call(cloud, '/v1/messages/count_tokens', chatBody(cloud))).body;
  return {
    scope,
    whileRenewing: [...whileRenewing],
    outcomes: [...new Set(outcomes)],
    count,
    refetches: service.scopes.length - renewed,
  };
}

/** The provider refuses with words that quote the credential. */
async function whenQuoted(cloud: Cloud, status: number): Promise<string> {
  vendors.always = ({ headers }) => {
    const quoted = headers['x-amz-security-token'] ?? headers.authorization.replace('Bearer ', '');
    return { wire: jsonWire({ error: { message: `Not with ${quoted} here` } }, status) };
  };
  const reply = await call(cloud);
  vendors.always = undefined;
  return status === 400 ? reply.body.error.message : outcomeOf(reply);
}

async function afterRejection(cloud: Cloud) {
  const before = services[cloud].scopes.length;
  const outcome = await whenQuoted(cloud, 401);
  await until('another credential', async () => (await call(cloud)) && services[cloud].scopes.length > before);
  return outcome;
}

/** Google's identity here is a federated one from a file, with a project of its own for quotas. */
async function doctor(): Promise<string> {
  const cwd = tempFolder();
  const file = (name: string, text: string) => {
    writeFileSync(join(cwd, name), text);
    return join(cwd, name);
  };
  const identity = {
    type: 'external_account',
    audience: '//iam.example/pool',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: `${origin}/sts/token`,
    credential_source: { file: file('subject', OWN_SECRETS.google) },
    quota_project_id: 'quota-project',
  };
  const { compatible: _, ...providers } = config.providers;
  const models = Object.fromEntries(CLOUDS.map((cloud) => aliasesOf(cloud)[0]));
  file('tollgate.yaml', JSON.stringify({ ...config, providers, models }));
  const own = { HOME: cwd, GOOGLE_APPLICATION_CREDENTIALS: file('identity.json', JSON.stringify(identity)) };
  return (await tollgate(['doctor'], { cwd, env: { ...env, ...own } })).stdout;
}

async function forEachCloud<Seen>(step: (cloud: Cloud) => Promise<Seen>, width = 1): Promise<Record<string, Seen>> {
  return Object.fromEntries(await times(3, async (index) => [CLOUDS[index], await step(CLOUDS[index])], width));
}

await call('plain');
const seen = {
  loadedEarly: loaded(),
  refused: await forEachCloud(whileRefused),
  doctorRefused: await doctor(),
  hanging: await forEachCloud(whileHanging, 3),
  held: (await gateway.limits(KEY))[0],
  issuing: await forEachCloud(whileIssuing, 3),
  embedded: (await call('titan', '/v1/embeddings', { model: 'titan', input: ['a', 'bb'] })).body.usage,
  quoted: await forEachCloud((cloud) => whenQuoted(cloud, 400)),
  rejected: await afterRejection('google'),
  doctorIssued: await doctor(),
  quotaProjects: vendors.requests.flatMap(({ headers }) => headers['x-goog-user-project'] ?? []),
  vendorRejections: vendors.rejections,
  secrets: [TOKEN_PREFIX, ...Object.values(AWS_KEYS), ...Object.values(OWN_SECRETS)],
  shown: shown.join('\n'),
  log: gateway.output,
};
await gateway.close();
process.stdout.write(JSON.stringify(seen), () => process.exit());
