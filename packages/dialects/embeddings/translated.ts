import type { JsonNode } from '../../base/json/node.ts';
import { shownModel } from '../shared/account-details.ts';
import { assembleExchange } from '../shared/exchange.ts';
import { unreadable } from '../shared/failures.ts';
import type { AnswerFacts, CallerRequest, Exchange, UpstreamRequest, WireTarget } from '../wire.ts';

/** One call to a provider's own embeddings API. */
export interface EmbeddingsCall {
  request(): Promise<UpstreamRequest> | UpstreamRequest;
  readAnswer(answer: JsonNode): { vectors: number[][]; facts: AnswerFacts };
  readFailure?: Exchange['readFailure'];
}

function asBase64(vector: number[]): string {
  const bytes = Buffer.alloc(vector.length * Float32Array.BYTES_PER_ELEMENT);
  for (const [index, value] of vector.entries()) bytes.writeFloatLE(value, index * Float32Array.BYTES_PER_ELEMENT);
  return bytes.toString('base64');
}

/** Answers in OpenAI's form. */
export function translatedEmbeddings(request: CallerRequest, target: WireTarget, call: EmbeddingsCall): Exchange {
  const base64 = request.body.latin1View.get('encoding_format').value === 'base64';
  return assembleExchange(request, target, {
    minOutputTokens: 0,
    request: () => call.request(),
    readFailure: call.readFailure,
    readAnswer(answer) {
      const { vectors, facts } = call.readAnswer(answer);
      const inputs = [request.body.latin1View.get('input').value].flat().length;
      if (vectors.length !== inputs) throw unreadable(`it has ${vectors.length} embeddings for ${inputs} inputs`);
      const data = vectors.map((vector, index) => ({
        object: 'embedding',
        index,
        embedding: base64 ? asBase64(vector) : vector,
      }));
      const tokens = facts.usage?.inputTokens ?? 0;
      const usage = { prompt_tokens: tokens, total_tokens: tokens };
      return {
        body: JSON.stringify({ object: 'list', data, model: facts.model ?? shownModel(target.target.model), usage }),
        facts,
      };
    },
  });
}
