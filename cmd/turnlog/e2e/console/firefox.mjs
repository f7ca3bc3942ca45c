// The console's main path in Firefox, over WebDriver BiDi. Usage: node firefox.mjs FIREFOX URL TOKEN PHOTO
import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";

const [executablePath, url, token, photo] = process.argv.slice(2);
const timeout = 90_000;
const said = ".said .bubble", answers = ".events .step > .prose", live = ".live .step";

const browser = await puppeteer.launch({
  browser: "firefox", executablePath, timeout, defaultViewport: { width: 1280, height: 860 },
  extraPrefsFirefox: {
    "network.dns.disabled": true, "network.proxy.type": 0, // No name resolves, so nothing leaves this machine.
    "ui.prefersReducedMotion": 1,
  },
});
const [page] = await browser.pages();
const exceptions = [];
page.on("pageerror", (error) => exceptions.push(error));
page.setDefaultTimeout(timeout);

const until = (holds, ...args) => page.waitForFunction(holds, { polling: 50 }, ...args);
const shows = (selector, text) => until((s, t) => [...document.querySelectorAll(s)].some((e) => e.textContent.trim() === t), selector, text);
const showsPhoto = (selector) => until((s) => document.querySelector(s)?.naturalWidth === 1300, selector);
const click = (selector) => page.locator(`${selector}:not([aria-disabled=true], [aria-busy=true])`).click();

async function write(selector, text) {
  await click(selector);
  await page.keyboard.type(text);
}

async function enter(selector, text) {
  await write(selector, text);
  await page.keyboard.press("Enter");
}

/** Waits for more than so many chunks of /slow, which must be in order, each once. */
async function counted(selector, least) {
  const chunks = await (await until((s, n) => {
    const chunks = document.querySelector(s)?.textContent.trim().split(/\s+/);
    return chunks?.length > n && chunks;
  }, selector, least)).jsonValue();
  assert.deepEqual(chunks, chunks.map((_, i) => `c${i}`));
  return chunks.length;
}

try {
  console.log("sign in and send");
  await page.goto(url);
  await enter("#token", token);
  await enter("#message", "hello **there**");
  await shows(`${answers} strong`, "there");

  console.log("an answer streams through a reload, and stops");
  await enter("#message", "/slow 100000");
  const before = await counted(live, 10);
  await page.reload();
  await counted(live, await counted(live, before));
  await click(".stop");
  await shows(".notice", "Stopped.");

  console.log("a draft with a photo outlasts a reload, and is sent");
  await (await page.$("input[type=file]")).uploadFile(photo);
  await showsPhoto(".previews img");
  await write("#message", "look: 京都");
  await page.reload();
  await until(() => document.querySelector("#message")?.value === "look: 京都");
  await showsPhoto(".previews img");
  await click(".send");
  await shows(said, "look: 京都");
  await showsPhoto(".said img");
  await shows(answers, "look: 京都");

  console.log("a gate is approved");
  await enter("#message", "/tool");
  await shows(".sessions .state", "Needs you");
  await click(".gate .primary");
  await shows(answers, "tool said: deploy ok");
  assert.deepEqual(exceptions, []);
} catch (error) {
  console.log("The page ends with:", await page.evaluate(() => document.body.innerText.slice(-2000)), exceptions);
  throw error;
} finally {
  await browser.close();
}
