// The shared worker in which one hub serves all tabs.

import { admit } from "./hub.js";

addEventListener("connect", (event) => admit(/** @type {MessageEvent} */ (event).ports[0]));
