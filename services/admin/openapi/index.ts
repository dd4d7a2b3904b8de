import type { FastifyInstance } from 'fastify';

export function openApiRoutes(app: FastifyInstance): void {
  // Made at its first use, so that it costs the start nothing.
  let text: Promise<string> | undefined;
  app.get('/openapi.json', (_request, reply) => {
    text ??= import('./document.ts').then(({ openApiDocument }) => JSON.stringify(openApiDocument()));
    reply.type('application/json');
    return text;
  });
}
