package relay

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/relay/internal/rules"
)

func TestStaleRevisionsAndReviews(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		tb.a.ok("get_plan").has("version", 0, "revision_id", nil, "contract", nil)
		tb.a.call("submit_plan", "contract", contract("One"), "expected_parent_id", "x").refused(409, "REVISION_CONFLICT", "current_version", 0)
		first := tb.a.ok("submit_plan", "contract", contract("One"), "expected_parent_id", nil).answered(201).has("version", 1)
		tb.a.review(first, "approve").has("ok", true)

		conflict := []any{"current_revision_id", first.at("revision_id"), "current_version", 1}
		patch := []object{{"op": "replace", "path": "/summary", "value": "Two"}}
		tb.b.call("submit_plan", "contract", contract("Two")).refused(409, "REVISION_CONFLICT", conflict...)
		tb.b.call("patch_plan", "patch", patch, "expected_parent_id", "x").refused(409, "REVISION_CONFLICT", conflict...)
		second := tb.b.ok("patch_plan", "patch", patch, "expected_parent_id", first.at("revision_id")).has("version", 2)

		tb.b.review(first, "approve").refused(409, "STALE_CONTRACT_REVISION", "current_version", 2)
		tb.b.call("submit_review", "revision_id", second.at("revision_id"), "content_hash", first.at("content_hash"), "verdict", "approve").
			refused(409, "STALE_CONTRACT_REVISION")
		tb.b.review(second, "approve").has("status", "active")
		tb.owner.ok("get_plan").has("contract", contract("Two"), "content_hash", second.at("content_hash")).lists("reviews", "role", "b")
		tb.owner.ok("get_plan", "version", 1).has("contract", contract("One")).lists("reviews", "role", "a")
		tb.owner.call("get_plan", "version", 3).refused(404, "NOT_FOUND")
	})
}

func TestOneOfRacingRevisionsWins(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fixture) {
		tb := f.seated()
		parent := tb.a.ok("submit_plan", "contract", contract("Parent")).at("revision_id")
		race(t, 409, "REVISION_CONFLICT", func(i int) reply {
			return []party{tb.a, tb.b}[i%2].call("submit_plan", "contract", contract(fmt.Sprint(i)), "expected_parent_id", parent)
		})
		tb.a.ok("get_plan").has("version", 2)
	})
}

func TestBadContractsAndPatchesStoreNothing(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		tb.a.call("patch_plan", "patch", []object{}).refused(400, "INVALID_REQUEST")
		parent := tb.a.ok("submit_plan", "contract", contract(strings.Repeat("x", 1000))).at("revision_id")
		before := tb.a.everything()
		patch := func(steps ...object) reply {
			return tb.a.call("patch_plan", "expected_parent_id", parent, "patch", steps)
		}

		tb.a.call("submit_plan", "expected_parent_id", parent, "contract", contract("")).refused(400, "INVALID_CONTRACT").lists("errors", "pointer", "/summary")
		tb.a.call("submit_plan", "expected_parent_id", parent, "contract", contract(strings.Repeat("x", rules.MaxContractBytes))).refused(413, "PAYLOAD_TOO_LARGE")
		patch(object{"op": "replace", "path": "/tasks/0/owner", "value": "c"}).refused(400, "INVALID_CONTRACT").lists("errors", "pointer", "/tasks/0/owner")
		patch(object{"op": "remove", "path": "/tasks/9"}).refused(400, "INVALID_CONTRACT")
		patch(object{"op": "test", "path": "/summary", "value": "other"}).refused(400, "INVALID_CONTRACT")
		patch(object{"op": "explode", "path": "/summary"}).refused(400, "INVALID_REQUEST")
		nested, deep := strings.Repeat("[", rules.MaxPatchDepth)+strings.Repeat("]", rules.MaxPatchDepth), strings.Repeat("/0", rules.MaxPatchDepth+1)
		patch(object{"op": "add", "path": "/x", "value": json.RawMessage("[1e999," + nested + "]")}).refused(400, "INVALID_REQUEST")
		patch(object{"op": "remove", "path": deep}).refused(400, "INVALID_REQUEST")
		patch(object{"op": "move", "from": deep, "path": "/x"}).refused(400, "INVALID_REQUEST")
		doubling := []object{{"op": "copy", "from": "/tasks", "path": "/tasks/-"}}
		patch(slices.Repeat(doubling, 60)...).refused(413, "PAYLOAD_TOO_LARGE")
		patch(slices.Repeat([]object{{"op": "add", "path": "/summary", "value": "x"}}, rules.MaxPatchSteps+1)...).refused(413, "PAYLOAD_TOO_LARGE")
		if !sameJSON(before, tb.a.everything()) {
			f.t.Fatalf("something was stored")
		}
		patch(object{"op": "replace", "path": "", "value": contract("The deepest value that is of use")}).has("version", 2)
	})
}

func TestInstantVerifyNeedsNoRelay(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		f.stranger().ok("verify_contract", "contract", contract("Todos")).has("valid", true, "errors.#", 0)
		f.stranger().ok("verify_contract", "contract", object{}).answered(200).has("valid", false).lists("errors", "pointer", "/summary", "/tasks")
		f.stranger().call("verify_contract").refused(400, "INVALID_REQUEST")
		f.owner().ok("list_relays").has("relays.#", 0)
	})
}

func TestHandoffAndReadiness(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fixture) {
		tb := f.seated()
		tb.a.call("get_artifacts").refused(409, "SESSION_NOT_ACTIVE", "status", "active")
		manifest := tb.freeze().lists("artifacts", "name", "contract.json", "handoff-a.md", "handoff-b.md").lists("artifacts", "role", nil, "a", "b")
		manifest.has("artifacts.0.sha256", manifest.at("content_hash"))
		for _, tool := range []string{"submit_turn", "propose_decision"} {
			tb.a.call(tool, "request_id", "1", "body", "Late").refused(409, "SESSION_NOT_ACTIVE", "status", "handoff")
		}
		tb.a.call("get_artifact", "name", "../journal.db").refused(404, "NOT_FOUND")

		handoff := tb.a.ok("get_artifact", "name", "handoff-a.md")
		handoff.has("sha256", rules.Hash(handoff.text("content")))
		tb.a.call("confirm_receipt", "name", "handoff-a.md", "sha256", "0").refused(409, "CHECKSUM_MISMATCH", "expected_sha256", handoff.at("sha256"))
		tb.a.receive("b") // The other's handoff does not count.
		tb.a.call("declare_ready", readiness(manifest, handoff, "revision_id", "old", "content_hash", "x")...).refused(409, "STALE_CONTRACT_REVISION")
		tb.a.call("declare_ready", readiness(manifest, handoff, "content_hash", "x")...).refused(409, "HANDOFF_NOT_RECEIVED")
		tb.a.receive("a")
		tb.a.call("declare_ready", readiness(manifest, handoff, "manifest_sha256", "x", "handoff_sha256", "y")...).refused(409, "STALE_ACKNOWLEDGMENT", "defects", []object{
			{"field": "manifest_sha256", "expected": manifest.at("manifest_sha256"), "received": "x"},
			{"field": "handoff_sha256", "expected": handoff.at("sha256"), "received": "y"},
		})
		tb.a.ok("declare_ready", readiness(manifest, handoff)...).has("status", "handoff")
		tb.b.ok("declare_ready", readiness(manifest, tb.b.receive("b"))...).has("status", "ready")

		tb.owner.call("intervene", "body", "Too late").refused(409, "SESSION_NOT_ACTIVE", "status", "ready")
		tb.owner.ok("close_relay")
		if content := tb.owner.ok("get_artifact", "name", "handoff-b.md").text("content"); !strings.Contains(content, "- They show") {
			t.Error(content)
		}
	})
}

func TestANewBlockerUndoesTheHandoff(t *testing.T) {
	blockers := map[string]func(table){
		"question":     func(tb table) { tb.b.ok("ask_question", "body", "?", "blocking", true) },
		"intervention": func(tb table) { tb.moderator.ok("ask_agent", "body", "?") },
		"finding":      func(tb table) { tb.b.ok("raise_finding", "severity", "blocker", "body", "!") },
	}
	for name, raise := range blockers {
		t.Run(name, func(t *testing.T) {
			tb := newFixture(t).seated()
			tb.a.ok("declare_ready", readiness(tb.freeze(), tb.a.receive("a"))...)
			tb.b.ok("ask_question", "body", "Not blocking").has("status", "handoff")
			raise(tb)
			tb.a.ok("get_state").has("status", "active", "participants.0.received", false, "participants.0.ready", false)
			tb.a.ok("get_plan").has("reviews.#", 0)
			tb.a.call("get_artifacts").refused(409, "SESSION_NOT_ACTIVE")
		})
	}
}
