import { neutralRequest, streamWriter, writeAnswer } from '../dialects/callers.ts';
import { viaEmbeddings } from '../dialects/gemini/embeddings/translated.ts';
import { taggingSignatures, untagOwnSignatures } from '../dialects/neutral/accounts.ts';
import { addCacheMarkers } from '../dialects/neutral/cache-markers.ts';
import { citablesOf } from '../dialects/neutral/citable.ts';
import { TranslatingRelay } from '../dialects/neutral/relay.ts';
import type { Provider } from '../dialects/provider.ts';
import { compactionBySummary } from '../dialects/responses/compaction.ts';
import { compactsItself } from '../dialects/responses/references.ts';
import { shownModel } from '../dialects/shared/account-details.ts';
import { Adjustments, assembleExchange } from '../dialects/shared/exchange.ts';
import { type CallerRequest, type Exchange, UnsupportedError, type WireTarget } from '../dialects/wire.ts';
import { withPortableFormat } from './portable-format.ts';
import { withPortableTools } from './portable-tools.ts';
import { PROVIDERS } from './registry.ts';

function translatedExchange(request: CallerRequest, target: WireTarget, provider: Provider): Exchange {
  const adjustments = new Adjustments();
  const neutral = neutralRequest(request, adjustments.add);
  if (request.outputLimit === 0) throw new UnsupportedError('only Anthropic takes an output limit of 0');
  untagOwnSignatures(neutral.messages, target);
  const marked = addCacheMarkers(neutral, target);
  const prepared = withPortableTools(marked ?? neutral, target, (portable) =>
    provider.prepare(withPortableFormat(portable, target, adjustments.add), target, adjustments.add),
  );
  const call = taggingSignatures(prepared, target);
  if (!call.citesDocuments && citablesOf(neutral).length > 0) adjustments.add('citations');
  const model = shownModel(target.target.model);
  const exchange = assembleExchange(request, target, {
    minOutputTokens: call.minOutputTokens ?? 1,
    adjustments,
    count: call.count,
    request(outputLimit) {
      if (outputLimit > (request.outputLimit ?? outputLimit)) adjustments.add('max_output_tokens');
      return call.request(outputLimit);
    },
    readAnswer(body) {
      const answer = call.readAnswer(body);
      return { body: writeAnswer(request, answer, model), facts: answer.facts };
    },
    relay: () => new TranslatingRelay(request.dialect, target, call, streamWriter(request, model)),
    readFailure: call.readFailure ?? provider.readFailure,
  });
  return marked ? { ...exchange, addsCacheMarkers: true } : exchange;
}

/** Throws `UnsupportedError`, and `CallError` if translation finds the request malformed. */
export function planExchange(request: CallerRequest, target: WireTarget): Exchange {
  if (request.isCompaction && !compactsItself(target))
    return compactionBySummary(request, (asking) => planExchange(asking, target));
  const provider = PROVIDERS[target.provider.api];
  return (
    provider.direct?.(request, target) ??
    viaEmbeddings(request, target, { plan: planExchange }) ??
    translatedExchange(request, target, provider)
  );
}
