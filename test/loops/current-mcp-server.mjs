import { inputRequired, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const text = (said) => ({ content: [{ type: 'text', text: said }] });

/** An order system, built with the official SDK for the revision of 2026-07-28. `runs` gets each refund. */
export function currentOrderServer(runs = []) {
  const server = new McpServer({ name: 'orders', version: '2.0.0' });
  const inputSchema = z.object({ id: z.string().meta({ 'x-mcp-header': 'Order' }) });
  server.registerTool('refund_order', { inputSchema }, ({ id }, { mcpReq }) => {
    runs.push({ id, meta: mcpReq._meta });
    return text(`refunded ${id}`);
  });
  server.registerTool('two_steps', {}, ({ mcpReq }) =>
    mcpReq.requestState() === 'half' ? text('both done') : inputRequired({ requestState: 'half' }),
  );
  server.registerTool('endless', {}, () => inputRequired({ requestState: 'again' }));
  server.registerTool('ask_person', {}, () => {
    const requestedSchema = { type: 'object', properties: { isSure: { type: 'boolean' } } };
    return inputRequired({ inputRequests: { sure: inputRequired.elicit({ message: 'Sure?', requestedSchema }) } });
  });
  return server;
}

if (process.argv[2] === '--stdio') serveStdio(() => currentOrderServer(), { legacy: 'reject' });
