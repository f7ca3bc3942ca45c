// A chat route as the AI SDK's manual has it. It knows nothing of Turnlog. It prints its address.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { convertToModelMessages, createUIMessageStream, pipeUIMessageStreamToResponse, stepCountIs, streamText, tool, toUIMessageStream } from "ai";
import { z } from "zod";

const { DESK_URL } = process.env;
const model = createOpenAICompatible({ name: "scripted", baseURL: `${DESK_URL}/v1`, apiKey: "dummy" })("m");
const inputSchema = z.object({ note: z.string() });

function tools(writer) {
  // One at a time, since the model is told the results in the order in which they come.
  let last = Promise.resolve();
  const work = (name, note) => (last = last.then(async () => (await fetch(`${DESK_URL}/tools/${name}`, { method: "POST", body: note })).text()));
  return {
    lookup: tool({ inputSchema, execute: ({ note }) => work("lookup", note) }),
    pay: tool({ inputSchema, execute: ({ note }) => work("pay", note) }),
    locate: tool({ inputSchema }), // The client runs it.
    report: tool({
      inputSchema,
      execute: ({ note }) => {
        writer.write({ type: "data-report", id: "report", data: { report: "draft" } });
        writer.write({ type: "data-report", id: "report", data: { report: note } });
        return work("report", note);
      },
    }),
  };
}

const server = createServer(async (request, response) => {
  const { messages } = await json(request);
  const left = new AbortController();
  response.on("close", () => left.abort());
  const stream = createUIMessageStream({
    originalMessages: messages,
    onError: String,
    execute: async ({ writer }) => {
      const result = streamText({
        model,
        messages: await convertToModelMessages(messages),
        tools: tools(writer),
        toolApproval: { pay: "user-approval" },
        experimental_toolApprovalSecret: "a secret that only this route knows",
        stopWhen: stepCountIs(5),
        abortSignal: left.signal,
        maxRetries: 0,
      });
      writer.merge(toUIMessageStream({ stream: result.stream, onError: String }));
    },
  });
  pipeUIMessageStreamToResponse({ response, stream });
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
