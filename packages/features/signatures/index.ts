import type { Feature } from '../feature.ts';
import { retryingUnsigned } from './stage.ts';

/** Keeps a conversation going when a provider refuses the signed or encrypted reasoning in its history. */
export const signatures: Feature = {
  start: () => ({ stages: { modelCall: [retryingUnsigned()] } }),
};
