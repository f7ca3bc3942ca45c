// Opens pages of the console in turn, COUNT times each, and prints the milliseconds until each had drawn
// the answer LAST, as a JSON list for each page. Usage: node console.js CHROMIUM COUNT LAST URL...
import puppeteer from "puppeteer-core";

const [executablePath, count, last, ...urls] = process.argv.slice(2);
const timeout = 90_000;

/**
 * Runs in the page before its own scripts. The time counts from the start of the navigation.
 * @param {string} text of the last answer
 */
function timeAnswer(text) {
  function look() {
    const answer = [...document.querySelectorAll(".events .step > .prose")].at(-1);
    const { top = -1 } = answer?.getBoundingClientRect() ?? {};
    if (answer?.textContent.trim() !== text || top <= 0 || top >= innerHeight) requestAnimationFrame(look);
    else setTimeout(() => Object.assign(window, { openedAt: performance.now() })); // after this frame's paint
  }
  requestAnimationFrame(look);
}

const browser = await puppeteer.launch({
  executablePath, timeout, pipe: true, defaultViewport: { width: 1280, height: 860 },
  // The sandbox does not start as root. The only page is our own, since no name resolves.
  args: ["--no-sandbox", "--disable-gpu", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(timeout);
  await page.evaluateOnNewDocument(timeAnswer, last);

  /** @param {string} url */
  async function open(url) {
    await page.goto("about:blank"); // Otherwise only the hash would change.
    await page.goto(url);
    return (await page.waitForFunction(() => Reflect.get(window, "openedAt"), { polling: 100 })).jsonValue();
  }

  for (const url of urls) await open(url); // fills the browser's cache
  /** @type {number[][]} */
  const times = urls.map(() => []);
  for (let i = 0; i < Number(count); i++) {
    for (const [n, url] of urls.entries()) times[n].push(await open(url));
  }
  console.log(JSON.stringify(times));
} finally {
  await browser.close();
}
