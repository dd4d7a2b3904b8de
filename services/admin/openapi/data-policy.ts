import { z } from 'zod';
import { userSchema } from '../routes/data-policy.ts';
import type { Operations } from './operation.ts';
import { each, time } from './rows.ts';

const output = z.object({
  type: z.enum(['text', 'reasoning', 'toolCall']),
  name: z.string().optional(),
  text: z.string(),
});

export const DATA_POLICY_OPERATIONS: Operations = {
  'GET /admin/content/:requestId': {
    summary: "Read a request's stored prompt and answer; not for readers",
    answer: z.object({
      ...each(['requestId', 'tenant', 'key', 'model', 'dialect', 'request'], z.string()),
      ...each(['user', 'errorCode'], z.string().optional()),
      ...each(['at', 'expiresAt'], time),
      outputs: z.array(output),
      truncated: z.boolean(),
    }),
  },
  'GET /admin/users': {
    summary: "Find a user's digest, or the user behind a digest; not for readers",
    query: userSchema,
    answer: z.object(each(['tenant', 'user', 'digest'], z.string())),
  },
  'POST /admin/erasures': {
    summary: "Erase a user's content, cache entries and id mapping",
    body: userSchema,
    answer: z.object({
      ...each(['tenant', 'digest'], z.string()),
      ...each(['contents', 'cacheEntries', 'mappings'], z.int()),
      userIds: z.enum(['plain', 'digest']),
    }),
  },
};
