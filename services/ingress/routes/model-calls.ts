import type { FastifyInstance, FastifyReply, FastifyRequest, FastifySchema } from 'fastify';
import { endOfTurn } from '../../../packages/base/waiting.ts';
import type { DialectName } from '../../../packages/dialects/wire.ts';
import { asCallError, outgoingError } from '../../../packages/pipeline/outgoing.ts';
import type { IngressContext } from '../context.ts';
import type { Load, Slot } from '../load.ts';
import { readBody } from '../request-body.ts';
import { respond } from '../respond.ts';
import { modelCallSchema } from '../schemas.ts';
import { signInCaller } from '../sign-in.ts';

interface ModelRoute {
  dialect: DialectName;
  action: 'handle' | 'countTokens';
}

const ROUTES: Record<string, ModelRoute> = {
  '/v1/chat/completions': { dialect: 'chat', action: 'handle' },
  '/v1/responses': { dialect: 'responses', action: 'handle' },
  '/v1/embeddings': { dialect: 'embeddings', action: 'handle' },
  '/v1/messages': { dialect: 'messages', action: 'handle' },
  '/v1/messages/count_tokens': { dialect: 'messages', action: 'countTokens' },
};

const SCHEMAS: Record<string, FastifySchema> = {
  '/v1/chat/completions': modelCallSchema("Call a model in OpenAI's Chat Completions dialect", { canStream: true }),
  '/v1/responses': modelCallSchema("Call a model in OpenAI's Responses dialect", { canStream: true }),
  '/v1/embeddings': modelCallSchema("Embed text in OpenAI's dialect"),
  '/v1/messages': modelCallSchema("Call a model in Anthropic's Messages dialect", { canStream: true }),
  '/v1/messages/count_tokens': modelCallSchema("Count a prompt's tokens in Anthropic's dialect"),
};

export function modelCallRoutes(app: FastifyInstance, context: IngressContext, load: Load): void {
  const { pipeline } = context;

  async function serve({ dialect, action }: ModelRoute, request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const [{ id: requestId, headers }, response] = [request, reply.raw];
    let slot: Slot | undefined;
    let tenant: string | undefined;
    const isCutOff = (): boolean => slot?.cancellation.isCancelled ?? false;
    try {
      await endOfTurn();
      const caller = await signInCaller(context, headers, requestId);
      tenant = caller.tenant;
      slot = load.admit(pipeline.routes.config);
      const { cancellation } = slot;
      response.on('close', () => response.writableEnded || cancellation.cancel());
      const body = await readBody(request.raw, slot);
      const outgoing = await pipeline[action]({ requestId, dialect, caller, body, headers, cancellation });
      await respond(response, requestId, outgoing, isCutOff);
    } catch (thrown) {
      const error = asCallError(thrown, pipeline.services.logger, requestId);
      if (response.headersSent) return void response.destroy();
      pipeline.services.events.emit('turnedAway', requestId, error, tenant);
      respond(response, requestId, outgoingError(dialect, error), isCutOff);
    } finally {
      slot?.release();
    }
  }

  for (const [url, route] of Object.entries(ROUTES)) {
    // Served before fastify would read the body: the key is checked first, and the bytes must stay as they came.
    const onRequest = (request: FastifyRequest, reply: FastifyReply): void =>
      void serve(route, request, reply.hijack());
    app.post(url, { schema: SCHEMAS[url], onRequest }, () => undefined);
  }
}
