// Runs scenarios of the conformance suite through a proxy that adds the token, which the suite
// cannot send. Every other header passes as it is, `Host` and `Origin` too.
// Usage: conformance.js SUITE URL SCENARIO..., with the token in TOKEN.
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const http = require("node:http");

const [suite, url, ...scenarios] = process.argv.slice(2);

const proxy = http.createServer((request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${process.env.TOKEN}` };
  const onward = http.request(url, { method: request.method, headers }, (answer) => {
    answer.pipe(response.writeHead(answer.statusCode, answer.headers));
  });
  request.pipe(onward.on("error", () => response.destroy()));
});

proxy.listen(0, "127.0.0.1", async () => {
  const front = `http://127.0.0.1:${proxy.address().port}/mcp`;
  for (const scenario of scenarios) {
    const flags = ["server", "--url", front, "--scenario", scenario];
    const [code] = await once(spawn(process.execPath, [suite, ...flags], { stdio: "inherit" }), "exit");
    if (code !== 0) process.exit(1);
  }
  process.exit(0);
});
