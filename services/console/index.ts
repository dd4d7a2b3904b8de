import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { textResponse } from '../../packages/base/route-schemas.ts';
import { type Asset, loadAssets } from './assets.ts';

/** The page holds an admin key, so it may load and contact nothing but this gateway, and never turn text into markup. */
const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'font', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((kind) => `${kind} 'none'`),
  "require-trusted-types-for 'script'",
].join('; ');

const HEADERS = {
  'content-security-policy': POLICY,
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-cache',
};

const PAGE_SCHEMA = { summary: 'Open the console', response: { 200: textResponse('text/html') } };
const ASSET_SCHEMA = {
  summary: "Get one of the console's scripts, styles or fonts",
  response: { 200: textResponse('*/*') },
};

/** Serves the console's files. They need no key: all data comes from `/admin`. */
export async function consoleRoutes(app: FastifyInstance): Promise<void> {
  // Read at first use, so that it costs the start nothing.
  let assets: Map<string, Asset> | undefined;

  async function send(name: string, request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    assets ??= await loadAssets();
    const asset = assets.get(name);
    if (asset === undefined) {
      reply.callNotFound();
      return reply;
    }
    reply.headers({ ...HEADERS, etag: asset.etag });
    return request.headers['if-none-match'] === asset.etag
      ? reply.code(304).send()
      : reply.type(asset.type).send(asset.bytes);
  }

  app.get('/console', { schema: PAGE_SCHEMA }, (request, reply) => send('index.html', request, reply));
  app.get<{ Params: { '*': string } }>('/console/*', { schema: ASSET_SCHEMA }, (request, reply) => {
    const name = request.params['*'];
    // The page's links are relative, so that a proxy may add a prefix. They hold only at this one address.
    return name === '' || name === 'index.html' ? reply.redirect('../console') : send(name, request, reply);
  });
}
