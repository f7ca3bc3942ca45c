import assert from "node:assert/strict";
import { test } from "node:test";
import { Transcript } from "../web/session/transcript.js";

const entry = (journal_seq, type, fields) => ({ journal_seq, event: { type, ...fields } });

test("the newest turn is known without its start, and neither older events nor a rewind change it", () => {
  const transcript = new Transcript(() => {});
  transcript.prepend([entry(9, "StepDone", { turn_id: "b" })]);
  transcript.prepend([entry(1, "TurnStarted", { turn_id: "a" })]);
  transcript.prepend([entry(10, "Rewound", { turn_id: "a", from_journal_seq: 1 })]);
  assert.equal(transcript.turn.id, "b");
  transcript.append(entry(11, "TurnStarted", { turn_id: "c" }));
  assert.equal(transcript.turn.id, "c");
});

test("a new stream tells the running step anew, and does not double it", () => {
  const transcript = new Transcript(() => {});
  const say = (text) => transcript.append({ kind: "token_delta", delta: { chunk_type: "text", text } });
  say("one");
  transcript.expectRetelling();
  ["one ", "two"].forEach(say);
  assert.deepEqual(transcript.running.parts, [{ type: "text", Text: "one two" }]);
});
