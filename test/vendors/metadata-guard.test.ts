/* No test here aims at a metadata address, or loads a real library: loopback and an empty file stand in for them. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer, get } from 'node:http';
import { createRequire } from 'node:module';
import { connect } from 'node:net';
import { networkInterfaces } from 'node:os';
import { dirname, join } from 'node:path';
import { request } from 'undici';
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { listen } from '../support/mock-provider.ts';
import { startProcess, tempFolder } from '../support/processes.ts';

const require = createRequire(import.meta.url);
const GUARD = require.resolve('../support/metadata-guard.cjs');
const wasPreloaded = GUARD in require.cache;
const { isMetadataHost } = require(GUARD);

describe('The metadata guard', () => {
  let connections = 0;
  let url: string;
  const server = createServer((_, response) => response.setHeader('connection', 'close').end('reached'));
  server.on('connection', () => connections++);

  beforeAll(async () => {
    url = await listen(server);
  });
  afterEach(() => vi.unstubAllEnvs());
  afterAll(() => void server.close());

  it('is in place before any test', () => expect(wasPreloaded).toBe(true));

  it('knows the addresses and the names', () => {
    const hosts = `169.254.169.254 169.254.170.2 169.254.170.23 ::ffff:169.254.169.254 fd00:ec2::254 fd00:ec2::23
      fd20:ce::254 168.63.129.16 metadata.google.internal. METADATA`.split(/\s+/);
    expect(hosts.filter((host) => !isMetadataHost(host))).toEqual([]);
    expect(['127.0.0.1', '::1', 'localhost', 'registry.example'].filter(isMetadataHost)).toEqual([]);
  });

  const port = () => Number(new URL(url).port);
  it.each<[string, () => Promise<unknown>]>([
    ['fetch', () => fetch(url).catch((error) => Promise.reject(error.cause))],
    ['undici', () => request(url).then(({ body }) => body.text())],
    ['node:http', () => new Promise((resolve, reject) => get(url, resolve).on('error', reject))],
    [
      'a name that resolves to it',
      () =>
        new Promise((resolve, reject) =>
          get({ host: 'localhost', family: 4, port: port() }, resolve).on('error', reject),
        ),
    ],
    [
      'a bare socket',
      () =>
        new Promise((resolve, reject) =>
          connect(port(), '127.0.0.1').on('error', reject).on('data', resolve).end('GET / HTTP/1.0\n\n'),
        ),
    ],
  ])('stops %s', async (_, reach) => {
    const before = connections;
    vi.stubEnv('TOLLGATE_TEST_METADATA_HOST', '127.0.0.1');
    await expect(reach()).rejects.toThrow('No test may reach 127.0.0.1');
    vi.unstubAllEnvs();
    await reach();
    expect(connections).toBe(before + 1);
  });

  it('reaches into a program that a test starts with an environment of its own', async () => {
    const before = connections;
    const script = `require('node:http').get('${url}').on('error', (error) => console.log(error.message))`;
    const env = { TOLLGATE_TEST_METADATA_HOST: '127.0.0.1', NODE_OPTIONS: '--no-warnings' };
    const { stdout } = await startProcess(process.execPath, ['-e', script], { env }).finished;
    expect([stdout, connections]).toEqual([expect.stringContaining('No test may reach'), before]);
  });

  const hasNetwork = Object.keys(networkInterfaces()).join() !== 'lo';
  it.runIf(hasNetwork).each(['@aws-sdk/credential-providers', '@azure/identity', 'google-auth-library'])(
    'does not let %s load where there is a network',
    (name) => {
      const file = join(tempFolder(), 'node_modules', name, 'index.js');
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, '');
      expect(() => require(file)).toThrow(`A test may load ${name} only in a network namespace`);
    },
  );
});
