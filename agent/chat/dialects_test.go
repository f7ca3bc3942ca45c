package chat

import (
	"regexp"
	"strings"

	"github.com/turnlog/turnlog/journal/event"
)

func usageChunk(usage string) string { return `{"choices":[],"usage":{` + usage + `}}` }

func openAIError(status int, message, more string) response {
	return refuse(status, `{"error":{"message":"`+message+`","type":"invalid_request_error"`+more+`}}`)
}

func anthropicError(kind, message string) string {
	return `{"type":"error","error":{"type":"` + kind + `","message":"` + message + `"}}`
}

func googleError(status int, more string) response { return refuse(status, `[{"error":{`+more+`}}]`) }

var claudeCall = events(
	"event: message_start\n"+`data: {"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":40,"cache_creation_input_tokens":5,"output_tokens":1}}}`,
	`{"type":"ping"}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"嗯, "}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"so"}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"c2ln"}}`,
	`{"type":"content_block_stop","index":0}`,
	`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"aGlk"}}`,
	`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":""}}`,
	`{"type":"content_block_delta","index":2,"delta":{"type":"text_delta","text":"Wait."}}`,
	`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"toolu_1","name":"t__echo","input":{}}}`,
	`{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":"{\"text\":"}}`,
	`{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":"\"ann\"}"}}`,
	`{"type":"content_block_stop","index":3}`,
	`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":9,"output_tokens_details":{"thinking_tokens":4}}}`,
	`{"type":"message_stop"}`)

var claudeUsage = event.Usage{InputTokens: 3, CacheReadTokens: 40, CacheCreationTokens: 5, OutputTokens: 9, ReasoningTokens: 4}

const claudeBlocks = `[{"signature":"c2ln","thinking":"嗯, so","type":"thinking"},{"data":"aGlk","type":"redacted_thinking"},` +
	`{"text":"Wait.","type":"text"},{"id":"toolu_1","input":{"text":"ann"},"name":"t__echo","type":"tool_use"}]`

var gptCall = events(
	`{"type":"response.created","response":{"status":"in_progress","error":null,"usage":null}}`,
	`{"type":"response.output_item.added","output_index":0,"item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"ha"}}`,
	`{"type":"response.reasoning_summary_text.delta","output_index":0,"item_id":"rs_1","delta":"hm"}`,
	`{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"whole"}}`,
	`{"type":"response.output_item.added","output_index":1,"item":{"type":"message","id":"msg_1","role":"assistant","content":[]}}`,
	`{"type":"response.output_text.delta","output_index":1,"item_id":"msg_1","delta":"Wait."}`,
	`{"type":"response.output_item.done","output_index":1,"item":{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Wait."}]}}`,
	`{"type":"response.output_item.added","output_index":2,"item":{"type":"function_call","id":"fc_1","call_id":"call_1","name":"t__echo","arguments":""}}`,
	`{"type":"response.function_call_arguments.delta","output_index":2,"item_id":"fc_1","delta":"{\"text\":\"ann\"}"}`,
	`{"type":"response.output_item.done","output_index":2,"item":{"type":"function_call","id":"fc_1","call_id":"call_1","name":"t__echo","arguments":"{\"text\":\"ann\"}"}}`,
	`{"type":"response.completed","response":{"status":"completed","output":[{"type":"function_call","id":"fc_1","call_id":"call_1","name":"t__echo","arguments":"{}"}],`+
		`"usage":{"input_tokens":10,"input_tokens_details":{"cached_tokens":4},"output_tokens":9,"output_tokens_details":{"reasoning_tokens":3}}}}`)

const llamaOverflow = `{"code":400,"message":"the request exceeds the available context size, try increasing it","type":"exceed_context_size_error"}`

// dialects imitate servers after their makers' documentation and the bug reports of other clients.
var dialects = map[string]dialect{
	"OpenAI, Chat Completions": {
		opts: Options{URL: "/v1/", MaxTokens: 500, Temperature: new(0.0)}, uri: "/v1/chat/completions",
		rules: []rule{
			{has(`"max_tokens"`), openAIError(400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", `,"param":"max_tokens"`)},
			{has(`"temperature"`), openAIError(400, "Unsupported value: 'temperature' does not support 0 with this model.", `,"param":"temperature"`)},
			{lacks(`"reasoning_effort":"none"`), openAIError(400, "Function tools with reasoning_effort are not supported for m in /v1/chat/completions.", "")},
		},
		call: events(
			delta(`"role":"assistant","content":null,"refusal":null,"tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"t__echo","arguments":""}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":"{\"text\":\"ann\"}"}}]`), finish("tool_calls"),
			usageChunk(`"prompt_tokens":10,"completion_tokens":9,"total_tokens":19,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":1}`), "[DONE]"),
		usage:   event.Usage{InputTokens: 5, CacheReadTokens: 4, CacheCreationTokens: 1, OutputTokens: 9},
		back:    []string{`"max_completion_tokens":500`},
		passing: []response{refuse(429, `{"error":{"code":"rate_limit_exceeded"}}`), events(`{"error":{"message":"The server had an error.","type":"server_error"}}`)},
		tooLong: []response{
			openAIError(400, "Input tokens exceed the configured limit.", `,"code":"context_length_exceeded"`),
			refuse(429, `{"error":{"message":"Request too large for m on tokens per min (TPM): Limit 1000, Requested 3000."}}`),
		},
		failures: map[string]response{"account's credit": refuse(429, `{"error":{"code":"insufficient_quota"}}`)},
	},
	"OpenAI, Responses": {
		opts: Options{API: Responses, URL: "/v1", ReasoningEffort: "low"}, uri: "/v1/responses",
		call: gptCall, thinking: "hm", usage: event.Usage{InputTokens: 6, CacheReadTokens: 4, OutputTokens: 9, ReasoningTokens: 3},
		back: []string{
			`{"encrypted_content":"whole","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],"type":"reasoning"},{"content":[{"annotations":[],"text":"Wait."`,
			`"id":"msg_1","phase":"commentary"`, `"call_id":"call_1","id":"fc_1"`,
		},
		passing: []response{events(`{"type":"response.created"}`, `{"type":"response.failed","response":{"error":{"code":"server_error","message":"Oops."}}}`)},
		tooLong: []response{events(`{"type":"response.created"}`, `{"type":"error","error":{"type":"invalid_request_error","code":"context_length_exceeded"}}`)},
		failures: map[string]response{
			"output limit": events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"},"usage":{"output_tokens":99}}}`),
			"cut off":      events(`{"type":"response.output_text.delta","delta":"half"}`),
		},
	},
	"Azure": {
		opts: Options{URL: "/openai/deployments/d?api-version=2024-10-21", Headers: map[string]string{"api-key": "azure"}},
		uri:  "/openai/deployments/d/chat/completions?api-version=2024-10-21", header: "Api-Key: azure",
		rules: []rule{{has("stream_options"), openAIError(400, "Unrecognized request argument supplied: stream_options", "")}},
		call: events(`{"id":"","object":"","choices":[],"prompt_filter_results":[{"prompt_index":0}]}`, delta(annCall), finish("tool_calls"),
			`{"choices":[{"index":0,"finish_reason":null,"content_filter_offsets":{"check_offset":44}}],"usage":null}`, "[DONE]"),
		passing: []response{{status: 429, header: "Retry-After-Ms: 5", body: `{"error":{"code":"429"}}`}},
		failures: map[string]response{
			"content filter": events(delta(`"content":"Well"`), finish("content_filter"), "[DONE]"),
			"URL is wrong":   refuse(404, `{"error":{"code":"404","message":"Resource not found"}}`),
		},
	},
	"Anthropic": {
		opts: Options{API: Anthropic, ReasoningEffort: "high", Temperature: new(0.0)}, uri: "/v1/messages", header: "X-Api-Key: " + testKey,
		rules: []rule{{has(`"temperature"`), refuse(400, anthropicError("invalid_request_error", "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode."))}},
		call:  claudeCall, thinking: "嗯, so", usage: claudeUsage,
		back:    []string{claudeBlocks, `"thinking":{"type":"adaptive"}`},
		passing: []response{refuse(529, anthropicError("overloaded_error", "Overloaded")), events(`{"type":"message_start"}`, anthropicError("overloaded_error", "Overloaded"))},
		tooLong: []response{
			refuse(400, anthropicError("invalid_request_error", "prompt is too long: 3000 tokens > 1000 maximum")),
			refuse(413, anthropicError("request_too_large", "Request exceeds the maximum size")),
		},
		failures: map[string]response{
			"account's credit": refuse(400, anthropicError("invalid_request_error", "Your credit balance is too low to access the API.")),
			"content filter":   events(`{"type":"message_delta","delta":{"stop_reason":"refusal"}}`, `{"type":"message_stop"}`),
		},
	},
	"Anthropic, a model that needs a budget": {
		opts: Options{API: Anthropic, URL: "/v1", ReasoningEffort: "medium"}, uri: "/v1/messages", header: "Anthropic-Version: 2023-06-01",
		rules: []rule{{has("adaptive"), refuse(400, anthropicError("invalid_request_error", "adaptive thinking is not supported on this model"))}},
		call:  claudeCall, thinking: "嗯, so", usage: claudeUsage,
		back: []string{claudeBlocks, `"thinking":{"budget_tokens":4096,"type":"enabled"}`},
	},
	"Gemini": {
		opts: Options{URL: "/v1beta/openai/"}, uri: "/v1beta/openai/chat/completions",
		call: events(`{"choices":[{"index":0,"finish_reason":"stop","delta":{"role":"assistant","tool_calls":[{"extra_content":{"google":{"thought_signature":"c2lnbmVk"}},`+
			`"id":"","type":"function","function":{"name":"t__echo","arguments":"{\"text\":\"ann\"}"}}]}}],"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":19}}`, "[DONE]"),
		usage: event.Usage{InputTokens: 10, OutputTokens: 9, ReasoningTokens: 7},
		back:  []string{`"tool_calls":[{"extra_content":{"google":{"thought_signature":"c2lnbmVk"}},"function"`},
		passing: []response{
			googleError(429, `"code":429,"status":"RESOURCE_EXHAUSTED","details":[{"retryDelay":"0.01s"}]`),
			events("[{\n  \"error\": {\n    \"code\": 503,\n    \"message\": \"The model is overloaded.\"\n  }\n}\n]"),
			events(finish("function_call_filter: MALFORMED_FUNCTION_CALL"), "[DONE]"),
		},
		tooLong: []response{googleError(400, `"code":400,"message":"The input token count (3000) exceeds the maximum number of tokens allowed (1000)."`)},
		failures: map[string]response{
			"refused the API key": googleError(400, `"code":400,"message":"API key not valid. Please pass a valid API key."`),
			"rate limit":          googleError(429, `"code":429,"details":[{"retryDelay":"3600s"}]`),
		},
	},
	"Mistral": {
		rules: []rule{
			{has("stream_options"), refuse(422, `{"object":"error","message":{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}}`)},
			{has("reasoning_content"), refuse(422, `{"object":"error","message":{"detail":[{"type":"extra_forbidden","loc":["body","messages",2,"assistant","reasoning_content"]}]}}`)},
			{has(`"call_1"`), refuse(400, `{"object":"error","message":"Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.","code":"3280"}`)},
		},
		call: events(delta(`"index":0,"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]`), delta(`"content":[{"type":"text","text":"Wait."}]`),
			`{"choices":[{"delta":{"content":"",`+annCall+`},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":10,"completion_tokens":9,"total_tokens":19}}`, "[DONE]"),
		thinking: "hm", usage: event.Usage{InputTokens: 10, OutputTokens: 9},
		back:     []string{`"content":[{"thinking":[{"text":"hm","type":"text"}],"type":"thinking"},{"text":"Wait.","type":"text"}]`},
		tooLong:  []response{refuse(400, `{"object":"error","message":"Prompt contains 3000 tokens, too large for model with 1000 maximum context length"}`)},
		failures: map[string]response{"output limit": events(delta(`"content":"Well"`), finish("model_length"), "[DONE]")},
	},
	"DeepSeek": {
		rules: []rule{{
			func(body string) bool {
				return strings.Count(body, `"role":"assistant"`) > strings.Count(body, `"reasoning_content"`)
			},
			openAIError(400, "The `reasoning_content` in the thinking mode must be passed back to the API.", ""),
		}},
		call: events(": keep-alive", delta(`"content":null,"reasoning_content":"hm"`), delta(annCall), finish("tool_calls"),
			usageChunk(`"prompt_tokens":10,"completion_tokens":9,"prompt_cache_hit_tokens":4`), "[DONE]"),
		thinking: "hm", usage: event.Usage{InputTokens: 6, CacheReadTokens: 4, OutputTokens: 9},
		back:    []string{`"reasoning_content":"hm"`},
		passing: []response{events(finish("insufficient_system_resource"), "[DONE]")},
		failures: map[string]response{
			"cut off":          events(delta(`"content":"Well"`), finish("insufficient_system_resource"), "[DONE]"),
			"was cut":          events(delta(`"content":"Well"`), finish("aborted"), "[DONE]"),
			"account's credit": refuse(402, `{"error":{"message":"Insufficient Balance"}}`),
		},
	},
	"OpenRouter": {
		call: events(": OPENROUTER PROCESSING",
			delta(`"reasoning":"h","reasoning_details":[{"type":"reasoning.text","text":"h","signature":"","format":"f","index":0}]`),
			delta(`"reasoning":"m","reasoning_details":[{"type":"reasoning.text","text":"m","format":"f","index":0}]`),
			delta(`"reasoning":null,"reasoning_details":[{"type":"reasoning.text","signature":"c2ln","format":"f","index":0}]`),
			delta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"aGlk","index":0}],`+annCall), delta(`"reasoning_details":[]`),
			finish("tool_calls"), finish("tool_calls"), usageChunk(`"prompt_tokens":10,"completion_tokens":9,"cost":0.00014`), "[DONE]"),
		thinking: "hm", usage: event.Usage{InputTokens: 10, OutputTokens: 9}, cost: 0.00014,
		back: []string{`"reasoning":"hm","reasoning_details":[{"format":"f","index":0,"signature":"c2ln","text":"hm","type":"reasoning.text"},` +
			`{"data":"aGlk","index":0,"type":"reasoning.encrypted"}]`},
		passing: []response{
			events(": OPENROUTER PROCESSING", `{"error":{"code":502,"message":"Provider disconnected"},"choices":[{"delta":{"content":""},"finish_reason":"error"}]}`),
			{body: "\n  \n" + `{"error":{"code":429,"message":"Rate limited upstream"}}`},
		},
		tooLong:  []response{refuse(400, `{"error":{"code":400,"message":"Provider returned error","metadata":{"raw":"{\"error\":\"no\"}"}}}`)},
		failures: map[string]response{"does not take tools": refuse(404, `{"error":{"code":404,"message":"No endpoints found that support tool use."}}`)},
	},
	"Groq": {
		opts: Options{ReasoningEffort: "low"},
		rules: []rule{
			{has("reasoning_effort"), openAIError(400, "`reasoning_effort` is not supported with this model", "")},
			{regexp.MustCompile(`"reasoning(_content)?"|"channel"`).MatchString, openAIError(400, "'messages.2' : for 'role:assistant' property 'reasoning' is unsupported", "")},
		},
		call: events(delta(`"reasoning":"hm","channel":"analysis"`), delta(annCall),
			`{"choices":[{"delta":{},"finish_reason":"tool_calls"}],"x_groq":{"usage":{"queue_time":0.05,"prompt_tokens":10,"completion_tokens":9}}}`, "[DONE]"),
		thinking: "hm", usage: event.Usage{InputTokens: 10, OutputTokens: 9},
		passing: []response{events("event: error\n" + `data: {"error":{"type":"invalid_request_error","code":"tool_use_failed","status_code":400}}`)},
		tooLong: []response{refuse(413, `{"error":{"message":"Limit 1000, Requested 3000","type":"tokens","code":"rate_limit_exceeded"}}`)},
	},
	"xAI": {
		opts:  Options{ReasoningEffort: "high"},
		rules: []rule{{has("reasoning_effort"), refuse(400, `{"code":"Client specified an invalid argument","error":"Model m does not support parameter reasoningEffort."}`)}},
		call: events(delta(`"reasoning_content":"hm"`), delta(annCall), finish("tool_calls"),
			usageChunk(`"prompt_tokens":10,"completion_tokens":2,"total_tokens":19,"completion_tokens_details":{"reasoning_tokens":7}`), "[DONE]"),
		thinking: "hm", usage: event.Usage{InputTokens: 10, OutputTokens: 9, ReasoningTokens: 7},
		tooLong:  []response{refuse(400, `{"error":"This model's maximum prompt length is 1000 but the request contains 3000 tokens."}`)},
		failures: map[string]response{"refused the API key": refuse(400, `{"error":"Incorrect API key provided: `+testKey+`."}`)},
	},
	"Ollama": {
		opts:     Options{ReasoningEffort: "low"},
		rules:    []rule{{has("reasoning_effort"), openAIError(400, `\"m\" does not support thinking`, "")}},
		call:     events(delta(`"role":"assistant","content":"","reasoning":"hm"`), delta(`"content":"",`+annCall), finish("stop"), "[DONE]"),
		thinking: "hm", back: []string{`"reasoning":"hm"`},
		failures: map[string]response{
			"no such model":       refuse(404, `{"error":{"message":"model \"m\" not found, try pulling it first","type":"api_error"}}`),
			"does not take tools": openAIError(400, "m does not support tools", ""),
		},
	},
	"llama.cpp": {
		rules: []rule{{has(`"role":"system"`), refuse(500, `{"error":{"code":500,"message":"System role not supported","type":"server_error"}}`)}},
		call: events(delta(`"role":"assistant","content":null`), delta(`"tool_calls":[{"index":0,"id":"x","function":{"name":"t__echo","arguments":"{"}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":"\"text\":\"ann\"}"}}]`), finish("tool_calls"), "[DONE]"),
		back:    []string{`"content":"Be brief.\n\ngo"`},
		passing: []response{refuse(503, `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`)},
		tooLong: []response{refuse(400, `{"error":`+llamaOverflow+`}`)},
	},
	"llama.cpp, Responses": {
		opts: Options{API: Responses, MaxTokens: 50}, uri: "/responses",
		call: events(
			`{"type":"response.output_item.added","item":{"type":"function_call","call_id":"fc_1","name":"t__echo","arguments":""}}`,
			`{"type":"response.function_call_arguments.delta","item_id":"fc_1","delta":"{\"text\":\"ann\"}"}`,
			`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"fc_1","name":"t__echo","arguments":"{\"text\":\"ann\"}"}}`,
			`{"type":"response.completed","response":{"status":"completed"}}`),
		failures: map[string]response{"output limit": events(`{"type":"response.output_text.delta","delta":"half"}`,
			`{"type":"response.completed","response":{"status":"completed","usage":{"output_tokens":50}}}`)},
	},
	"llama.cpp before May 2025": {
		rules: []rule{{regexp.MustCompile(`"stream":true.*"tools"`).MatchString, refuse(500, `{"error":{"code":500,"message":"Cannot use tools with stream"}}`)}},
		call: response{body: `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","content":null,` +
			`"tool_calls":[{"id":"","function":{"name":"t__echo","arguments":{"text":"ann"}}}]}}]}`},
		tooLong:  []response{events("error: "+llamaOverflow, "[DONE]")},
		failures: map[string]response{"--jinja": refuse(500, `{"error":{"code":500,"message":"tools param requires --jinja flag"}}`)},
	},
	"vLLM": {
		opts: Options{MaxTokens: 500},
		call: events(delta(`"reasoning":"hm","reasoning_content":"hm"`),
			delta(`"tool_calls":[{"index":0,"id":"chatcmpl-tool-1","function":{"name":"t__echo"}}]`),
			delta(`"tool_calls":[{"index":0,"id":null,"function":{"name":null,"arguments":"{\"text\": \"ann"}}]`),
			delta(`"content":"","tool_calls":[{"index":0,"function":{"arguments":"{\"text\":\"ann\"}"}}]`), finish("tool_calls"), "[DONE]"),
		thinking: "hm", back: []string{`"max_tokens":500`},
		tooLong: []response{
			refuse(400, `{"object":"error","message":"'max_tokens' or 'max_completion_tokens' is too large. This model's maximum context length is 1000 tokens","code":400}`),
			events(`{"object":"error","message":"The decoder prompt (length 3000) is longer than the maximum model length of 1000.","code":400}`, "[DONE]"),
		},
		failures: map[string]response{
			"--enable-auto-tool-choice": refuse(400, `{"object":"error","message":"\"auto\" tool choice requires --enable-auto-tool-choice"}`),
			"cut off":                   events(delta(`"content":"Well"`), finish("abort"), "[DONE]"),
		},
	},
}
