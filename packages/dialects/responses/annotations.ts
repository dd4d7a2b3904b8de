import type { JsonNode } from '../../base/json/node.ts';
import { countCharacters, rangeOf } from '../neutral/citations.ts';
import type { Citation, TextPart } from '../neutral/request.ts';
import { urlCitation } from '../shared/openai.ts';

/** The members of an annotation about a file, apart from its position. */
const FILE_MEMBERS = ['type', 'file_id', 'filename', 'container_id'];

export function readAnnotation(annotation: JsonNode): Citation {
  const point = annotation.get('index').asNumber();
  const citation: Citation = {
    url: annotation.get('url').asString(),
    title: annotation.get('title').asString() ?? annotation.get('filename').asString(),
    start: annotation.get('start_index').asNumber() ?? point,
    end: annotation.get('end_index').asNumber() ?? point,
  };
  if (!annotation.get('file_id').present) return citation;
  const file = Object.fromEntries(FILE_MEMBERS.map((name) => [name, annotation.get(name).asString()]));
  return { ...citation, original: { dialect: 'responses', json: JSON.stringify(file) } };
}

function writeAnnotation(citation: Citation, length: number): object {
  const range = rangeOf(citation, length);
  if (citation.original?.dialect !== 'responses') return { type: 'url_citation', ...urlCitation(citation, range) };
  const file: Record<string, string> = JSON.parse(citation.original.json);
  const hasExtent = file.type === 'container_file_citation';
  return hasExtent ? { ...file, start_index: range.start, end_index: range.end } : { ...file, index: range.start };
}

export function writeAnnotations({ text, citations }: TextPart): object[] {
  if (citations === undefined) return [];
  const length = countCharacters(text);
  return citations.map((citation) => writeAnnotation(citation, length));
}
