import assert from "node:assert/strict";
import { test } from "node:test";
import { checkFile, readFile } from "../web/session/files.js";

test("a file's content says whether it is text", async () => {
  for (const [name, type, content, want] of [
    ["a.ts", "video/mp2t", "let 京", "text text/plain"], ["Makefile", "", "\ufeffall:\r\n", "text text/plain"],
    ["a.csv", "text/csv", "a,b", "text text/csv"], ["a.svg", "image/svg+xml", "<svg/>", "text text/plain"],
    ["a.pdf", "application/pdf", "%PDF-1.4", "binary application/pdf"], ["a", "", "a\0", "binary application/octet-stream"],
    ["latin.txt", "text/plain", Uint8Array.of(0xe9), "binary text/plain"], ["a.mp3", "audio/mpeg", "ID3", "audio audio/mpeg"],
  ]) {
    const { kind, file } = await readFile(new File([content], name, { type }));
    assert.equal(`${kind} ${file.type}`, want, name);
  }
});

test("a file that cannot be sent is refused with its cause", () => {
  const agent = { files: { kinds: ["image", "text"], max_bytes: 2048 } };
  const sized = (bytes, kind) => ({ kind, file: new File([new Uint8Array(bytes)], "a") });
  checkFile(agent, sized(2048, "text"));
  assert.throws(() => checkFile(agent, sized(3000)), { message: "“a” has 2.9 KiB, and the server takes at most 2 KiB." });
  assert.throws(() => checkFile(agent, sized(0)), { message: "“a” is empty." });
  assert.throws(() => checkFile(agent, sized(1, "audio")), { message: "This agent cannot take “a”. It takes images and text files." });
  assert.throws(() => checkFile({}, sized(1)), { message: "This agent takes no files." });
});
