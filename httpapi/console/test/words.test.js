import assert from "node:assert/strict";
import { test } from "node:test";
import { diff } from "../web/lib/diff.js";
import { literal, literalCommand } from "../web/lib/format.js";
import { firstWords, hasBlocks, plainRefusal } from "../web/lib/words.js";

test("a title is the first words, without the marks before them", () => {
  for (const [text, want] of [
    ["# Plan", "Plan"], ["> ## Plan", "Plan"], ["```go", ""], ["```go\r\n\r\n  main()\r\n```", "main()"], ["~~~\n#\nx", "x"],
    ["```ls``` fails", "ls fails"], ["#include <a>", "#include <a>"], ["#12 is open", "#12 is open"], ["😀".repeat(99), "😀".repeat(80)],
  ]) assert.equal(firstWords(text), want);
});

test("a user's text is rendered only if it has a code block or a table", () => {
  for (const text of ["a\n```\nb", "~~~sh\r\nb", "a|b\r\n:-|-:\r\n"]) assert.ok(hasBlocks(text), text);
  for (const text of ["2*3*4 __init__", "a | b - c", "---", "```a``` b"]) assert.ok(!hasBlocks(text), text);
});

test("refusals are in plain words", () => {
  for (const [code, message, want] of [
    ["invalid_body", "the body must be at most 1048576 bytes", "This is too long: the server takes at most 1 MiB."],
    ["invalid_body", "blocks[2]: this session's agent cannot take this audio block", "this session's agent cannot take this audio block"],
    ["invalid_body", "max_tokens must be 1 or more", "max tokens must be 1 or more"],
    ["gate_action_invalid", "action must be one of the gate's controls", "The agent does not take this answer."],
    [undefined, "anything else", "anything else"],
  ]) assert.equal(plainRefusal(code, message), want);
});

test("hidden characters are spelled out, but line ends and joiners stay", () => {
  assert.equal(literal("a\u202eb\rc\r\n\t👩‍💻"), "a\\u{202e}b\\u{d}c\r\n\t👩‍💻");
});

test("a diff holds both of its sides, and keeps what it can", () => {
  const lists = ["", "a", "abc", "cab", "aabbcc", "xbyc"].map((letters) => [...letters]);
  const without = (steps, fate) => steps.filter((step) => step.fate !== fate).map(({ line }) => line);
  for (const before of lists) {
    for (const after of lists) assert.deepEqual([without(diff(before, after), "added"), without(diff(before, after), "removed")], [before, after]);
  }
  assert.deepEqual(diff([..."abc"], [..."cab"]).map(({ fate }) => fate), ["added", "kept", "kept", "removed"]);
});

test("nothing invisible makes a command pass for a comment", () => {
  for (const code of ["200d", "200c", "fe0f", "34f", "3164", "e0100", "2028", "a0", "3000", "2800"]) {
    assert.equal(literalCommand(`ls ${String.fromCodePoint(parseInt(code, 16))}#; rm x`), `ls \\u{${code}}#; rm x`);
  }
  assert.equal(literalCommand("echo \\\r\nrm x"), "echo \\\\u{d}\nrm x");
  for (const text of ["echo 你好\n\tls", "❤️‍🔥 👩🏽‍💻", "می‌خواهم"]) assert.equal(literalCommand(text), text);
});
