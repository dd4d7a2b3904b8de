import type { ContestantKind } from './contestants.ts';

/** How the mock answers; also a part of its path, and Tollgate's alias. */
export const ROUTES = ['whole', 'stream', 'anthropic', 'held'] as const;
export type Route = (typeof ROUTES)[number];

export const CHUNKS = 100;
export const INPUT_TOKENS = 250;
export const OUTPUT_TOKENS = 100;
export const PRICE = { input: 2, output: 10 };
export const CALL_MICROS = INPUT_TOKENS * PRICE.input + OUTPUT_TOKENS * PRICE.output;

export interface Workload {
  name: string;
  title: string;
  route: Route;
  requestBytes: number;
  /** On the `held` route, the number of streams that are open at once. */
  callers: number;
  tenants: number;
  /** Calls arrive at half the rate that this contestant reached in `small`, for it and for the proxy. */
  halfLoadOf?: ContestantKind;
  /** Default: every contestant. */
  only?: ContestantKind[];
}

const SMALL: Workload = {
  name: 'small',
  title: '1 KB, 64 callers',
  route: 'whole',
  requestBytes: 1_000,
  callers: 64,
  tenants: 1,
};

/** Portkey has no tenants, and fails on streams. The proxy has none either, but shows how fast the machine is at the time. */
const WITH_PROXY: ContestantKind[] = ['proxy', 'embedded', 'kafka-apart'];

/** In the order in which they run. */
export const WORKLOADS: Workload[] = [
  SMALL,
  { ...SMALL, name: 'single', title: '1 KB, one caller', callers: 1 },
  ...(['embedded', 'kafka-apart'] as const).map((halfLoadOf) => {
    return {
      ...SMALL,
      name: 'half-load',
      title: `1 KB at half of ${halfLoadOf}'s full load`,
      halfLoadOf,
      only: ['proxy' as const, halfLoadOf],
    };
  }),
  { ...SMALL, name: 'stream', title: `Streams of ${CHUNKS} chunks`, route: 'stream' },
  { ...SMALL, name: 'translated', title: `Streams of ${CHUNKS} chunks, from Anthropic`, route: 'anthropic' },
  { ...SMALL, name: 'large', title: '200 KB, 16 callers', requestBytes: 200_000, callers: 16 },
  { ...SMALL, name: 'huge', title: '2 MB, 16 callers', requestBytes: 2_000_000, callers: 16 },
  { ...SMALL, name: 'tenants', title: '1 KB, 10 tenants', tenants: 10, only: WITH_PROXY },
  { ...SMALL, name: 'tenants', title: '1 KB, 10,000 tenants', tenants: 10_000, only: WITH_PROXY },
  { ...SMALL, name: 'open-streams', title: '5,000 open streams', route: 'held', callers: 5_000, only: WITH_PROXY },
];

const SOURCE_LINE = 'export function total(rows) { return rows.map((row) => row["cost"]).reduce(add, 0); } // sum\n';
const MAX_MESSAGE_BYTES = 4_000;

/** A conversation about code, as coding agents send, of about the workload's size. */
export function requestBody({ route, requestBytes }: Workload): string {
  const count = Math.ceil(requestBytes / MAX_MESSAGE_BYTES);
  const content = SOURCE_LINE.repeat(Math.round((requestBytes / count - 30) / (SOURCE_LINE.length + 3)));
  const messages = Array.from({ length: count }, (_, index) => {
    return { role: (count - index) % 2 === 1 ? 'user' : 'assistant', content };
  });
  return JSON.stringify({ model: route, max_tokens: 256, messages, ...(route !== 'whole' && { stream: true }) });
}
