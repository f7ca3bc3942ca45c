package rules

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	contractName = "contract.json"
	readyToCode  = "READY_TO_CODE"
)

// HandoffName is the name of a role's artifact.
func HandoffName(role string) string { return "handoff-" + role + ".md" }

// Manifest lists what was frozen when both agents had approved.
type Manifest struct {
	RevisionID     string     `json:"revision_id"`
	ContentHash    string     `json:"content_hash"`
	ManifestSHA256 string     `json:"manifest_sha256"`
	Artifacts      []Artifact `json:"artifacts"`
}

func (m *Manifest) artifact(name string) (Artifact, bool) {
	i := slices.IndexFunc(m.Artifacts, func(a Artifact) bool { return a.Name == name })
	if i < 0 {
		return Artifact{}, false
	}
	return m.Artifacts[i], true
}

// freeze writes the artifacts. They are stored whole, so that their checksums outlast any change to their layout.
func (s *State) freeze() ([]Event, error) {
	var contract Contract
	if err := json.Unmarshal(s.contract, &contract); err != nil {
		return nil, err
	}
	r := s.current()
	frozen := Event{Type: PlanFrozen, By: Server, RevisionID: r.ID, Version: r.Version, ContentHash: r.Hash}
	var (
		events []Event
		sums   strings.Builder // as sha256sum prints them
	)
	add := func(name, role, content string) {
		events = append(events, Event{Type: ArtifactStored, By: Server, Name: name, Body: content})
		frozen.Artifacts = append(frozen.Artifacts, Artifact{name, orNull(role), Hash(content)})
		fmt.Fprintf(&sums, "%s  %s\n", Hash(content), name)
	}
	add(contractName, "", string(s.contract))
	for _, role := range s.Roles {
		add(HandoffName(role), role, s.handoff(role, contract))
	}
	frozen.ManifestSHA256 = Hash(sums.String())
	return append(events, frozen, becomes(Handoff, BothApproved)), nil
}

// handoff is a role's part of the contract, in Markdown. No participant's text can pass for a section.
func (s *State) handoff(role string, contract Contract) string {
	var md markdown
	r := s.current()
	md.paragraph("# Handoff for %s: %s", prose(role), prose(s.Title))
	md.paragraph("Contract version %d, revision %s, SHA-256 %s.", r.Version, r.ID, r.Hash)
	md.quote(contract.Summary)

	md.paragraph("## Your tasks")
	for _, task := range contract.Tasks {
		if task.Owner == role {
			md.paragraph("### %s: %s", prose(task.ID), prose(task.Title))
			writeList[code](&md, "Files:", task.Files)
			writeList[prose](&md, "Depends on:", task.DependsOn)
			writeList[prose](&md, "Done when:", task.Acceptance)
		}
	}
	md.paragraph("## Tasks of %s", prose(s.peer(role)))
	for _, task := range contract.Tasks {
		if task.Owner != role {
			md.paragraph("### %s: %s", prose(task.ID), prose(task.Title))
			writeList[code](&md, "Files, which are not yours to change:", task.Files)
		}
	}
	md.paragraph("## Interfaces")
	for _, seam := range contract.Interfaces {
		if seam.Provider == role || seam.Consumer == role {
			md.paragraph("### %s: %s provides, %s consumes", prose(seam.ID), prose(seam.Provider), prose(seam.Consumer))
			md.quote(seam.Spec)
		}
	}
	md.paragraph("## Decisions")
	for _, d := range s.records[Decision] {
		if d.SettledAs == DecisionAccepted {
			md.paragraph("### %s: proposed by %s, accepted by %s", d.ID, prose(d.By), prose(d.SettledBy))
			md.quote(d.Body)
		}
	}
	return strings.TrimSuffix(md.String(), "\n")
}

// Receipt confirms that an artifact arrived whole.
type Receipt struct {
	Retry
	Name   string `json:"name" jsonschema:"The artifact's name."`
	SHA256 string `json:"sha256" jsonschema:"The sha256 that came with its content."`
}

func (Receipt) header() (Op, Audience) { return OpReceipt, ForAgents }

func (c Receipt) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	if err := first(required("name", c.Name), required("sha256", c.SHA256), s.needs(Handoff)); err != nil {
		return nil, err
	}
	a, err := s.Artifact(c.Name)
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(c.SHA256, a.SHA256) {
		return nil, Refuse(ChecksumMismatch, "That is not the artifact's checksum. Fetch it again, and send the sha256 that comes with it.").
			With("expected_sha256", a.SHA256)
	}
	return []Event{{Type: ReceiptConfirmed, Name: a.Name, SHA256: a.SHA256}}, nil
}

// DeclareReady acknowledges exactly what was frozen.
type DeclareReady struct {
	Retry
	Status         string `json:"status" jsonschema:"Always READY_TO_CODE."`
	RevisionID     string `json:"revision_id"`
	ContentHash    string `json:"content_hash"`
	ManifestSHA256 string `json:"manifest_sha256"`
	HandoffSHA256  string `json:"handoff_sha256" jsonschema:"The sha256 of your own handoff."`
}

// Defect is an acknowledged value that differs from the manifest.
type Defect struct {
	Field    string `json:"field"`
	Expected string `json:"expected"`
	Received string `json:"received"`
}

func (DeclareReady) header() (Op, Audience) { return OpDeclareReady, ForAgents }

func (c DeclareReady) decide(s *State, by string, _ time.Time) ([]Event, error) {
	if err := first(oneOf("status", c.Status, readyToCode), required("revision_id", c.RevisionID), s.needs(Handoff)); err != nil {
		return nil, err
	}
	if c.RevisionID != s.frozen.RevisionID {
		return nil, s.staleRevision()
	}
	if !s.members[by].received {
		return nil, Refuse(HandoffNotReceived, "Fetch %s and confirm its receipt first.", HandoffName(by))
	}
	handoff, _ := s.frozen.artifact(HandoffName(by))
	defects := slices.DeleteFunc([]Defect{
		{"content_hash", s.frozen.ContentHash, c.ContentHash},
		{"manifest_sha256", s.frozen.ManifestSHA256, c.ManifestSHA256},
		{"handoff_sha256", handoff.SHA256, c.HandoffSHA256},
	}, func(d Defect) bool { return strings.EqualFold(d.Expected, d.Received) })
	if len(defects) > 0 {
		return nil, Refuse(StaleAcknowledgment, "A value differs from the frozen manifest. Read the artifacts again, and copy the values from there.").
			With("defects", defects)
	}
	events := []Event{{Type: ReadinessDeclared, RevisionID: c.RevisionID, Version: s.current().Version}}
	if s.members[s.peer(by)].ready {
		events = append(events, becomes(Ready, BothReady))
	}
	return events, nil
}
