import assert from "node:assert/strict";
import { test } from "node:test";
import { Asides } from "../web/session/asides.js";

test("a call gets its own asides in the journal's order, whichever is met first", () => {
  const call = { type: "call", execution: "a" };
  const [decided, changed] = ["PermissionDecided", "FilesChanged"].map((type) => ({ type, tool_execution_id: "a" }));
  const meetings = [
    (asides) => asides.add(9, decided),
    (asides) => asides.add(10, changed),
    (asides) => asides.add(11, { type: "FilesChanged", tool_execution_id: "b" }),
    (asides) => asides.meet({ parts: [{ type: "text" }, call] }),
  ];
  for (const order of [[0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 0, 2]]) {
    let last;
    const asides = new Asides((...told) => (last = told));
    for (const i of order) meetings[i](asides);
    assert.deepEqual(last, [call, [decided, changed]]);
  }
});
