// Keeping up with the server: by a run's event stream, or by asking again.

import { connection, path, request } from "./api.js";

const HIDDEN_PAUSE = 20_000;
const LONGEST_RETRY = 10_000;
/** Well above the time between the server's keep-alives. */
const SILENCE = 60_000;

/**
 * Ends after `millis`, or as soon as the tab is shown or hidden or `signal` aborts. A retry also
 * ends when another request finds that the server is back.
 */
function pause(millis, signal, isRetry = false) {
  return new Promise((resolve) => {
    const over = new AbortController();
    const end = () => (over.abort(), clearTimeout(timer), resolve());
    const timer = setTimeout(end, millis);
    document.addEventListener("visibilitychange", end, { signal: over.signal });
    signal.addEventListener("abort", end, { signal: over.signal });
    if (isRetry) connection.addEventListener("reached", end, { signal: over.signal });
  });
}

/** Runs `work` after every `millis` until `signal` aborts. A failed turn is left to the next. */
export async function every(millis, signal, work) {
  while (!signal.aborted) {
    await pause(document.hidden ? HIDDEN_PAUSE : millis, signal);
    if (!signal.aborted) await work().catch(() => {});
  }
}

/**
 * Gives a run's events to `hear(name, data)` until the last, and goes on after the last record
 * when the stream breaks. It adds the events `connected` and `disconnected`.
 */
export async function follow(runId, signal, hear) {
  let last = null;
  for (let failures = 0; !signal.aborted;) {
    // A browser has six connections to a server, so hidden tabs give theirs up.
    if (document.hidden) {
      await pause(HIDDEN_PAUSE, signal);
      continue;
    }
    const attempt = new AbortController();
    const stop = () => attempt.abort();
    document.addEventListener("visibilitychange", stop, { signal: attempt.signal });
    signal.addEventListener("abort", stop, { signal: attempt.signal });
    try {
      const headers = last && { "last-event-id": last };
      const response = await request(path`runs/${runId}/events`, {
        headers,
        signal: attempt.signal,
      });
      hear("connected");
      for await (const { id, event, data } of messages(response.body, stop)) {
        if (event === "closed") break;
        [last, failures] = [id ?? last, 0];
        hear(event, JSON.parse(data));
        if (event === "finished" || event === "aborted") return;
      }
    } catch (error) {
      if ([400, 401, 403, 404].includes(error.status) || error.code === "verification_failed")
        throw error;
    } finally {
      stop();
    }
    if (signal.aborted) return;
    hear("disconnected");
    await pause(Math.min(LONGEST_RETRY, 500 * 2 ** failures++), signal, true);
  }
}

/** The server writes each field of an event on one line. */
async function* messages(body, onSilence) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let [unended, message] = ["", {}];
  for (;;) {
    const timer = setTimeout(onSilence, SILENCE);
    const { done, value } = await reader.read().finally(() => clearTimeout(timer));
    if (done) return;
    const lines = value.split("\n");
    lines[0] = unended + lines[0];
    unended = lines.pop();
    for (const line of lines) {
      const [, name, text] = /^(id|event|data): ?(.*)$/s.exec(line) ?? [];
      if (name) message[name] = text;
      if (line) continue;
      if (message.data) yield message;
      message = {};
    }
  }
}
