import assert from "node:assert/strict";
import { test } from "node:test";
import { backoff, Cell, coalesce, sleep } from "../web/lib/async.js";

test("triggers during a run make one more run, which their promises wait for", async () => {
  const log = [];
  const trigger = coalesce(async () => {
    log.push("start");
    await sleep(0);
    log.push("end");
  });
  trigger();
  trigger();
  await trigger();
  assert.deepEqual(log, ["start", "end", "start", "end"]);
});

test("a task that has failed can run again", async () => {
  let runs = 0;
  const trigger = coalesce(async () => assert.ok(runs++));
  await assert.rejects(trigger());
  await trigger();
  assert.equal(runs, 2);
});

test("a cell tells of each change until the signal aborts", () => {
  const [cell, seen, stop] = [new Cell(1), [], new AbortController()];
  cell.watch((value) => seen.push(value), stop.signal);
  for (const value of [1, 2, 2, 3]) cell.value = value;
  stop.abort();
  cell.value = 4;
  assert.deepEqual(seen, [1, 2, 3]);
});

test("waiting ends when the signal aborts", async () => {
  const stop = new AbortController();
  const waits = [sleep(1e9, stop.signal), new Cell(0).reaches(Boolean, stop.signal)];
  stop.abort();
  await Promise.all([...waits, sleep(1e9, stop.signal)]);
});

test("the pause between tries grows, up to two and a half seconds", () => {
  assert.ok(backoff(0) < backoff(2) && backoff(2) < backoff(4));
  assert.ok(backoff(10_000) <= 2500);
});
