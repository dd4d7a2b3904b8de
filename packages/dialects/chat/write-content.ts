/** Writes the content of a Chat message, with its cache markers. */
import type { AssistantPart, CacheMarker, ContentPart, MediaSource, UserPart } from '../neutral/request.ts';
import { UnsupportedError, type WireTarget } from '../wire.ts';
import { isCompatibleServer } from './targets.ts';

export function urlOf(source: MediaSource): string {
  return source.kind === 'url' ? source.url : `data:${source.mediaType};base64,${source.data}`;
}

export function textOf(parts: (UserPart | AssistantPart)[], separator: string): string {
  return parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join(separator);
}

/** Such a target always gets lists of parts, so that a marker's coming or going changes nothing else. */
export function takesMarkers({ profile }: WireTarget): boolean {
  return (profile.cacheLifetimes?.length ?? 0) > 0;
}

export function cacheControl(cache: CacheMarker | undefined, target: WireTarget): object | undefined {
  if (cache === undefined || !takesMarkers(target)) return undefined;
  return {
    type: 'ephemeral',
    ttl: cache === '1h' && target.profile.cacheLifetimes?.includes(cache) ? cache : undefined,
  };
}

/** Codex asks for `original`, which is newer than the three values that compatible servers copied from OpenAI. */
function imageDetail(detail: string | undefined, target: WireTarget): string | undefined {
  return detail === 'original' && isCompatibleServer(target) ? 'high' : detail;
}

function writeBarePart(part: ContentPart, target: WireTarget): object {
  if (part.type === 'text') return { type: 'text', text: part.text };
  const { source } = part;
  if (part.type === 'image')
    return { type: 'image_url', image_url: { url: urlOf(source), detail: imageDetail(part.detail, target) } };
  if (source.kind === 'url')
    throw new UnsupportedError(`this provider takes no ${part.type} by URL: send it in base64`);
  if (part.type === 'document') {
    return { type: 'file', file: { filename: part.name ?? 'document.pdf', file_data: urlOf(source) } };
  }
  const format = source.mediaType.replace('audio/', '').replace('mpeg', 'mp3');
  return { type: 'input_audio', input_audio: { data: source.data, format } };
}

export function writeContent(parts: ContentPart[], target: WireTarget): string | object[] {
  const [first] = parts;
  if (!takesMarkers(target))
    return parts.length === 1 && first?.type === 'text' ? first.text : parts.map((part) => writeBarePart(part, target));
  // Claude refuses a blank part.
  const kept = parts.filter((part) => part.type !== 'text' || /\S/.test(part.text));
  if (kept.length === 0) return textOf(parts, '');
  return kept.map((part) => ({ ...writeBarePart(part, target), cache_control: cacheControl(part.cache, target) }));
}

export function textContent(text: string, cache: CacheMarker | undefined, target: WireTarget): string | object[] {
  return writeContent([{ type: 'text', text, cache }], target);
}
