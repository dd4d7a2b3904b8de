import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { EFFORTS } from '../../profiles/fields/generation.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { fitReasoning } from '../neutral/reasoning.ts';
import type { Adjust } from '../provider.ts';

/** Gives a request that passes through the nearest effort that its model takes. An unknown word or model is the provider's to judge. */
export function repairEffort(fields: JsonNode, splice: Splice, profile: ModelProfile, adjust: Adjust): void {
  const asked = fields.get('reasoning').get('effort');
  const effort = EFFORTS.find((known) => known === asked.value);
  if (profile.efforts === undefined || (effort === undefined && asked.value !== 'none')) return;
  const fitted = fitReasoning({ enabled: effort !== undefined, effort }, profile, adjust).effort;
  if (fitted !== undefined && fitted !== effort) splice.replace(asked, JSON.stringify(fitted));
}
