import { z } from 'zod';
import { nameSchema } from '../../base/text.ts';
import { MAX_CONCURRENCY } from '../../contracts/batch.ts';
import { numeric } from './values.ts';

const MAX_INTAKES = 100;

const topicSchema = z
  .string()
  .regex(/^(?!\.\.?$)[\w.-]{1,249}$/, 'must be a topic\'s name: 1 to 249 letters, digits, ".", "_" or "-"');

const intakeSchema = z.strictObject({
  topic: topicSchema,
  results: topicSchema,
  tenant: nameSchema,
  key: nameSchema,
  /** Each worker process runs this many of the intake's requests at once. */
  concurrency: numeric(z.int().min(1).max(MAX_CONCURRENCY)).default(32),
  onBudgetExceeded: z.enum(['wait', 'fail']).default('wait'),
});

export const intakesSchema = z
  .array(intakeSchema)
  .max(MAX_INTAKES)
  .superRefine((intakes, context) => {
    const topics = intakes.map(({ topic }) => topic);
    for (const [index, { topic, results }] of intakes.entries()) {
      if (topics.indexOf(topic) < index) {
        context.addIssue({ code: 'custom', path: [index, 'topic'], message: 'is already read by another intake' });
      }
      if (topics.includes(results)) {
        const message = "is an intake's topic, so results would be read as requests";
        context.addIssue({ code: 'custom', path: [index, 'results'], message });
      }
    }
  })
  .default([]);

export type IntakeConfig = z.infer<typeof intakesSchema>[number];
