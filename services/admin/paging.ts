// Pages through lists that are in memory and sorted by name. Reports page in SQL instead.
import { z } from 'zod';
import { nameSchema } from '../../packages/base/text.ts';
import { numeric } from '../../packages/config/schema/values.ts';

type PageQuerySchema = z.ZodObject<{ limit: z.ZodType<number>; after: z.ZodOptional<z.ZodString> }, z.core.$strict>;

export function pageQuerySchema(defaultLimit: number, maxLimit: number): PageQuerySchema {
  return z.strictObject({
    limit: numeric(z.int().min(1).max(maxLimit)).default(defaultLimit),
    after: nameSchema.optional(),
  });
}

/** Gives up to `limit` items in the order of their names, starting after the name `after`. */
export function pageByName<Item>(
  items: Item[],
  nameOf: (item: Item) => string,
  { limit, after = '' }: z.output<PageQuerySchema>,
): { data: Item[]; next: string | null } {
  const rest = items.filter((item) => nameOf(item) > after).sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
  const data = rest.slice(0, limit);
  return { data, next: rest.length > limit ? nameOf(data.at(-1) as Item) : null };
}

export const directoryPageSchema = pageQuerySchema(1_000, 1_000);
