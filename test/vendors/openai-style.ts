/** Drives an OpenAI-style target with no server: the gateway's exchange, the mock's rules, and the caller's SDK. */
import { plan, readBySdk, relayed } from '../support/exchanges.ts';
import type { Json } from '../support/json.ts';
import { chatApi } from '../support/vendors/chat.ts';
import { answerTo } from '../support/vendors/model.ts';
import { responsesApi } from '../support/vendors/responses.ts';
import { json, type Reply } from '../support/vendors/vendor.ts';

const parameters = { type: 'object', properties: { city: { type: 'string' } } };
const user = (content: string) => ({ role: 'user', content });

/** How each dialect offers tools, names one, and goes on from an answer as its SDK gave it. */
export const DIALECTS = {
  chat: {
    history: 'messages',
    tool: (name: string) => ({ type: 'function', function: { name, parameters } }),
    choose: (name: string) => ({ type: 'function', function: { name } }),
    effort: (effort: string) => ({ reasoning_effort: effort }),
    answered: ({ choices: [{ message }] }: Json) => [
      message,
      ...(message.tool_calls ?? []).map(({ id }) => ({ role: 'tool', tool_call_id: id, content: 'sunny' })),
    ],
  },
  messages: {
    history: 'messages',
    tool: (name: string) => ({ name, input_schema: parameters }),
    choose: (name: string) => ({ type: 'tool', name }),
    effort: (effort: string) =>
      effort === 'none'
        ? { thinking: { type: 'disabled' } }
        : { thinking: { type: 'adaptive' }, output_config: { effort } },
    answered({ content }: Json) {
      const calls = content.filter(({ type }) => type === 'tool_use');
      const results = calls.map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content: 'sunny' }));
      return [{ role: 'assistant', content }, ...(calls.length > 0 ? [{ role: 'user', content: results }] : [])];
    },
  },
  responses: {
    history: 'input',
    tool: (name: string) => ({ type: 'function', name, parameters }),
    choose: (name: string) => ({ type: 'function', name }),
    effort: (effort: string) => ({ reasoning: { effort } }),
    answered: ({ output }: Json) => [
      ...output,
      ...output.flatMap(({ call_id }) => (call_id ? { type: 'function_call_output', call_id, output: 'sunny' } : [])),
    ],
  },
};
export type Dialect = keyof typeof DIALECTS;

/** Every dialect, streamed and not. */
export const WAYS = (Object.keys(DIALECTS) as Dialect[]).flatMap((dialect) =>
  [false, true].map((stream) => ({ dialect, stream })),
);

/** Throws where the vendor would refuse. */
export async function call(
  dialect: Dialect,
  fields: Json,
  target: Json,
  { reply, limit = 4_000 }: { reply?: Reply; limit?: number } = {},
) {
  const exchange = plan(dialect, fields, target);
  const { url, headers, body } = await exchange.request(limit);
  const route = url.includes('/responses') ? 'responses' : 'chat';
  const api = route === 'responses' ? responsesApi : chatApi;
  const kind = target.provider.api.replace('openai-', '');
  const request = { kind, url, path: url, headers, text: body.toString(), body: JSON.parse(body.toString()) };
  const prompt = api.read(request);
  const answer = reply ?? answerTo(prompt);
  const streamed = fields.stream && relayed(exchange, api.stream(answer, request).frames);
  const whole = streamed ? undefined : exchange.readAnswer(Buffer.from(json(api.answer(answer, request))));
  const read = await readBySdk(dialect, streamed ? streamed.text : whole?.body.toString(), Boolean(fields.stream));
  const { usage } = streamed ? streamed.relay.facts : (whole?.facts ?? {});
  return { ...read, route, usage, sent: request.body, sentText: request.text, adjusted: exchange.adjustments };
}

/** A question, a tool's result and a follow-up. It gives the three calls. */
export async function converse({ dialect, stream }: (typeof WAYS)[number], target: Json, replies: Reply[] = []) {
  const { history, tool, answered } = DIALECTS[dialect];
  const items: object[] = [user('Weather in Paris?')];
  const calls = [];
  for (const turn of [0, 1, 2]) {
    const fields = { stream, tools: [tool('weather')], [history]: items };
    const made = await call(dialect, fields, target, { reply: replies[turn] });
    calls.push(made);
    items.push(...answered(made.answer), ...(turn === 1 ? [user('And tomorrow?')] : []));
  }
  return calls;
}
