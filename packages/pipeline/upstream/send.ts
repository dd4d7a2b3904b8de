import type { Dispatcher } from 'undici';
import { isBatched } from '../../dialects/embeddings/batched.ts';
import type { UpstreamRequest, WireTarget } from '../../dialects/wire.ts';
import { PROVIDERS } from '../../providers/registry.ts';
import { Batches } from './batches.ts';
import { post, type UpstreamResponse } from './response.ts';

/** Starts a model call, whose answer arrives in `response`. If it goes out in batches, this gives them. */
export function send(
  dispatcher: Dispatcher,
  { provider }: WireTarget,
  request: UpstreamRequest,
  response: UpstreamResponse,
): Batches | undefined {
  if (isBatched(request)) return new Batches(dispatcher, request, response);
  const local = PROVIDERS[provider.api].answerLocally?.(request);
  if (local === undefined) post(dispatcher, request, response);
  else response.fill(local.status, local.body);
  return undefined;
}
