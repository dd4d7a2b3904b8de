// Makes a list of items fit to be stored under the data policy, and still fit to be sent to a model.
import { JsonNode } from '../../../base/json/node.ts';
import { Splice } from '../../../base/json/splice.ts';
import type { RawJson } from '../../../base/json/write.ts';
import { redactBody } from '../redaction/json.ts';
import { Redactor } from '../redaction/redactor.ts';
import type { Rule } from '../redaction/rules.ts';
import { inSlices } from '../redaction/work.ts';
import { MEDIA_MASK } from '../retention/content.ts';

const MEDIA_AS_TEXT = JSON.stringify({ type: 'input_text', text: MEDIA_MASK });
const OPENING = '{"input":';

function hasLostMedia(part: JsonNode): boolean {
  const places = [part.get('image_url'), part.get('file_data'), part.get('input_audio').get('data')];
  return places.some(({ value }) => value === MEDIA_MASK);
}

/** A provider would refuse an image whose data is the mask, so the whole part becomes text. */
function withMediaAsText(items: RawJson): RawJson {
  if (!items.includes(MEDIA_MASK)) return items;
  const bytes = Buffer.from(items);
  const splice = new Splice(bytes);
  for (const item of JsonNode.parse(bytes.toString('latin1')).asArray()) {
    const parts = [...item.get('content').asArray(), ...item.get('output').asArray()];
    for (const part of parts.filter(hasLostMedia)) splice.replace(part, MEDIA_AS_TEXT);
  }
  return splice.apply().toString();
}

/** Throws if the items have too many values to redact. */
export async function storableItems(items: RawJson, rules: Rule[]): Promise<RawJson> {
  // The redactor spares ids and signatures only where a request has them.
  const request = await inSlices(redactBody(`${OPENING}${items}}`, new Redactor(rules), { media: MEDIA_MASK }));
  return withMediaAsText(request.slice(OPENING.length, -1));
}
