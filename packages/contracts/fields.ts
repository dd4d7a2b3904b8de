/** Fields that several commands have. */
import { z } from 'zod';

export const idSchema = z.string().regex(/^[\w.-]{1,64}$/);
export const leaseMsSchema = z.int().min(1).max(86_400_000);

/**
 * What shows that a call may use its key: the start of a secret's hash, `intake` for a Kafka topic that the
 * configuration binds to the key, or `token` for a verified JWT, whose key need not exist.
 */
export const proofSchema = z.string().max(64);
