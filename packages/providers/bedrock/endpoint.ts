import aws4 from 'aws4';
import { writeJsonBytes } from '../../base/json/write.ts';
import { awsRegionOf, baseUrlOf } from '../../config/schema/providers.ts';
import { upstreamHeaders } from '../../dialects/shared/headers.ts';
import type { UpstreamRequest, WireTarget } from '../../dialects/wire.ts';

interface AwsKeys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** Adds a SigV4 signature. */
export function sign(request: UpstreamRequest, region: string | undefined, keys: AwsKeys): UpstreamRequest {
  const { url, headers, body } = request;
  const { host, pathname: path } = new URL(url);
  const signed = aws4.sign({ service: 'bedrock', region, method: 'POST', host, path, headers, body }, keys);
  const entries = Object.entries(signed.headers ?? {}).map(([name, value]) => [name.toLowerCase(), String(value)]);
  // The HTTP client writes these two, with the values that were signed.
  const { host: _host, 'content-length': _length, ...rest } = Object.fromEntries(entries);
  return { url, headers: rest, body };
}

/** A request that is signed with the configured keys, or else has the bearer key. */
export function post(target: WireTarget, model: string, action: string, content: object | Buffer): UpstreamRequest {
  const { provider } = target;
  const { apiKey, accessKeyId, secretAccessKey, sessionToken } = provider;
  const request = {
    url: `${baseUrlOf(provider)}/model/${encodeURIComponent(model)}/${action}`,
    headers: upstreamHeaders(target, { authorization: apiKey && `Bearer ${apiKey}` }),
    body: Buffer.isBuffer(content) ? content : writeJsonBytes(content),
  };
  if (!accessKeyId || !secretAccessKey) return request;
  return sign(request, awsRegionOf(provider), { accessKeyId, secretAccessKey, sessionToken });
}
