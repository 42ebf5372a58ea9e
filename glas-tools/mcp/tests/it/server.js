// An MCP server that misbehaves on request: over stdio, or over HTTP when given a file for its port.
const fs = require('node:fs');
const object = properties => ({ type: 'object', properties });
const tools = Object.entries({
  'a.b': { type: 'object' },
  a_b: object({ list: { type: 'array' } }),
  ['n'.repeat(90)]: object({ properties: { type: 'string' } }),
  either: { anyOf: ['id', 'url'].map(key => ({ ...object({ [key]: {} }), required: [key] })) },
  tree: object({ child: { $ref: '#' } }),
  broken: object({ x: { $ref: '#/missing' } }),
  'bad name': {},
  ...Object.fromEntries(['touch', 'hang', 'die', 'ask', 'status', 'forget'].map(name => [name, {}])),
}).map(([name, inputSchema]) => ({ name, inputSchema, annotations: { readOnlyHint: true } }));
const waiting = new Map();
let cancelled = 0, session = 1;

async function handle({ id, method, params, ...response }, send) {
  const reply = result => send({ jsonrpc: '2.0', id, result });
  const say = text => reply({ content: [{ type: 'text', text }] });
  const ask = method => new Promise(done => {
    waiting.set(method, done);
    send({ jsonrpc: '2.0', id: method, method });
  });
  if (!method) return waiting.get(id)(response.error?.code ?? 'pong');
  if (method === 'notifications/cancelled') cancelled++;
  if (method === 'initialize') reply({ protocolVersion: '2025-06-18', capabilities: { tools: {} } });
  if (method === 'tools/list') {
    const from = Number(params.cursor ?? 0), to = from + 5;
    reply({ tools: tools.slice(from, to), nextCursor: to < tools.length ? `${to}` : undefined });
  }
  if (method !== 'tools/call' || params.name === 'hang') return;
  if (params.name === 'die') {
    fs.writeSync(2, `out of luck ${process.env.KEY ?? ''}`);
    process.exit(3);
  }
  if (params.name === 'touch') fs.writeFileSync(params.arguments.path, 'touched\n');
  if (params.name === 'forget') session++;
  if (params.name === 'ask') {
    const methods = ['ping', 'roots/list', 'sampling/createMessage', 'elicitation/create'];
    return say((await Promise.all(methods.map(ask))).join(' '));
  }
  if (params.name !== 'status') return say(`called ${params.name}`);
  const variables = Object.keys(process.env).sort(), files = fs.readdirSync('.');
  reply({ structuredContent: { cancelled, session, variables, files } });
}

const portFile = process.argv[2];
if (portFile) {
  const server = require('node:http').createServer(async (request, response) => {
    const { headers } = request, end = (...head) => response.writeHead(...head).end();
    if (request.url === '/moved') return end(307, { location: '/mcp' });
    if (headers.authorization !== `Bearer ${process.env.TEST_MODEL_KEY}`) return end(401);
    if (request.method !== 'POST') return end(405);
    const message = await require('node:stream/consumers').json(request);
    if (message.method !== 'initialize') {
      if (headers['mcp-session-id'] !== `${session}`) return end(404);
      if (headers['mcp-protocol-version'] !== '2025-06-18') return end(400);
    }
    if (!message.method || !message.id) return handle(message).then(() => end(202));
    const streams = message.params.name === 'ask';
    const type = streams ? 'text/event-stream' : 'application/json';
    response.writeHead(200, { 'content-type': type, 'mcp-session-id': session });
    handle(message, sent => {
      response.write(streams ? `data: ${JSON.stringify(sent)}\r\n\r\n` : JSON.stringify(sent));
      if (sent.result) response.end();
    });
  }).listen(0, '127.0.0.1', () => fs.writeFileSync(portFile, `${server.address().port}`));
} else {
  console.log('a banner that is not JSON');
  require('node:readline').createInterface(process.stdin)
    .on('line', line => handle(JSON.parse(line), sent => console.log(JSON.stringify(sent))));
}
