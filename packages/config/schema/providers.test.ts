import { Ajv } from 'ajv';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { awsRegionOf, baseUrlOf, credentialsOf, providerSchema } from './providers.ts';

const keys = { accessKeyId: 'id', secretAccessKey: 'secret' };
const local = 'http://127.0.0.1:9000';

it.each([
  [{ api: 'azure' }, 'baseUrl', 'is required with api: azure'],
  [{ api: 'openai-compatible' }, 'baseUrl', 'is required'],
  [{ api: 'azure', baseUrl: `${local}?api-version=1` }, 'baseUrl', 'use apiVersion'],
  [{ api: 'openai', baseUrl: 'http://me:secret@127.0.0.1' }, 'baseUrl', 'password'],
  [{ api: 'openai', baseUrl: 'nonsense' }, 'baseUrl', 'http or https URL'],
  [{ api: 'openai', apiVersion: '2024-10-21' }, 'apiVersion', 'only to api: azure'],
  [{ api: 'openai', headers: { Host: 'elsewhere' } }, 'headers.Host', 'sets itself'],
  [{ api: 'openai', headers: { a: 'b\r\nc: d' } }, 'headers.a', 'one line'],
  [{ api: 'bedrock', awsRegion: 'us-east-1' }, 'apiKey', 'is required'],
  [{ api: 'bedrock', awsRegion: 'us-east-1', accessKeyId: 'id' }, 'secretAccessKey', 'is required'],
  [{ api: 'bedrock', awsRegion: 'us-east-1', apiKey: 'key', ...keys }, 'apiKey', 'cannot be combined'],
  [{ api: 'bedrock', baseUrl: local, region: 'eu', ...keys }, 'awsRegion', 'is required'],
  [{ api: 'bedrock', awsRegion: 'us-east-1', auth: 'ambient', ...keys }, 'accessKeyId', 'cannot be combined'],
  [{ api: 'bedrock', baseUrl: local, auth: 'ambient' }, 'awsRegion', 'is required'],
  [{ api: 'azure', baseUrl: local, auth: 'ambient', headers: { Authorization: 'x' } }, 'headers', 'cannot be combined'],
  [{ api: 'anthropic', auth: 'ambient' }, 'auth', 'applies only'],
  [{ api: 'anthropic', baseUrl: 'https://r.services.ai.azure.com.example', auth: 'ambient' }, 'auth', 'applies only'],
  [{ api: 'vertex', auth: 'ambient' }, 'project', 'is required'],
  [{ api: 'vertex', project: 'p' }, 'auth', 'must be ambient'],
  [{ api: 'vertex', project: 'p/../q', auth: 'ambient' }, 'project', "project's id"],
  [{ api: 'vertex', project: 'p', location: 'example.com/', auth: 'ambient' }, 'location', 'must be a location'],
  [{ api: 'gemini', project: 'p' }, 'project', 'only to api: vertex'],
])('refuses %j at %s', (settings, path, cause) => {
  const issues = providerSchema.safeParse(settings).error?.issues.map((issue) => [issue.path.join('.'), issue.message]);
  expect(issues).toEqual([[path, expect.stringContaining(cause)]]);
});

it.each([
  [{ awsRegion: 'us-gov-west-1', region: 'eu-west-1' }, 'us-gov-west-1'],
  [{ baseUrl: 'https://bedrock-runtime.ap-south-1.amazonaws.com', region: 'eu-west-1' }, 'ap-south-1'],
  [{ baseUrl: local, region: 'eu-west-1' }, 'eu-west-1'],
])('signs %j for %s', (settings, region) => {
  expect(awsRegionOf(providerSchema.parse({ api: 'bedrock', ...keys, ...settings }))).toBe(region);
});

it.each([
  [{ api: 'anthropic' }, 'https://api.anthropic.com'],
  [{ api: 'bedrock', apiKey: 'key', region: 'eu-west-1' }, 'https://bedrock-runtime.eu-west-1.amazonaws.com'],
  [{ api: 'bedrock', apiKey: 'key', baseUrl: `${local}/` }, local],
  [{ preset: 'groq' }, 'https://api.groq.com/openai/v1'],
  [{ api: 'vertex', project: 1234, auth: 'ambient' }, 'https://aiplatform.googleapis.com'],
  [{ api: 'vertex', project: 'p', location: 'eu', auth: 'ambient' }, 'https://aiplatform.eu.rep.googleapis.com'],
  [
    { api: 'vertex', project: 'p', location: 'us-east5', auth: 'ambient' },
    'https://us-east5-aiplatform.googleapis.com',
  ],
])('addresses %j at %s', (settings, url) => {
  expect(baseUrlOf(providerSchema.parse(settings))).toBe(url);
});

it('counts a header that holds a credential as one', () => {
  const headers = { Authorization: 'Bearer token', 'X-Team': 'blue' };
  expect(credentialsOf(providerSchema.parse({ api: 'openai', apiKey: 'key', headers }))).toEqual(['key', 'token']);
});

it('lets an editor take a preset in place of an api', () => {
  const schema = z.toJSONSchema(providerSchema, { io: 'input', target: 'draft-7', unrepresentable: 'any' });
  const validate = new Ajv({ strict: false, validateFormats: false, validateSchema: false }).compile(schema);
  const written = [{ preset: 'groq' }, { api: 'vertex' }, { apiKey: 'key' }];
  expect(written.map((provider) => validate(provider))).toEqual([true, true, false]);
});
