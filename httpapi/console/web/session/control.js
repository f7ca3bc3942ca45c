import { call, insist, isRefusal } from "../net/api.js";

/**
 * Posts to one of a session's control routes, and restores the session first if it is only stored.
 * With a key, the request is repeated until the server answers, and takes effect once.
 * @param {string} id
 * @param {string} route
 * @param {unknown} [body]
 * @param {string} [key]
 * @param {AbortSignal} [signal]
 */
export async function control(id, route, body, key, signal) {
  const path = `v1/sessions/${id}`;
  const post = key ? insist : call;
  // The server may restart again between the restore and the request.
  for (let restores = 0; ; restores++) {
    try {
      return await post("POST", `${path}/${route}`, { body, headers: key ? { "Idempotency-Key": key } : {}, signal });
    } catch (error) {
      if (!isRefusal(error, "session_not_found") || restores === 3) throw error;
    }
    await post("POST", `${path}/restore`, { signal });
  }
}
