package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/uuid"
)

// ContractJSON is a [Contract] as it was sent, before any check.
type ContractJSON struct{ json.RawMessage }

// PatchJSON is an RFC 6902 patch as it was sent, before any check.
type PatchJSON struct{ json.RawMessage }

// SubmitPlan stores a whole contract as the next revision.
type SubmitPlan struct {
	Retry
	ExpectedParentID *string      `json:"expected_parent_id,omitzero" jsonschema:"The current revision_id. Null or left out for the first revision."`
	Contract         ContractJSON `json:"contract"`
	Body             string       `json:"body,omitzero" jsonschema:"What changed, and why."`
}

func (SubmitPlan) header() (Op, Audience) { return OpSubmitPlan, ForAgents }

func (c SubmitPlan) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	if c.Contract.RawMessage == nil {
		return nil, Refuse(InvalidRequest, "contract is required.")
	}
	if err := first(optional("body", c.Body), s.needs(Active), s.isParent(c.ExpectedParentID)); err != nil {
		return nil, err
	}
	return s.revise(c.Contract.RawMessage, c.Body)
}

// PatchPlan stores the current contract, patched, as the next revision.
type PatchPlan struct {
	Retry
	ExpectedParentID *string   `json:"expected_parent_id" jsonschema:"The current revision_id."`
	Patch            PatchJSON `json:"patch"`
	Body             string    `json:"body,omitzero" jsonschema:"What changed, and why."`
}

func (PatchPlan) header() (Op, Audience) { return OpPatchPlan, ForAgents }

func (c PatchPlan) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	if c.Patch.RawMessage == nil {
		return nil, Refuse(InvalidRequest, "patch is required.")
	}
	if err := first(optional("body", c.Body), s.needs(Active), s.isParent(c.ExpectedParentID)); err != nil {
		return nil, err
	}
	if s.contract == nil {
		return nil, Refuse(InvalidRequest, "There is no contract to patch yet. Submit a whole one.")
	}
	contract, err := patched(s.contract, c.Patch.RawMessage)
	if err != nil {
		return nil, err
	}
	return s.revise(contract, c.Body)
}

// patched applies a patch. Only copies can make the result larger than the two together, and they are capped.
// So is depth, as the library parses and copies a value again at each level that it goes down.
func patched(contract, patch []byte) (result []byte, err error) {
	defer func() {
		if recover() != nil { // The library panics on some patches that make the document null.
			result, err = nil, Refuse(InvalidRequest, "The patch cannot be applied.")
		}
	}()
	steps, err := jsonpatch.DecodePatch(patch)
	switch {
	case err != nil || len(steps) == 0:
		return nil, Refuse(InvalidRequest, `patch must be a list of RFC 6902 steps, such as [{"op":"replace","path":"/summary","value":"..."}].`)
	case len(steps) > MaxPatchSteps:
		return nil, Refuse(PayloadTooLarge, "patch has over %d steps.", MaxPatchSteps)
	case nestsTooDeep(patch) || slices.ContainsFunc(steps, pointsTooDeep):
		return nil, Refuse(InvalidRequest, "patch nests or points over %d levels deep, which no contract does.", MaxPatchDepth)
	}
	result, err = steps.ApplyWithOptions(contract, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: MaxContractBytes})
	if _, tooLarge := err.(*jsonpatch.AccumulatedCopySizeError); tooLarge { //nolint:errorlint // The library does not wrap it.
		return nil, Refuse(PayloadTooLarge, "The patch copies over %d bytes.", MaxContractBytes)
	}
	if err != nil {
		return nil, invalidContract([]Problem{{"", "The patch does not apply: " + err.Error()}})
	}
	return result, nil
}

func nestsTooDeep(data []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // Otherwise a number out of range would end the scan.
	for depth := 0; depth <= MaxPatchDepth; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return false
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
	return true
}

func pointsTooDeep(step jsonpatch.Operation) bool {
	path, _ := step.Path() // DecodePatch has checked each pointer that a step needs.
	from, _ := step.From()
	return max(strings.Count(path, "/"), strings.Count(from, "/")) > MaxPatchDepth
}

func (s *State) isParent(id *string) error {
	if current := s.current().ID; (id == nil && current == "") || (id != nil && *id == current) {
		return nil
	}
	return s.withCurrent(Refuse(RevisionConflict, "expected_parent_id is not the current revision. Read the plan, make your change again, and send current_revision_id."))
}

func (s *State) staleRevision() error {
	return s.withCurrent(Refuse(StaleContractRevision, "That is not the current revision. Read the plan, and use its revision_id and content_hash."))
}

func (s *State) withCurrent(e *Error) error {
	return e.With("current_revision_id", orNull(s.current().ID)).With("current_version", s.current().Version)
}

func invalidContract(problems []Problem) error {
	return Refuse(InvalidContract, "The contract was not stored. Each entry of errors points at something to fix.").With("errors", problems)
}

func (s *State) revise(sent []byte, body string) ([]Event, error) {
	contract, problems, err := CheckContract(sent, s.Roles)
	if err != nil {
		return nil, err
	}
	if len(problems) > 0 {
		return nil, invalidContract(problems)
	}
	version, hash := s.current().Version+1, Hash(string(contract))
	id := uuid.NewSHA1(s.ID, fmt.Appendf(nil, "%d %s", version, hash))
	return []Event{{Type: PlanRevised, RevisionID: id.String(), Version: version, ContentHash: hash, Contract: contract, Body: body}}, nil
}

// SubmitReview gives a verdict on the current revision, in place of the role's earlier one.
type SubmitReview struct {
	Retry
	RevisionID  string  `json:"revision_id"`
	ContentHash string  `json:"content_hash"`
	Verdict     Verdict `json:"verdict"`
	Body        string  `json:"body,omitzero" jsonschema:"Your reasons. With request_changes, say what to change."`
}

func (SubmitReview) header() (Op, Audience) { return OpReview, ForAgents }

func (c SubmitReview) decide(s *State, by string, _ time.Time) ([]Event, error) {
	err := first(required("revision_id", c.RevisionID), required("content_hash", c.ContentHash),
		oneOf("verdict", c.Verdict, Approve, RequestChanges), optional("body", c.Body), s.needs(Active))
	if err != nil {
		return nil, err
	}
	r := s.current()
	if c.RevisionID != r.ID || !strings.EqualFold(c.ContentHash, r.Hash) {
		return nil, s.staleRevision()
	}
	if n := s.countBlockers(); n > 0 && c.Verdict == Approve {
		return nil, Refuse(OpenBlockers, "Nobody can approve while a blocker is open. Read the contract's blockers.").With("open_blockers", n)
	}
	events := []Event{{Type: PlanReviewed, RevisionID: r.ID, Version: r.Version, Verdict: c.Verdict, Body: c.Body}}
	if c.Verdict != Approve || s.verdictOf(s.peer(by)) != Approve {
		return events, nil
	}
	frozen, err := s.freeze()
	return append(events, frozen...), err
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
