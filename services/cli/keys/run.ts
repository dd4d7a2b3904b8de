import { OperatorError } from '../../../packages/base/errors.ts';
import { toTable } from '../../../packages/base/tables.ts';
import { nameSchema } from '../../../packages/base/text.ts';
import { AdminClient, type AdminOptions, type AdminRequest } from '../admin-client.ts';
import { type SettingOptions, settingsOf, timeOf } from './settings.ts';

export type KeyCommand = 'create' | 'list' | 'change' | 'rotate' | 'expire' | 'revoke';

type Options = AdminOptions & SettingOptions & Partial<Record<'tenant' | 'name' | 'format' | 'grace' | 'at', string>>;

interface Key extends Record<'tenant' | 'name' | 'status' | 'owner', string> {
  user?: string;
  models?: string[];
  limits: { id: string }[];
  expiresAt?: string;
  graceUntil: string | null;
  secret?: string;
}

/** The arguments stand for whichever of the tenant and the name no option gives. */
function addressOf(args: string[], { tenant, name }: Options): { tenant?: string; name?: string } {
  const rest = args.flatMap((argument) => argument.split('/'));
  const address = { tenant: tenant ?? rest.shift(), name: name ?? rest.shift() };
  if (rest.length > 0) throw new OperatorError('Name the tenant and the key once each: as arguments, or as options');
  for (const [part, value] of Object.entries(address)) {
    const problem = nameSchema.optional().safeParse(value).error?.issues[0];
    if (problem !== undefined) throw new OperatorError(`The ${part} ${problem.message}`);
  }
  return address;
}

async function allPages<Item>(client: AdminClient, path: string): Promise<Item[]> {
  const items: Item[] = [];
  let after: string | undefined;
  do {
    const page = await client.json<{ data: Item[]; next: string | null }>(path, { query: { after } });
    items.push(...page.data);
    after = page.next ?? undefined;
  } while (after !== undefined);
  return items;
}

async function listKeys(client: AdminClient, only: string | undefined): Promise<Key[]> {
  const tenants = only === undefined ? await allPages<{ name: string }>(client, '/admin/tenants') : [{ name: only }];
  const keys: Key[][] = [];
  for (const { name } of tenants) keys.push(await allPages(client, `/admin/tenants/${name}/keys`));
  return keys.flat();
}

async function requestOf(command: KeyCommand, name: string, options: Options): Promise<[string, AdminRequest]> {
  const settings = await settingsOf(options);
  if (command === 'create') return ['', { body: { name, ...settings } }];
  if (command !== 'change') {
    return [`/${name}/${command}`, { body: { ...settings, grace: options.grace, at: timeOf(options.at) } }];
  }
  if (Object.keys(settings).length === 0) throw new OperatorError('Name something to change; --help lists the options');
  return [`/${name}`, { method: 'PATCH', body: settings }];
}

function tableOf(keys: Key[]): string {
  const hasUsers = keys.some(({ user }) => user !== undefined);
  const rows = keys.map(({ tenant, name, status, owner, models, limits, expiresAt, graceUntil, user }) => [
    tenant,
    name,
    graceUntil === null ? status : `${status}, old secret until ${graceUntil}`,
    owner,
    models === undefined ? 'all' : models.join(',') || 'none',
    limits.map(({ id }) => id).join(',') || null,
    expiresAt ?? null,
    ...(hasUsers ? [user ?? null] : []),
  ]);
  return toTable([
    ['tenant', 'name', 'status', 'owner', 'models', 'limits', 'expires', ...(hasUsers ? ['user'] : [])],
    ...rows,
  ]);
}

export async function runKeyCommand(command: KeyCommand, args: string[], options: Options): Promise<void> {
  const { tenant, name } = addressOf(args, options);
  const print = (body: object, table: string): void => {
    process.stdout.write(options.format === 'json' ? `${JSON.stringify(body, null, 2)}\n` : table);
  };
  if (command === 'list') {
    const data = await listKeys(await AdminClient.connect(options), tenant);
    return print({ data }, tableOf(data));
  }
  if (tenant === undefined || name === undefined) {
    throw new OperatorError(`Name the tenant and the key: tollgate keys ${command} TENANT NAME`);
  }
  const [path, request] = await requestOf(command, name, options);
  const key = await (await AdminClient.connect(options)).json<Key>(`/admin/tenants/${tenant}/keys${path}`, request);
  print(key, tableOf([key]) + (key.secret === undefined ? '' : `\nThe secret, shown only now:\n${key.secret}\n`));
}
