/** Changes the turns and the output schema of a request that passes through, where OpenAI takes them and this model does not. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { SchemaFitter } from '../messages/schema.ts';
import { CONTINUE_INSTRUCTION, refuses } from '../neutral/fit-request.ts';
import type { Adjust } from '../provider.ts';
import { decodedRaw } from '../request/body.ts';

function isPrefill(message: JsonNode | undefined): boolean {
  return message?.get('role').value === 'assistant' && !message.get('tool_calls').get(0).present;
}

/** A router hands the schema to Claude as it is. One that cannot be fitted is Claude's to refuse, and the call moves on. */
function repairSchema(fields: JsonNode, splice: Splice, profile: ModelProfile, adjust: Adjust): void {
  const schema = fields.get('response_format').get('json_schema').get('schema');
  if (profile.family !== 'claude' || !schema.present) return;
  const asked = decodedRaw(schema);
  const fitted = new SchemaFitter(profile).fit(asked, 'format');
  if (fitted === undefined || fitted === asked) return;
  adjust('response_format.schema');
  splice.replace(schema, fitted);
}

export function repairPrompt(fields: JsonNode, splice: Splice, profile: ModelProfile, adjust: Adjust): void {
  repairSchema(fields, splice, profile, adjust);
  const messages = fields.get('messages');
  // Only OpenAI's models know `developer`, which means the same as `system`.
  if (profile.instructionRole === 'user' && profile.family !== 'gpt') {
    const roles = messages.asArray().map((message) => message.get('role'));
    for (const role of roles) if (role.value === 'developer') splice.replace(role, '"system"');
  }
  if (refuses(profile, 'prefill') && isPrefill(messages.asArray().at(-1))) {
    adjust('prefill');
    splice.append(messages, JSON.stringify({ role: 'user', content: CONTINUE_INSTRUCTION }));
  }
}
