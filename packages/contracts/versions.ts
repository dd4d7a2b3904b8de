import type { z } from 'zod';

/**
 * Fields that commands have from version 2, to spread into a schema. The type always has them, since senders and cells
 * see only the newest form, so each must be optional.
 */
export function sinceVersion2<Shape extends Record<string, z.ZodOptional>>(
  commandVersion: number,
  shape: Shape,
): Shape {
  return commandVersion >= 2 ? shape : ({} as Shape);
}
