import { z } from 'zod';
import { CACHE_OPERATIONS } from './cache.ts';
import { CALLER_OPERATIONS } from './callers.ts';
import { DATA_POLICY_OPERATIONS } from './data-policy.ts';
import { MANAGEMENT_OPERATIONS } from './management.ts';
import { MODEL_CHANGE_OPERATIONS } from './model-changes.ts';
import type { Operations } from './operation.ts';
import { REPORT_OPERATIONS } from './reports.ts';

const status = z.object({ status: z.string() });

/** A new route needs a line here, or in one of the lists. A test fails until it has one. */
export const OPERATIONS: Operations = {
  ...CALLER_OPERATIONS,
  ...MANAGEMENT_OPERATIONS,
  ...REPORT_OPERATIONS,
  ...DATA_POLICY_OPERATIONS,
  ...CACHE_OPERATIONS,
  ...MODEL_CHANGE_OPERATIONS,
  'GET /healthz': { summary: 'Say that the process is alive', answer: status },
  'GET /readyz': { summary: "Say whether this process's roles can work; 503 if not", answer: status },
  'GET /metrics': { summary: "Give this process's metrics to Prometheus", otherType: 'text/plain' },
  'GET /console': { summary: 'Open the console', otherType: 'text/html' },
  'GET /console/*': { summary: "Get one of the console's scripts, styles or fonts", otherType: '*/*' },
  'GET /openapi.json': { summary: 'Describe every route', answer: z.looseObject({}) },
};
