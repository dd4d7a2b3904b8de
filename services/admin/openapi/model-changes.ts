import { z } from 'zod';
import type { Operations } from './operation.ts';

const [text, count, share] = [z.string(), z.number(), z.number().nullable()];
const query = z.object({ from: text, to: text, tz: text, model: text, tenant: text, key: text }).partial();

const cascadeRow = z.object({
  model: text,
  drafts: count,
  escalations: count,
  draftCostMicros: count,
  escalationCostMicros: count,
  escalationRate: share,
  breakEvenRate: share,
  costMicros: count,
  strongOnlyMicros: count.nullable(),
  randomBaseline: z.object({ gapClosed: share }),
});

const retirementRow = z.object({
  model: text,
  provider: text,
  providerModel: text,
  retiresAt: text,
  daysLeft: count,
  keys: z.array(z.object({ tenant: text, key: text, calls: count, lastCallAt: text })),
});

export const MODEL_CHANGE_OPERATIONS: Operations = {
  'GET /admin/cascades': {
    summary: 'Give the escalation rate, the break-even rate and the random baseline of each cascade',
    query,
    answer: z.object({ data: z.array(cascadeRow) }),
  },
  'GET /admin/retirements': {
    summary: 'Count down to the retirement of targets, and list the keys that still call them',
    query,
    answer: z.object({ data: z.array(retirementRow) }),
  },
  'POST /admin/pins': {
    summary: 'Give a value of x-tollgate-pin for each target of an alias',
    body: z.object({ model: text }),
    answer: z.object({
      model: text,
      expiresAt: text,
      data: z.array(z.object({ target: text, cheap: z.boolean(), pin: text })),
    }),
  },
};
