// Tells the addresses that a provider reads with the operator's credentials from those that anybody can read.

export const STORED_FILE = 'stored file';
/** A web address in Cloud Storage. Vertex may read it as it does `gs://`, and others only if it is public or signed. */
export const BUCKET_OBJECT = 'bucket object';
/** Something of a cloud's project other than a file, such as a data store, a secret or a service account. */
export const CLOUD_RESOURCE = 'cloud resource';

const STORAGE_SCHEMES = new Set(['gs:', 's3:', 'oss:', 'file:']);
/** A provider's parser may take what the URL standard does not. */
const UNPARSED_STORAGE = /^\s*(?:files\/|(?:gs|s3|oss|file):)/i;
const GEMINI_HOST = /^generativelanguage\.googleapis\.com\.?$/;
const BUCKET_HOST = /(?:^|\.)storage\.(?:(?:mtls\.)?(?:googleapis|cloud\.google)|[a-z\d-]+\.rep\.googleapis)\.com\.?$/;
const WEB_ADDRESS = /^(?:https?:\/\/|data:)/i;

/** Undefined unless a provider may read the address with the operator's credentials, as it does `gs://`. */
export function kindOfAddress(address: string): string | undefined {
  if (address.startsWith('data:')) return undefined;
  if (!URL.canParse(address)) return UNPARSED_STORAGE.test(address) ? STORED_FILE : undefined;
  const { protocol, hostname } = new URL(address);
  if (STORAGE_SCHEMES.has(protocol) || GEMINI_HOST.test(hostname)) return STORED_FILE;
  return BUCKET_HOST.test(hostname) ? BUCKET_OBJECT : undefined;
}

/** For a field that can only name a file. Whatever is not on the web, such as a bare id, is the provider's. */
export function kindOfFileUri(uri: string): string | undefined {
  return WEB_ADDRESS.test(uri) && URL.canParse(uri) ? kindOfAddress(uri) : STORED_FILE;
}
