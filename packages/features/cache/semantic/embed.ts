import { JsonNode } from '../../../base/json/node.ts';
import { MAX_DIMENSIONS, type SemanticConfig } from '../../../config/schema/cache.ts';
import { readRequest } from '../../../dialects/index.ts';
import type { Handler, ModelCall, Tally } from '../../../pipeline/call.ts';
import { allowedTargets } from '../../../pipeline/resolve/eligible.ts';
import type { Alias, Target } from '../../../pipeline/resolve/routes.ts';

export interface Embedder {
  /** The alias whose cache it serves. */
  model: string;
  config: SemanticConfig;
  target: Target;
}

interface Embeddings {
  /** Each of length 1. */
  vectors: number[][];
  /** As the provider names it. */
  model: string | undefined;
}

export function similarityOf(one: number[], other: number[]): number {
  return one.length === other.length ? one.reduce((sum, value, at) => sum + value * (other[at] as number), 0) : 0;
}

function unitVector(written: unknown): number[] {
  const isNumbers = Array.isArray(written) && written.every((value) => typeof value === 'number');
  const length = isNumbers ? Math.sqrt(similarityOf(written, written)) : 0;
  if (!isNumbers || length === 0 || !Number.isFinite(length)) throw new Error('it sent something other than a vector');
  if (written.length > MAX_DIMENSIONS) {
    throw new Error(`its vectors have over ${MAX_DIMENSIONS} dimensions; set semantic.dimensions`);
  }
  return written.map((value) => Math.fround(value / length));
}

/** A call of the same request and caller, with its own tally so that the answer's headers stay the answer's. */
function embeddingsCall(call: ModelCall, { config, target }: Embedder, input: string[]): ModelCall {
  const alias = call.routes.aliases.get(config.embedder) as Alias;
  const body = Buffer.from(JSON.stringify({ model: alias.name, input, dimensions: config.dimensions }));
  const { upstreamHeaders } = call.tally;
  const tally: Tally = {
    headers: {},
    trail: [],
    modelCalls: 0,
    costMicros: 0,
    isRecorded: false,
    providerMs: undefined,
    upstreamHeaders,
  };
  return {
    incoming: { ...call.incoming, dialect: 'embeddings', body, headers: {} },
    request: readRequest('embeddings', body, {}),
    routes: call.routes,
    alias,
    targets: [target],
    labels: { ...call.labels, model: alias.name, step: 'embedding' },
    tally,
  };
}

/**
 * The first target that the caller's regions and tags let see the question. There is no failover, since another
 * model's vectors cannot be compared with this one's.
 */
export function embedderFor(call: ModelCall, config: SemanticConfig): Target | undefined {
  const alias = call.routes.aliases.get(config.embedder);
  const allowed = alias ? allowedTargets(call, alias) : [];
  // In the file's order, since weights shuffle the call's.
  return alias?.targets.find((target) => allowed.includes(target));
}

/** A metered call, charged to the caller. */
export async function embed(next: Handler, call: ModelCall, embedder: Embedder, texts: string[]): Promise<Embeddings> {
  const embedding = embeddingsCall(call, embedder, texts);
  const answer = await next(embedding).finally(() => {
    call.tally.costMicros += embedding.tally.costMicros;
    call.tally.modelCalls += embedding.tally.modelCalls;
  });
  const body = JsonNode.tryParse('body' in answer ? answer.body.toString() : '');
  const rows = body?.get('data').asArray() ?? [];
  if (rows.length !== texts.length) throw new Error(`it sent ${rows.length} vectors for ${texts.length} texts`);
  const indexOf = (row: JsonNode): number => row.get('index').asNumber() ?? 0;
  rows.sort((one, other) => indexOf(one) - indexOf(other));
  return { vectors: rows.map((row) => unitVector(row.get('embedding').value)), model: body?.get('model').asString() };
}
