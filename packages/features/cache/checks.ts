import { type Checked, unknownName } from '../../config/checks.ts';
import type { Problem } from '../../config/problems.ts';

/** The APIs that have no embeddings endpoint. */
const WITHOUT_EMBEDDINGS = ['anthropic'];

export function* cachesNameEmbedders(checked: Checked): Iterable<Problem> {
  const { models, providers } = checked.config;
  for (const [alias, { cache }] of Object.entries(models)) {
    const embedder = cache?.semantic?.embedder;
    if (embedder === undefined) continue;
    const path = ['models', alias, 'cache', 'semantic', 'embedder'];
    yield* unknownName(checked, 'models', embedder, path);
    if (embedder === alias) yield { path, cause: 'is this alias itself; name an alias of an embeddings model' };
    const unfit = models[embedder]?.targets?.find(({ provider }) =>
      WITHOUT_EMBEDDINGS.includes(providers[provider]?.api ?? ''),
    );
    if (unfit !== undefined) {
      yield { path, cause: `"${embedder}" has a target at ${unfit.provider}, where the gateway cannot get embeddings` };
    }
  }
}
