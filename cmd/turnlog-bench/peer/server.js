// Relays a chat route's stream through resumable-stream, as an application does to let its clients resume.
// It reads no event, and stores none. Usage: REDIS_URL=URL node server.js PORT ROUTE
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createResumableStreamContext } from "resumable-stream";

const [port, route] = process.argv.slice(2);
const streams = createResumableStreamContext({ waitUntil: null });

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
async function relay(request, response) {
  const { body } = await fetch(route, { method: "POST", body: await text(request) });
  const stream = body && (await streams.createNewResumableStream(randomUUID(), () => body.pipeThrough(new TextDecoderStream())));
  response.writeHead(stream ? 200 : 502, { "Content-Type": "text/event-stream" });
  for await (const chunk of stream ?? []) response.write(chunk);
  response.end();
}

// A connection that Node closed for being idle would fail the next pass.
createServer({ keepAliveTimeout: 120_000 }, relay).listen(Number(port), "127.0.0.1");
