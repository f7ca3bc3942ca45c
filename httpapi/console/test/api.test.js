import assert from "node:assert/strict";
import { test } from "node:test";
import { call, insist, isRefusal, retrying, serverNow, signedOut } from "../web/net/api.js";
import { frames } from "../web/net/stream.js";
import { control } from "../web/session/control.js";

const refusal = (status, code, retryable) => Response.json({ error: { code, message: code, retryable } }, { status });

/** Answers requests with replies in turn, and lists each request's last path element and key. An Error is a dead network. */
function serve(t, ...replies) {
  const asked = [];
  t.mock.method(globalThis, "fetch", async (url, { headers }) => {
    asked.push([url.split("/").at(-1), headers["Idempotency-Key"]].join(" ").trim());
    const reply = replies.shift();
    if (reply instanceof Error) throw reply;
    return reply;
  });
  return asked;
}

test("a request is repeated while the server is away or busy", async (t) => {
  serve(t, new Error(), refusal(500, "internal", true), Response.json({ n: 1 }));
  const waiting = [];
  retrying.onChange((count) => waiting.push(count), t.signal);
  assert.deepEqual(await insist("GET", "x"), { n: 1 });
  assert.deepEqual(waiting, [1, 0]);
});

test("a refusal is not repeated, and a 401 signs the page out", async (t) => {
  for (const [status, code] of [[400, "invalid_body"], [429, "queue_full"], [500, "internal"], [401, "unauthorized"]]) {
    serve(t, refusal(status, code));
    await assert.rejects(insist("GET", "x"), (error) => isRefusal(error, code));
    assert.equal(signedOut.value, status === 401);
  }
});

test("a proxy's page and the relay's envelope are refusals too", async (t) => {
  serve(t, new Response("<html>", { status: 413 }), Response.json({ error: "closed", message: "it is closed" }, { status: 409 }));
  await assert.rejects(call("GET", "x"), { message: "The server answered with status 413." });
  await assert.rejects(call("GET", "x"), { code: "closed", message: "it is closed" });
});

test("a stored session is restored, and the request repeated with its key", async (t) => {
  const asked = serve(t, refusal(404, "session_not_found"), Response.json({}), Response.json({}));
  await control("s", "input", {}, "k");
  assert.deepEqual(asked, ["input k", "restore", "input k"]);
});

test("timeouts go by the server's clock", async (t) => {
  t.mock.timers.enable({ apis: ["Date"], now: 5000 });
  serve(t, Response.json({}, { headers: { Date: new Date(60_000).toUTCString() } }), Response.json({}));
  await call("GET", "x");
  await call("GET", "x");
  assert.equal(serverNow(), 60_000);
});

test("a stream gives the same frames wherever it is cut", async (t) => {
  const bytes = Buffer.from('event: enduring\nid: 4\ndata: {"a": "京"}\n\n: ping\n\nevent: ephemeral\ndata: 1\n\nevent: cut\ndata: off');
  for (let cut = 0; cut < bytes.length; cut++) {
    serve(t, new Response(ReadableStream.from([bytes.subarray(0, cut), bytes.subarray(cut)])));
    const got = (await Array.fromAsync(frames("x", t.signal))).flat().map(({ event, id, data }) => [event, id, data]);
    assert.deepEqual(got, [["enduring", "4", '{"a": "京"}'], ["ephemeral", "", "1"]]);
  }
});
