// The app's backend. It serves the page and signs users in; their chats never pass through it.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import { buildSync } from "esbuild";
import { SignJWT } from "jose";

const { PORT = "3000", TURNLOG_URL = "http://127.0.0.1:8080", TURNLOG_AGENT = "demo", TURNLOG_JWT_SECRET } = process.env;
if (!TURNLOG_JWT_SECRET) throw new Error("Set TURNLOG_JWT_SECRET to the secret that Turnlog has.");

process.chdir(import.meta.dirname);
const bundle = buildSync({ entryPoints: [`${import.meta.dirname}/app.jsx`], bundle: true, jsx: "automatic", minify: true, write: false }).outputFiles[0].text;
const files = new Map([
  ["/", ["text/html", readFileSync("index.html", "utf8")]],
  ["/style.css", ["text/css", readFileSync("style.css", "utf8")]],
  ["/app.js", ["text/javascript", bundle]],
]);

/** This believes any name. A real app checks a password or a cookie first. @param {string} name */
async function signIn(name) {
  const token = await new SignJWT()
    .setProtectedHeader({ alg: "HS256" })
    .setSubject(name)
    .setExpirationTime("1h")
    .sign(new TextEncoder().encode(TURNLOG_JWT_SECRET));
  return JSON.stringify({ name, token, url: TURNLOG_URL, agent: TURNLOG_AGENT });
}

createServer(async (request, response) => {
  const [path, query] = String(request.url).split("?");
  const name = new URLSearchParams(query).get("name");
  const [type, body] = path === "/sign-in" && name ? ["application/json", await signIn(name)] : (files.get(path) ?? ["text/plain"]);
  response.writeHead(body ? 200 : 404, { "Content-Type": `${type}; charset=utf-8` }).end(body);
}).listen(Number(PORT), "127.0.0.1", () => console.log(`http://localhost:${PORT}`));
