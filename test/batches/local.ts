/** Makes and reads local batches through the official SDKs. */
import Anthropic from '@anthropic-ai/sdk';
import { type OpenAI, toFile } from 'openai';
import type { CaseClient } from '../support/case-client.ts';
import { CHAT } from '../support/cases.ts';
import type { Json } from '../support/json.ts';
import { answer, type MockRequest, type Script, usage } from '../support/mock-provider.ts';
import { until } from '../support/waiting.ts';

/** At `FREE_INPUT`, a line holds 1,000 µ$ and costs 400. */
export const LINE_HOLD = 1_000;
export const LINE_COST = 400;

export const textOf = ({ body }: MockRequest): string => body.messages.at(-1).content;

export const echo: Script = (request, response) =>
  answer({ text: `Re: ${textOf(request)}`, usage: usage(7, 40) })(request, response);

export const idsOf = (count: number): string[] => Array.from({ length: count }, (_, index) => `line-${index}`);

export function paramsOf({ name }: CaseClient, text: string): Json {
  return { model: name, max_tokens: 100, messages: [{ role: 'user', content: text }] };
}

/** Each line's text is its id. */
export async function submit(
  client: CaseClient,
  ids: string[],
  fieldsOf: (id: string) => object = () => ({}),
): Promise<OpenAI.Batch> {
  const lines = ids.map((id) => {
    const body = { ...paramsOf(client, id), ...fieldsOf(id) };
    return JSON.stringify({ custom_id: id, method: 'POST', url: CHAT, body });
  });
  const upload = await toFile(Buffer.from(lines.join('\n')), 'input.jsonl');
  const file = await client.sdk.files.create({ file: upload, purpose: 'batch' });
  return client.sdk.batches.create({ input_file_id: file.id, endpoint: CHAT, completion_window: '24h' });
}

export interface Ended {
  batch: OpenAI.Batch;
  output: Json[];
  errors: Json[];
}

export async function ended({ sdk }: CaseClient, id: string): Promise<Ended> {
  const batch = await until('the batch to end', async () => {
    const seen = await sdk.batches.retrieve(id);
    return ['completed', 'cancelled', 'expired'].includes(seen.status) ? seen : undefined;
  });
  const read = async (file: string | undefined): Promise<Json[]> => {
    const text = file ? await (await sdk.files.content(file)).text() : '';
    return text
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  };
  return { batch, output: await read(batch.output_file_id), errors: await read(batch.error_file_id) };
}

export function anthropicBatches({ gateway, key }: CaseClient): Anthropic.Messages.Batches {
  return new Anthropic({ baseURL: gateway.url, apiKey: key, maxRetries: 0 }).messages.batches;
}

export async function anthropicResults(client: CaseClient, id: string): Promise<{ batch: Json; results: Json[] }> {
  const batches = anthropicBatches(client);
  await until('the batch to end', async () => (await batches.retrieve(id)).processing_status === 'ended');
  const results: Json[] = [];
  for await (const result of await batches.results(id)) results.push(result);
  return { batch: await batches.retrieve(id), results };
}
