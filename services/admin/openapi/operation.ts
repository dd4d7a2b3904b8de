import type { z } from 'zod';

/** One route in `/openapi.json`. Its path says which key it takes. */
export interface Operation {
  summary: string;
  query?: z.ZodObject;
  headers?: z.ZodObject;
  body?: z.ZodType;
  /** The JSON of a success. */
  answer?: z.ZodType;
  /** Of a success; 200 by default. */
  statuses?: number[];
  /** What a success may be besides JSON, or instead of it. */
  otherType?: string;
}

/** By method and path as fastify writes them: `GET /admin/tenants/:tenant`. */
export type Operations = Record<string, Operation>;
