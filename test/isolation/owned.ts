// Makes one object of every kind, in every way that the gateway can, through the official SDKs.
import Anthropic from '@anthropic-ai/sdk';
import type OpenAI from 'openai';
import { ResponsesWS } from 'openai/resources/responses/ws';
import { keyOf, openAiFor } from '../support/cases.ts';
import type { Gateway } from '../support/gateway.ts';
import { completion, type Script, sendJson } from '../support/mock-provider.ts';
import type { Vendors } from '../support/vendors/server.ts';
import { jsonWire } from '../support/vendors/vendor.ts';
import { until } from '../support/waiting.ts';
import type { Kind } from './fields.ts';
import { codeItem, codeResult, messageItem, messageWith, newId } from './vendor.ts';

/** For each vendor's routes and each kind, the ids. The first of each is one that the vendor's own mock keeps. */
export type Owned = Record<'openai' | 'anthropic', Partial<Record<Kind, string[]>>>;

const HELLO = [{ role: 'user' as const, content: 'Hello' }];
const VOICE = { voice: 'alloy', format: 'wav' } as const;

/** Answers for the aliases `speaker` and `coder`, since the mocks of whole vendors have no audio and no threads. */
export const scripted: Script = (request, response) => {
  if (request.path.includes('/messages'))
    return messageWith([codeResult(newId('file'))], newId('container'))(request, response);
  const message = { role: 'assistant', audio: { id: newId('audio'), data: '' } };
  return sendJson(response, 200, { ...completion(), choices: [{ index: 0, finish_reason: 'stop', message }] });
};

export function batchFile(url: string, body: object): File {
  return new File([JSON.stringify({ custom_id: 'a', method: 'POST', url, body })], 'lines.jsonl');
}

async function respondOverSocket(sdk: OpenAI): Promise<OpenAI.Responses.Response> {
  const socket = new ResponsesWS(sdk);
  socket.send({ type: 'response.create', model: 'gpt', input: 'Hello' });
  const { response } = await socket.emitted('response.completed');
  socket.close();
  return response;
}

async function makeAtOpenAi(gateway: Gateway, vendors: Vendors, tenant: string): Promise<Owned['openai']> {
  const sdk = openAiFor(gateway, tenant);
  const [container, codeFile] = [newId('cntr'), newId('cfile')];
  const citation = { type: 'container_file_citation', container_id: container, file_id: codeFile };
  const output = [codeItem(container), messageItem(newId('msg'), [citation])];
  const usage = { input_tokens: 10, output_tokens: 5 };
  // The mock runs no code.
  vendors.next({ wire: jsonWire({ id: newId('resp'), object: 'response', status: 'completed', output, usage }) });
  await sdk.responses.create({ model: 'gpt', input: 'Run it' });
  const spoken = await sdk.chat.completions.create({ model: 'speaker', messages: HELLO, audio: VOICE });

  const whole = await sdk.responses.create({ model: 'gpt', input: 'Hello' });
  const streamed = await sdk.responses.stream({ model: 'gpt', input: 'Hello' }).finalResponse();
  const overSocket = await respondOverSocket(sdk);
  const translated = await sdk.responses.create({ model: 'claude', input: 'Hello' });
  const conversation = await sdk.conversations.create({ items: HELLO });
  const [listed] = (await sdk.conversations.items.list(conversation.id)).data;
  const upload = await sdk.files.create({ file: new File(['notes'], 'notes.txt'), purpose: 'user_data' });

  const [atVendor, local] = await Promise.all(
    ['gpt', 'gpt-local'].map(async (model) => {
      const endpoint = '/v1/responses';
      const file = await sdk.files.create({
        file: batchFile(endpoint, { model, input: 'Hello', max_output_tokens: 50 }),
        purpose: 'batch',
      });
      const { id } = await sdk.batches.create({ input_file_id: file.id, endpoint, completion_window: '24h' });
      return until('the batch to end', () => sdk.batches.retrieve(id).then((batch) => batch.output_file_id && batch));
    }),
  );
  const [batched, ranLocally] = await Promise.all(
    [atVendor, local].map(
      async (batch) => (await (await sdk.files.content(batch.output_file_id)).json()).response.body,
    ),
  );
  const queued = await sdk.responses.create({ model: 'gpt', input: 'Hello', background: true, store: false });
  await sdk.responses.cancel(queued.id);
  return {
    file: [upload.id, codeFile, atVendor.input_file_id, atVendor.output_file_id, local.output_file_id],
    batch: [atVendor.id, local.id],
    response: [whole.id, streamed.id, queued.id, batched.id, ranLocally.id, overSocket.id, translated.id],
    conversation: [conversation.id],
    item: [listed.id, whole.output[0].id, ...[batched, ranLocally, overSocket].map(({ output }) => output[0].id)],
    container: [container],
    audio: [spoken.choices[0].message.audio.id],
  };
}

async function makeAtAnthropic(gateway: Gateway, tenant: string): Promise<Owned['anthropic']> {
  const sdk = new Anthropic({ baseURL: gateway.url, apiKey: keyOf(tenant), maxRetries: 0 });
  const asked = { max_tokens: 50, messages: HELLO };
  const { id, container, content } = await sdk.beta.messages.create({
    model: 'coder',
    ...asked,
    thread: { type: 'create' },
  });
  const codeFile = content[0].content.content[0].file_id;
  const upload = await sdk.beta.files.upload({ file: new File(['notes'], 'notes.txt') });
  const batches = await Promise.all(
    ['claude', 'claude-local'].map(async (model) => {
      const batch = await sdk.messages.batches.create({ requests: [{ custom_id: 'a', params: { model, ...asked } }] });
      await until('the batch to end', async () => (await sdk.messages.batches.retrieve(batch.id)).results_url);
      return batch.id;
    }),
  );
  return { file: [upload.id, codeFile], batch: batches, container: [container.id], message: [id] };
}

/** Every job has closed when it resolves, so nothing asks a vendor unprompted. */
export async function makeObjects(gateway: Gateway, vendors: Vendors, tenant: string): Promise<Owned> {
  const openai = await makeAtOpenAi(gateway, vendors, tenant);
  const anthropic = await makeAtAnthropic(gateway, tenant);
  await until('every job to close', async () => (await gateway.admin('/admin/jobs')).body.data.length === 0);
  return { openai, anthropic };
}
