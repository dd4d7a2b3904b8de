/** The one form of a price table, whichever public format it came in, and how the log holds it. */
import { gunzipSync, gzipSync } from 'node:zlib';
import type { ModelInfo } from '@pydantic/genai-prices';
import type { ModelProfile } from '../../profiles/schema.ts';

export const TABLE_FORMATS = ['genai-prices', 'litellm'] as const;
export type TableFormat = (typeof TABLE_FORMATS)[number];

export interface ListedModel extends Pick<ModelInfo, 'id' | 'match' | 'prices' | 'price_variants' | 'deprecated'> {
  profile?: ModelProfile;
}

export interface Vendor {
  id: string;
  /** A regular expression for the start of its addresses. */
  api_pattern?: string;
  /** The vendors whose models it sells at their own prices. */
  fallback_model_providers?: string[];
  models: ListedModel[];
}

export interface TableOrigin {
  source: string;
  /** The day on which its prices were current, such as 2026-12-30. */
  asOf: string;
}

export interface LoadedTable extends TableOrigin {
  format: TableFormat;
  /** It comes before the bundled tables of this day and earlier, so a later release's own tables come before it. */
  outranks: string;
  vendors: Vendor[];
}

/** What a reader makes of a file. */
export interface ReadTable {
  format: TableFormat;
  vendors: Vendor[];
  /** The models that it lists in a way that cannot be read, or with a charge that is not metered. */
  unreadable: { vendor: string; id: string }[];
  /** The names of the entries that are not for the gateway, such as those of unknown providers. */
  ignored: string[];
}

/** The size of a file that can be loaded. LiteLLM's has 6 MB. */
export const MAX_TABLE_BYTES = 16 * 1024 * 1024;

/** A reader may stop once it has left out more entries than this, since the table is then refused. */
export const MAX_ENTRIES = 50_000;

const PACKING_VERSION = 1;
const MAX_UNPACKED_BYTES = 32 * 1024 * 1024;

export function dayOf(timeMs: number): string {
  return new Date(timeMs).toISOString().slice(0, 'YYYY-MM-DD'.length);
}

export function latestDay(...days: string[]): string {
  return days.toSorted().at(-1) ?? '';
}

export function countModels(vendors: Vendor[]): number {
  return vendors.reduce((sum, { models }) => sum + models.length, 0);
}

export function packTables(tables: LoadedTable[]): string {
  return gzipSync(JSON.stringify({ v: PACKING_VERSION, tables })).toString('base64');
}

export function unpackTables(packed: string): LoadedTable[] {
  const text = gunzipSync(Buffer.from(packed, 'base64'), { maxOutputLength: MAX_UNPACKED_BYTES }).toString();
  const { v, tables } = JSON.parse(text);
  if (v !== PACKING_VERSION || !Array.isArray(tables)) throw new Error('it was written by a newer Tollgate');
  return tables;
}
